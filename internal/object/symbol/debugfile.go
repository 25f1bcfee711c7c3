package symbol

import (
	"debug/elf"
	"errors"
	"hash/crc32"
	"io"
	"iter"
	"os"
	"path"
	"strings"

	"github.com/branchd/branchd/internal/object"
	"github.com/branchd/branchd/internal/object/debuginfod"
	"github.com/branchd/branchd/internal/object/symfs"
)

// A DebugSearch says where to look for a file's separate debug information. It never waits for a download.
type DebugSearch struct {
	// Path is the file's own path.
	Path string
	// Open opens a regular file by its path in the target's root. It and the next two may be nil.
	Open    func(path string) (*os.File, error)
	Symfs   *symfs.Folder
	Servers *debuginfod.Client
	// Undelivered is set by the search: why the servers gave no file, though they may have it.
	Undelivered error
}

const (
	debugRoot = "/usr/lib/debug"
	// maxChecksummed bounds what is read to match a file that has no build id.
	maxChecksummed = 1 << 30
)

// A companion is a file that holds another's symbols or DWARF. The zero companion is none.
type companion struct {
	*object.File
	handle *os.File
	path   string // in the target's root, or else as it was opened
}

func (c companion) close() {
	if c.handle != nil {
		c.handle.Close()
	}
}

func hasDWARF(f *object.File) bool { return f.Section(".debug_info").Size() > 0 }

// find gives a file's debug file, unless it needs none, and the supplement of whichever has the DWARF.
func (s *DebugSearch) find(f *File) (debug, supplement companion) {
	detailed := companion{File: f.File, path: s.Path}
	if !hasDWARF(f.File) {
		if debug = s.findDebugFile(f); debug.File != nil {
			detailed = debug
		}
	}
	name, id := detailed.Supplement()
	if id == "" {
		return debug, companion{}
	}
	if !path.IsAbs(name) {
		name = path.Join(path.Dir(detailed.path), name)
	}
	for c := range s.candidates(f, id, []string{name}) {
		if c.DebugID() == id {
			return debug, c
		}
		c.close()
	}
	return debug, companion{}
}

// findDebugFile takes the first match that has DWARF, or else the first that has a symbol table.
func (s *DebugSearch) findDebugFile(f *File) (best companion) {
	paths := []string{s.Path} // for an unstripped copy
	if name, _ := f.DebugLink(); name != "" && !strings.Contains(name, "/") {
		dir := path.Dir(s.Path)
		paths = append(paths, path.Join(dir, name), path.Join(dir, ".debug", name), path.Join(debugRoot, dir, name))
	}
	for c := range s.candidates(f, f.BuildID(), paths) {
		better := hasDWARF(c.File) || best.File == nil && c.SymbolTable(elf.SHT_SYMTAB).Len() > 0
		if !better || !matches(f.File, c.File) {
			c.close()
			continue
		}
		best.close()
		if best = c; hasDWARF(c.File) {
			break
		}
	}
	return best
}

// candidates opens the files that may be the one with an id, or at some paths: where GDB
// looks, then anywhere under --symfs, and last at the servers. The caller closes each.
func (s *DebugSearch) candidates(f *File, id string, paths []string) iter.Seq[companion] {
	if len(id) > 2 {
		paths = append([]string{path.Join(debugRoot, ".build-id", id[:2], id[2:]+".debug")}, paths...)
	}
	return func(yield func(companion) bool) {
		more := true
		try := func(open func(string) (*os.File, error), names ...string) {
			for i := 0; more && i < len(names); i++ {
				if c := openCompanion(f, open, names[i]); c.File != nil {
					more = yield(c)
				}
			}
		}
		for _, name := range paths {
			if try(symfs.Open, s.Symfs.Places(name)...); s.Open != nil && name != s.Path {
				try(s.Open, name)
			}
		}
		if more && id != "" {
			byID, _ := s.Symfs.Index()
			try(symfs.Open, byID[id]...)
		}
		if s.Servers != nil && !f.IsGo() { // which has its own table
			try(s.download, id)
		}
	}
}

func (s *DebugSearch) download(id string) (*os.File, error) {
	file, err := s.Servers.Open(id)
	if err != nil && !errors.Is(err, debuginfod.ErrNotFound) {
		s.Undelivered = err
	}
	return file, err
}

func openCompanion(f *File, open func(string) (*os.File, error), name string) companion {
	handle, err := open(name)
	if err != nil {
		return companion{}
	}
	if info, err := handle.Stat(); err == nil {
		if parsed, err := f.OpenCompanion(handle, info.Size()); err == nil {
			return companion{parsed, handle, name}
		}
	}
	handle.Close()
	return companion{}
}

// matches goes by the build id. Without one, a copy has the same code, and a debug file the checksum in the link.
func matches(f, other *object.File) bool {
	if f.BuildID() != "" || other.BuildID() != "" {
		return f.BuildID() == other.BuildID()
	}
	if code := other.Section(".text"); code.Size() > 0 && f.SectionHeader(".text").Addr == other.SectionHeader(".text").Addr {
		sum, ok := checksum(f.Section(".text"))
		return ok && hasChecksum(code, sum)
	}
	name, sum := f.DebugLink()
	return name != "" && hasChecksum(other.Whole(), sum)
}

func checksum(r object.Region) (_ uint32, ok bool) {
	if r.Size() > maxChecksummed {
		return 0, false
	}
	sum := crc32.NewIEEE()
	_, err := io.Copy(sum, r.Stream())
	return sum.Sum32(), err == nil
}

func hasChecksum(r object.Region, want uint32) bool {
	sum, ok := checksum(r)
	return ok && sum == want
}

// Request starts the downloads that Resolve would, so that the caller can wait for those of many files at once.
func (f *File) Request(search *DebugSearch) {
	f.Limit.Allow(resolveTime)
	debug, supplement := search.find(f)
	debug.close()
	supplement.close()
}

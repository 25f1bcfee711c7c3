package stacks

import (
	"bytes"
	"errors"
	"fmt"
	"iter"
	"maps"
	"os"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/branchd/branchd/branch"
	"github.com/branchd/branchd/internal/object/symbol"
	"github.com/branchd/branchd/internal/process"
	"github.com/branchd/branchd/internal/stacks/lbr"
)

const (
	// maxCached is how many files keep a cache of their tables at once.
	maxCached = 4
	// maxNotes bounds the notes about single files.
	maxNotes = 5
	// maxTime bounds the reading of all files together, as a target can map many.
	maxTime = time.Minute
)

// An object is a mapped file. It is opened as soon as it is mapped, as it may be
// deleted at any time, and read only once a sample falls in it.
type object struct {
	path    string
	file    *os.File
	opened  os.FileInfo
	root    *process.Root // where its debug files are; may be nil
	symbols *symbol.File
	parsed  bool
	err     error    // why it lacks names
	places  []*place // sampled, and not yet resolved
	// bytecodeSizes is V8's table of that name: nil until looked for, and empty if missing.
	bytecodeSizes []byte
	// code is what branch records showed of it: nil until looked for, or if it cannot be read.
	code       *lbr.File
	lookedInto bool
	// recorded is set for a file of a replay, which is opened only when it is first read.
	recorded *recordedFile
}

// A mapping is shared by the processes that have the same one.
type mapping struct {
	process.Mapping
	object   *object // nil if no file backs it
	exported *branch.Mapping
}

// objects holds the files of all processes.
type objects struct {
	byID      map[process.FileID]*object
	mappings  map[process.Mapping]*mapping
	roots     map[process.FileID]*process.Root // by mount namespace
	vdso      *object
	vdsoImage *bytes.Reader // once vdso is parsed
	replaced  []*object     // no longer in byID
	cached    []*object     // most recently used last
	room      int           // how many more files may be open
	elapsed   time.Duration
	notes     branch.Notes
}

func newObjects() *objects {
	limit := unix.Rlimit{Cur: 1024}
	_ = unix.Getrlimit(unix.RLIMIT_NOFILE, &limit) // else the usual limit stands
	return &objects{
		byID:     map[process.FileID]*object{},
		mappings: map[process.Mapping]*mapping{},
		roots:    map[process.FileID]*process.Root{},
		vdso:     &object{path: vdsoName},
		room:     int(min(limit.Cur/4, 4096)),
	}
}

func (all *objects) needsOpening(m process.Mapping) bool {
	o := all.byID[m.File]
	return m.File.Inode != 0 && (o == nil || o.file == nil || o.modified())
}

// modified reports whether the file has been written to since it was opened.
func (o *object) modified() bool {
	now, err := o.file.Stat()
	return err != nil || now.Size() != o.opened.Size() || !now.ModTime().Equal(o.opened.ModTime())
}

// overwritten reports whether the file no longer holds the code that was sampled,
// as after `cp` over a program between two of its runs.
func (o *object) overwritten() bool {
	if o.file == nil || o.symbols == nil || !o.modified() {
		return false
	}
	now, err := symbol.Open(o.file, o.opened.Size())
	return err != nil || now.BuildID() == "" || now.BuildID() != o.symbols.BuildID()
}

// open opens a mapping's file, through p unless that is nil. Holding it open also
// keeps its inode number from passing to another file.
func (all *objects) open(p *process.Process, m process.Mapping) {
	o := &object{path: m.Path}
	switch {
	case all.room <= 0:
		o.err = errors.New("too many files are mapped; raise `ulimit -Hn`")
	case p == nil:
		o.file, o.err = process.OpenMappedByPath(m)
	default:
		o.file, o.err = p.OpenMapped(m)
	}
	o.root = all.rootOrOwn(p)
	if o.file != nil {
		if o.opened, o.err = o.file.Stat(); o.err != nil {
			o.file.Close()
			o.file = nil
		}
	}
	old := all.byID[m.File]
	if o.file != nil {
		all.room--
	} else if old != nil || len(all.byID) >= process.MaxMappings {
		return
	}
	if old != nil {
		all.replaced = append(all.replaced, old) // a running process may still map it
	}
	all.byID[m.File] = o
}

// rootOrOwn gives branchd's own root for a process that is gone.
func (all *objects) rootOrOwn(p *process.Process) *process.Root {
	if p != nil {
		return all.rootOf(p)
	}
	self, err := process.Open(os.Getpid())
	if err != nil {
		return nil
	}
	defer self.Close()
	return all.rootOf(self)
}

func (all *objects) rootOf(p *process.Process) *process.Root {
	namespace, err := p.OpenFile("ns/mnt", unix.O_RDONLY)
	if err != nil {
		return nil
	}
	defer namespace.Close()
	var stat unix.Stat_t
	if unix.Fstat(int(namespace.Fd()), &stat) != nil {
		return nil
	}
	const maxRoots = 16
	id := process.FileID{Device: stat.Dev, Inode: stat.Ino}
	if all.roots[id] == nil && len(all.roots) < maxRoots {
		if root, err := p.OpenRoot(); err == nil {
			all.roots[id] = root
		}
	}
	return all.roots[id]
}

func (all *objects) mapping(m process.Mapping) *mapping {
	o := all.byID[m.File]
	// A 32-bit process has another vdso than branchd's.
	if m.Path == vdsoName && m.File.Inode == 0 && m.Start >= 1<<32 {
		o = all.vdso
	}
	if known := all.mappings[m]; known != nil && known.object == o {
		return known
	}
	if len(all.mappings) >= process.MaxMappings {
		clear(all.mappings) // which only costs sharing
	}
	result := &mapping{Mapping: m, object: o, exported: &branch.Mapping{
		Start: uint64(m.Start), Limit: uint64(m.Limit), Offset: uint64(m.Offset), File: m.Path,
	}}
	all.mappings[m] = result
	return result
}

// read calls use with the object's tables, if they can be had.
func (all *objects) read(o *object, use func(*symbol.File)) {
	if all.elapsed > maxTime {
		o.err = fmt.Errorf("reading symbols has taken over %v", maxTime)
		return
	}
	defer func(start time.Time) { all.elapsed += time.Since(start) }(time.Now())
	if !o.parsed {
		o.parsed = true
		switch {
		case o.recorded != nil:
			o.err = all.openRecorded(o)
		case o == all.vdso:
			if all.vdsoImage, o.err = readVDSO(); o.err == nil {
				o.symbols, o.err = symbol.Open(all.vdsoImage, all.vdsoImage.Size())
			}
		case o.file != nil:
			o.symbols, o.err = symbol.Open(o.file, o.opened.Size())
		}
	}
	if o.symbols == nil {
		return
	}
	if !slices.Contains(all.cached, o) && o.symbols.IsGo() {
		if all.cached = append(all.cached, o); len(all.cached) > maxCached {
			if oldest := all.cached[0]; oldest.symbols != nil {
				oldest.symbols.Trim()
			}
			all.cached = slices.Delete(all.cached, 0, 1)
		}
	}
	use(o.symbols)
}

// resolve names the places that were sampled in an object.
func (all *objects) resolve(o *object) {
	o.closeCode()
	if len(o.places) == 0 {
		return
	}
	all.read(o, func(file *symbol.File) {
		if o.overwritten() {
			o.err = errors.New("it was overwritten after it was sampled")
			return
		}
		offsets := make([]process.FileOffset, len(o.places))
		for i, p := range o.places {
			offsets[i] = p.mapping.OffsetOf(p.address)
		}
		var debug *symbol.DebugSearch
		if o.root != nil {
			debug = &symbol.DebugSearch{Path: o.path, Open: o.root.Open}
		} else if o.recorded != nil {
			debug = &symbol.DebugSearch{Path: o.path, Open: o.recorded.openDebug}
		}
		var frames [][]symbol.Frame
		frames, o.err = file.Resolve(offsets, debug)
		for i, p := range o.places {
			p.frames = frames[i]
			p.mapping.exported.BuildID = file.BuildID()
		}
	})
	switch {
	case o == all.vdso:
		// Most of its code is in functions that have no symbol.
		for _, p := range o.places {
			if len(p.frames) == 0 {
				p.frames = []symbol.Frame{{Frame: branch.Frame{Function: vdsoName}}}
			}
		}
	case o.err != nil && !errors.Is(o.err, symbol.ErrNotELF):
		all.notes = append(all.notes, branch.NamesMissing.Notef("names or lines are missing for %q: %v", o.path, o.err))
	}
	o.places = nil
}

// sweep lets go of the files that no process maps any more, so that the deleted
// test binaries of a long run do not fill the disk. Sampled native code stays, as
// the next process is likely to map it too, and resolving it is dear.
func (all *objects) sweep(live iter.Seq[*space]) {
	used := map[*object]bool{}
	for s := range live {
		for _, span := range s.mappings {
			used[span.mapping.object] = true
		}
	}
	for id, o := range all.byID {
		if used[o] || len(o.places) > 0 && o.symbols != nil && !o.symbols.IsGo() {
			continue
		}
		all.resolve(o)
		all.release(o)
		delete(all.byID, id)
	}
}

func (all *objects) release(o *object) {
	if o.file != nil {
		o.file.Close()
		all.room++
	}
	o.file, o.symbols = nil, nil
}

// resolveAll names every place, and returns notes on what it could not.
func (all *objects) resolveAll() branch.Notes {
	all.resolve(all.vdso)
	for _, o := range all.files() {
		all.resolve(o)
		all.release(o)
	}
	slices.SortFunc(all.notes, func(a, b branch.Note) int { return strings.Compare(a.Cause, b.Cause) })
	notes := slices.Compact(all.notes)
	if more := len(notes) - maxNotes; more > 0 {
		notes = append(notes[:maxNotes], branch.NamesMissing.Notef("names or lines are missing for %d more files", more))
	}
	return notes
}

func (all *objects) files() []*object {
	return slices.AppendSeq(slices.Clone(all.replaced), maps.Values(all.byID))
}

func (all *objects) close() {
	for _, o := range all.files() {
		all.release(o)
	}
	for _, root := range all.roots {
		root.Close()
	}
}

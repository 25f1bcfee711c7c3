package stacks

import (
	"cmp"
	"errors"
	"io"
	"iter"
	"maps"
	"os"
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"github.com/branchd/branchd/branch"
	"github.com/branchd/branchd/internal/object/debuginfod"
	"github.com/branchd/branchd/internal/object/symbol"
	"github.com/branchd/branchd/internal/object/symfs"
	"github.com/branchd/branchd/internal/process"
	"github.com/branchd/branchd/internal/stacks/lbr"
)

// A file is a mapped file. It is opened as soon as it is mapped, as it may be
// deleted at any time, and read only once a sample falls in it.
type file struct {
	path   string
	handle *os.File
	opened os.FileInfo
	// openLate is set for a file of a replay, which is opened only when it is first read.
	openLate  func() (*os.File, error)
	openDebug func(path string) (*os.File, error) // may be nil

	parsed  bool
	content io.ReaderAt
	symbols *symbol.File
	shared  *symbol.Shared // its entry in the library, once needed
	err     error          // why it has no symbols
	// undelivered is why debuginfod has not given its debug file, though it may yet.
	undelivered error
	rules       *fileRules // nil until a walk needs them
	places      []*place   // sampled, and not yet resolved
	// bytecodeSizes is V8's table of that name: nil until looked for, and empty if missing.
	bytecodeSizes []byte
	// code is what branch records showed of it: nil until looked for, or if it cannot be read.
	code       *lbr.File
	lookedInto bool
}

// files holds the files of all of a builder's processes.
type files struct {
	hooks      *Hooks
	withLabels bool
	library    *symbol.Library    // may be nil
	symfs      *symfs.Folder      // may be nil
	servers    *debuginfod.Client // may be nil
	// continuous says that sampling goes on after a window, which must then wait for no download.
	continuous bool
	byID       map[process.FileID]*file
	replaced   []*file // no longer in byID
	vdso       *file
	mappings   map[process.Mapping]*Mapping
	roots      map[process.FileID]*process.Root // by mount namespace
	cached     []*file                          // most recently used last
	standIn    *process.Process                 // if set, is asked for the files of processes that are gone
	room       int                              // how many more files may be open

	// These are of the window at hand.
	located []*located
	elapsed time.Duration
	notes   branch.Notes
}

func newFiles(library *symbol.Library, hooks *Hooks) *files {
	limit := unix.Rlimit{Cur: 1024}
	_ = unix.Getrlimit(unix.RLIMIT_NOFILE, &limit) // else the usual limit stands
	return &files{
		hooks:    hooks,
		library:  library,
		servers:  debuginfod.FromEnvironment(),
		byID:     map[process.FileID]*file{},
		mappings: map[process.Mapping]*Mapping{},
		roots:    map[process.FileID]*process.Root{},
		vdso:     &file{path: vdsoName},
		room:     int(min(limit.Cur/4, 4096)),
	}
}

func (c *files) needsOpening(m process.Mapping) bool {
	f := c.byID[m.File]
	return m.File.Inode != 0 && (f == nil || f.handle == nil || f.modified())
}

// modified reports whether the file has been written to since it was opened.
func (f *file) modified() bool {
	now, err := f.handle.Stat()
	return err != nil || now.Size() != f.opened.Size() || !now.ModTime().Equal(f.opened.ModTime())
}

// overwritten reports whether the file no longer holds the code that was sampled,
// as after `cp` over a program between two of its runs.
func (f *file) overwritten() bool {
	if f.handle == nil || f.symbols == nil || !f.modified() {
		return false
	}
	now, err := symbol.Open(f.handle, f.opened.Size())
	return err != nil || now.BuildID() == "" || now.BuildID() != f.symbols.BuildID()
}

// open opens a mapping's file, through p unless that is nil. Holding it open also
// keeps its inode number from passing to another file.
func (c *files) open(p *process.Process, m process.Mapping) {
	f, p := &file{path: m.Path}, cmp.Or(p, c.standIn)
	c.hold(f, func() (*os.File, error) {
		if p == nil {
			return process.OpenMappedByPath(m)
		}
		return p.OpenMapped(m)
	})
	if root := c.rootOrOwn(p); root != nil {
		f.openDebug = root.Open
	}
	old := c.byID[m.File]
	if f.handle == nil && (old != nil || len(c.byID) >= process.MaxMappings) {
		return
	}
	if old != nil {
		c.replaced = append(c.replaced, old) // a running process may still map it
	}
	c.byID[m.File] = f
}

// hold gives a file its handle, or else its error.
func (c *files) hold(f *file, open func() (*os.File, error)) {
	if c.room <= 0 {
		f.err = branch.WithRemedy(errors.New("too many files are mapped"), "raise `ulimit -Hn`")
		return
	}
	handle, err := open()
	if f.err = err; err != nil {
		return
	}
	if f.opened, f.err = handle.Stat(); f.err != nil {
		handle.Close()
		return
	}
	f.handle = handle
	c.room--
}

// rootOrOwn gives branchd's own root for a process that is gone.
func (c *files) rootOrOwn(p *process.Process) *process.Root {
	if p = cmp.Or(p, c.standIn); p != nil {
		return c.rootOf(p)
	}
	self, err := process.Open(os.Getpid())
	if err != nil {
		return nil
	}
	defer self.Close()
	return c.rootOf(self)
}

func (c *files) rootOf(p *process.Process) *process.Root {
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
	if c.roots[id] == nil && len(c.roots) < maxRoots {
		if root, err := p.OpenRoot(); err == nil {
			c.roots[id] = root
		}
	}
	return c.roots[id]
}

// sweep lets go of the files that no process maps any more, so that the deleted
// test binaries of a long run do not fill the disk. Sampled native code stays, as
// the next process is likely to map it too, and resolving it is dear.
func (c *files) sweep(live iter.Seq[*space]) {
	used := map[*file]bool{}
	for s := range live {
		for _, span := range s.mappings {
			used[span.mapping.file] = true
		}
	}
	drop := func(f *file) bool {
		if used[f] || len(f.places) > 0 && f.symbols != nil && !f.symbols.IsGo() {
			return false
		}
		c.closeCode(f)
		c.resolve(f)
		c.release(f)
		return true
	}
	maps.DeleteFunc(c.byID, func(_ process.FileID, f *file) bool { return drop(f) })
	c.replaced = slices.DeleteFunc(c.replaced, drop)
}

func (c *files) release(f *file) {
	if f.handle != nil {
		f.handle.Close()
		c.room++
	}
	if f.shared != nil {
		f.shared.Release()
	}
	f.handle, f.content, f.symbols, f.shared, f.rules = nil, nil, nil, nil, nil
}

func (c *files) all() []*file {
	return slices.AppendSeq(append(slices.Clone(c.replaced), c.vdso), maps.Values(c.byID))
}

func (c *files) close() {
	for _, f := range c.all() {
		c.release(f)
	}
	for _, root := range c.roots {
		root.Close()
	}
	clear(c.roots)
}

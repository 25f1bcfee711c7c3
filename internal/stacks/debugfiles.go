package stacks

import (
	"errors"

	"github.com/branchd/branchd/branch"
	"github.com/branchd/branchd/internal/object/debuginfod"
	"github.com/branchd/branchd/internal/object/symbol"
	"github.com/branchd/branchd/internal/process"
)

func (c *files) debugSearch(f *file) *symbol.DebugSearch {
	if f == c.vdso {
		return nil
	}
	return &symbol.DebugSearch{Path: f.path, Open: f.openDebug, Symfs: c.symfs, Servers: c.servers}
}

// share returns a file's entry in the library, or nil.
func (c *files) share(f *file) *symbol.Shared {
	if f.shared == nil && c.library != nil && f.handle != nil {
		search := c.debugSearch(f)
		f.shared, _ = c.library.Share(f.handle, search) // else it is read alone
		f.undelivered = search.Undelivered
	}
	return f.shared
}

// framesAt names places in a file, with the debug files that are at hand now.
func (c *files) framesAt(f *file, offsets []process.FileOffset) (frames [][]symbol.Frame, err error) {
	if earlier := f.shared; earlier != nil && f.undelivered != nil {
		f.shared = nil // so that it is looked for again
		defer earlier.Release()
	}
	if shared := c.share(f); shared != nil {
		frames, err = shared.Resolve(offsets)
	} else if search := c.debugSearch(f); search == nil {
		frames, err = f.symbols.Resolve(offsets, nil)
	} else {
		frames, err = f.symbols.Resolve(offsets, search)
		f.undelivered = search.Undelivered
	}
	if f.undelivered != nil {
		c.notes = append(c.notes, branch.NamesMissing.Notef("debug files are missing, as %v", f.undelivered))
	}
	return frames, err
}

// awaitDownloads gets the debug files of all sampled files at once. It is for when sampling has ended.
func (c *files) awaitDownloads() {
	// A debug file may turn out to need a supplement.
	for round, pending := 0, c.servers != nil; pending && round < 2; round++ {
		pending = false
		for _, f := range c.all() {
			if search := c.debugSearch(f); search != nil && len(f.places) > 0 {
				_ = c.read(f, func(symbols *symbol.File) { symbols.Request(search) }) // resolve says what is wrong
				pending = pending || errors.Is(search.Undelivered, debuginfod.ErrPending)
			}
		}
		c.servers.Wait()
	}
}

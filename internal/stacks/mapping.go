package stacks

import (
	"os"

	"github.com/branchd/branchd/branch"
	"github.com/branchd/branchd/internal/object/symbol"
	"github.com/branchd/branchd/internal/process"
)

// A Mapping is executable memory. It is shared by the processes that have the same one.
type Mapping struct {
	process.Mapping
	files    *files
	file     *file // nil if none backs it
	exported *branch.Mapping
}

func (c *files) mapping(m process.Mapping) *Mapping {
	f := c.byID[m.File]
	// A 32-bit process has another vdso than branchd's.
	if m.Path == vdsoName && m.File.Inode == 0 && m.Start >= 1<<32 {
		f = c.vdso
	}
	if known := c.mappings[m]; known != nil && known.file == f {
		return known
	}
	if len(c.mappings) >= process.MaxMappings {
		clear(c.mappings) // which only costs sharing
	}
	result := &Mapping{Mapping: m, files: c, file: f, exported: &branch.Mapping{
		Start: uint64(m.Start), Limit: uint64(m.Limit), Offset: uint64(m.Offset), File: m.Path,
	}}
	c.mappings[m] = result
	return result
}

// Read lends a Prober the mapped file, with a reader of its tables that no other goroutine has.
func (m *Mapping) Read() (*os.File, *symbol.File, error) {
	f := m.file
	if f == nil || f == m.files.vdso {
		return nil, nil, os.ErrNotExist
	}
	if f.handle == nil {
		return nil, nil, f.err
	}
	symbols, err := symbol.Open(f.handle, f.opened.Size())
	return f.handle, symbols, err
}

// Locate gives the location of an offset in the mapped file. It has its frames once the
// window is symbolized. A Prober may call this only in Finish.
func (m *Mapping) Locate(offset process.FileOffset) *branch.Location {
	return m.files.locate(m, m.Start+process.Address(offset-m.Offset))
}

// Join joins jumps in the mapped file to their decisions. A Prober may call this only in Finish.
func (m *Mapping) Join(jumps []branch.Jump) { m.files.join(m.file, jumps) }

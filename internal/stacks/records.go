package stacks

import (
	"github.com/branchd/branchd/branch"
	"github.com/branchd/branchd/internal/object/symbol"
	"github.com/branchd/branchd/internal/process"
	"github.com/branchd/branchd/internal/stacks/lbr"
)

// A codeSpace shows a process's memory to the tally of branch records, for one sample.
type codeSpace struct {
	tracker *tracker
	space   *space
	last    span // most addresses are in the same one as the address before
}

func (c *codeSpace) Find(address process.Address) (*lbr.File, process.FileOffset) {
	if address < c.last.start || address >= c.last.limit {
		i := c.space.after(address)
		if i == len(c.space.mappings) || c.space.mappings[i].start > address {
			return nil, 0
		}
		c.last = c.space.mappings[i]
	}
	m := c.last.mapping
	if m.file == nil {
		return nil, 0
	}
	if !m.file.lookedInto {
		c.tracker.lookInto(m)
	}
	return m.file.code, m.OffsetOf(address)
}

func (c *codeSpace) Place(address process.Address) *branch.Location {
	return c.tracker.files.locate(c.space.find(address), address)
}

// lookInto gives the tally a mapping's file, if that can be read.
func (t *tracker) lookInto(m *Mapping) {
	f := m.file
	f.lookedInto = true
	_ = t.files.read(f, func(symbols *symbol.File) { f.code = t.tally.Open(f.content, symbols, m.Locate) })
	if f.code == nil {
		m.Locate(m.Offset) // so that a note says what is wrong with the file
	}
}

// closeCode ends the counting of a file's branches, which adds the entries of
// functions to its places. Its jumps are joined to their decisions now, as a test binary
// is gone by the end of a run, and a process may be by the end of a window.
func (c *files) closeCode(f *file) {
	if f.code != nil {
		c.join(f, f.code.Close())
	}
	f.code, f.lookedInto = nil, false
}

func (c *files) join(f *file, jumps []branch.Jump) {
	if len(jumps) > 0 && c.isGo(f) && !f.overwritten() {
		c.hooks.JoinJumps(f.handle, jumps)
	}
}

// Package patch changes the machine code of a live process. It knows no instruction, and no language.
//
// That is safe only while no thread can run the code, so all that can be done before the pause is:
// the new bytes are laid out, and the process gets its own copy of each page. A kill can cut a write
// short only at a page edge, and no change may cross one. So each is made whole or not at all, in order.
package patch

import (
	"errors"
	"fmt"
	"io"
	"os"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/branchd/branchd/branch"
	"github.com/branchd/branchd/internal/process"
)

// pageSize is the smallest that Linux has.
const pageSize = 4096

// Memory is that of the program which a process ran when it was opened, so
// nothing is written to one that the process execs later.
type Memory struct {
	process *process.Process
	file    *os.File
	// copied marks the pages of which the process has been given its own copy.
	copied map[process.Address]bool
}

// Open needs the right to trace the process, but does not trace it.
func Open(p *process.Process) (*Memory, error) {
	file, err := p.OpenFile("mem", unix.O_RDWR)
	if err != nil {
		return nil, branch.WithRemedy(err, process.PtraceRemedy)
	}
	return &Memory{p, file, map[process.Address]bool{}}, nil
}

// Close leaves the code as it is.
func (m *Memory) Close() { m.file.Close() }

// Read fills b, or gives process.ErrExited once the process has exited or become another program.
func (m *Memory) Read(b []byte, address process.Address) error {
	_, err := m.file.ReadAt(b, int64(address))
	if errors.Is(err, io.EOF) {
		return process.ErrExited
	}
	return err
}

// A Change is new bytes for an address, within one page.
type Change struct {
	Address process.Address
	New     []byte
	// First is the byte that the caller has just read at Address. It must be one
	// that nobody else changes, so not one on which a breakpoint may lie.
	First byte
}

// A Patch is changes that are ready to be made.
type Patch struct {
	memory  *Memory
	changes []Change
}

// Prepare writes a byte's own value to each page. That changes nothing, but takes the copying
// of the page out of the pause, and shows whether the kernel allows the writes.
func (m *Memory) Prepare(changes []Change) (Patch, error) {
	var same []Change
	for _, c := range changes {
		if int(c.Address%pageSize)+len(c.New) > pageSize {
			return Patch{}, fmt.Errorf("a change to the code at %#x crosses a page edge, where a kill could tear it", c.Address)
		}
		if page := c.Address / pageSize; !m.copied[page] {
			m.copied[page], same = true, append(same, Change{Address: c.Address, New: []byte{c.First}})
		}
	}
	err := m.write(same, func() {})
	if errors.Is(err, unix.EIO) { // this kernel lets only a tracer write to code, if anyone
		for some := range slices.Chunk(same, 128) {
			if err = m.process.WhileTracing(func() error { return m.write(some, func() {}) }); err != nil {
				break
			}
		}
	}
	if err != nil {
		clear(m.copied)
		return Patch{}, err
	}
	return Patch{m, changes}, nil
}

// Apply makes the changes, in a pause of every thread that could run them.
func (p Patch) Apply(pause *process.Pause) error { return p.memory.write(p.changes, pause.Progress) }

func (m *Memory) write(changes []Change, progress func()) error {
	for _, c := range changes {
		if _, err := m.WriteAt(c.New, int64(c.Address)); err != nil {
			return err
		}
		progress()
	}
	return nil
}

// WriteAt is for a pause. If branchd is killed meanwhile, the pages up to some edge are written.
func (m *Memory) WriteAt(b []byte, address int64) (written int, err error) {
	for written < len(b) {
		switch n, err := unix.Pwrite(int(m.file.Fd()), b[written:], address+int64(written)); {
		case errors.Is(err, unix.EIO):
			return written, branch.WithRemedy(fmt.Errorf("the kernel lets nobody write to its code (%w)", err), process.CodeRemedy)
		case err != nil:
			return written, err
		case n == 0:
			return written, process.ErrExited
		default:
			written += n
		}
	}
	return written, nil
}

// Fill writes to memory that no thread uses yet, and so needs no pause.
func (m *Memory) Fill(b []byte, address process.Address) error {
	_, err := m.WriteAt(b, int64(address))
	if errors.Is(err, unix.EIO) { // this kernel lets only a tracer write to code, if anyone
		for some := range slices.Chunk(b, 128*pageSize) {
			if err = m.process.WhileTracing(func() error { _, err := m.WriteAt(some, int64(address)); return err }); err != nil {
				break
			}
			address += process.Address(len(some))
		}
	}
	return err
}

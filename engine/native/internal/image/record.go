// Package image lays out all that counting adds to a process: an arena beside each module,
// with its hooks and its copy, the slabs of counters, and a record from which anyone can
// read those and undo it all. It proves each copy, and changes nothing.
package image

import (
	"bytes"
	"encoding/gob"
	"errors"
	"slices"

	"github.com/branchd/branchd/branch"
	"github.com/branchd/branchd/engine/native/internal/code"
	"github.com/branchd/branchd/engine/native/internal/hooks"
	"github.com/branchd/branchd/engine/native/internal/plan"
	"github.com/branchd/branchd/internal/object"
	"github.com/branchd/branchd/internal/pattern"
	"github.com/branchd/branchd/internal/process"
)

// A Span is the addresses from Start up to Limit.
type Span struct{ Start, Limit process.Address }

// Holds reports whether an address lies in it.
func (s Span) Holds(at process.Address) bool { return s.Start <= at && at < s.Limit }

// Size is in bytes.
func (s Span) Size() uint64 { return uint64(s.Limit - s.Start) }

// A Record describes an image. It is kept in the process.
type Record struct {
	// Control holds the header and the record. Scratch is a slab of the process's own, and Slabs are shared with branchd.
	Control, Scratch, Slabs Span
	Arenas                  []Span
	Settings                hooks.Settings
	Modules                 []Module
	Hooks                   []Hook
	// Busy is code in which no thread may be at a switch. Clones is too, for a thread that is to start another.
	Busy, Clones []Span
	StandIns     []StandIn
	// Go says that its executable is, and Derives that some counts follow from others.
	Go, Derives bool

	Chosen  pattern.Set
	Skipped []branch.SkippedFile
	Notes   branch.Notes
}

// A Module is a file that is counted.
type Module struct {
	Mapping process.Mapping
	Main    bool
	hooks.Module
	// Base is the ELF address of its Text, and Checksum the CRC-32C of that.
	Base     object.Address
	Checksum uint32
	// FirstCell is that of its counter 0.
	FirstCell int
	Pads      []plan.Patch
	Table     plan.Table
}

// Code is where its original lies.
func (m *Module) Code() Span { return Span{m.Text.At, m.Text.At + process.Address(m.Text.Count)} }

// Copied is where its copy lies.
func (m *Module) Copied() Span { return Span{m.Copy.At, m.Copy.At + process.Address(m.Copy.Count)} }

// Address gives that of a place in its original.
func (m *Module) Address(at code.Offset) process.Address { return m.Text.At + process.Address(at) }

// A Hook is a jump that replaces an instruction of a runtime.
type Hook struct {
	Stage    Stage
	At       process.Address
	Old, New []byte
}

// A StandIn is a trampoline that makes a system call in place of the original, to whose end its samples belong.
type StandIn struct {
	Span
	Original process.Address
}

// A Stage says when a hook goes in. Hooks come out in the opposite order.
type Stage int

const (
	// Cloning gives new threads slabs, and comes before any thread has one.
	Cloning Stage = iota
	// Leaving takes a thread out of the copy, and Entering puts it back.
	Leaving
	Entering
)

// Mappings lists what an image adds to a process, Control first.
func (r *Record) Mappings() []Span { return append([]Span{r.Control, r.Scratch, r.Slabs}, r.Arenas...) }

// SeesSignals reports whether a handler at an address moves the interrupted thread out of the copy.
func (r *Record) SeesSignals(handler process.Address) bool {
	return slices.ContainsFunc(r.Modules, func(m Module) bool {
		return m.Code().Holds(handler) && slices.ContainsFunc(m.Table.Functions, func(f plan.Function) bool { return f.SeesSignals && m.Address(f.Start) == handler })
	})
}

// Values is the number of counts in a reading.
func (r *Record) Values() (n int) {
	for i := range r.Modules {
		n += r.Modules[i].Table.Wanted
	}
	return n
}

// encode leaves out the maps, which the arenas hold.
func (r Record) encode() ([]byte, error) {
	r.Modules = slices.Clone(r.Modules)
	for i := range r.Modules {
		r.Modules[i].Table.Outward, r.Modules[i].Table.Inward = nil, nil
	}
	var out bytes.Buffer
	err := gob.NewEncoder(&out).Encode(r)
	return out.Bytes(), err
}

// ErrDamaged reports memory that is not as branchd wrote it.
var ErrDamaged = errors.New("the record of its counters is damaged, or too large for the memory that branchd has")

// A Reader reads a process's memory.
type Reader interface {
	Read(into []byte, at process.Address) error
}

// A Budget is the bytes that a process may still have branchd allocate. Memory that it never touches costs it nothing.
type Budget uint64

func (b *Budget) take(count, size uint64) bool {
	fits := count <= uint64(*b)/size
	if fits {
		*b -= Budget(count * size)
	}
	return fits
}

// ReadRecord reads the record that a header belongs to. The process can have changed it, so
// all is checked that would make branchd fail. What harms only the process is its own affair.
func ReadRecord(memory Reader, h *Header, budget Budget) (*Record, error) {
	const decoded = 8
	if !budget.take(h.Record.Count, decoded) {
		return nil, ErrDamaged
	}
	encoded, r := make([]byte, h.Record.Count), new(Record)
	if err := memory.Read(encoded, h.Record.At); err != nil {
		return nil, err
	}
	s := &r.Settings
	if gob.NewDecoder(bytes.NewReader(encoded)).Decode(r) != nil || len(r.Arenas) > mostArenas || len(r.Modules) > len(r.Arenas) ||
		s.SlabCount > mostSlabs || s.Stride == 0 || s.Stride%pageSize != 0 || !budget.take(s.Stride, 2) ||
		slices.ContainsFunc(r.Hooks, func(h Hook) bool { return len(h.Old) != code.JumpSize || len(h.New) != code.JumpSize }) {
		return nil, ErrDamaged
	}
	for i := range r.Modules {
		m := &r.Modules[i]
		var outErr, inErr error
		m.Table.Outward, outErr = readMap(memory, m.Outward, &budget)
		m.Table.Inward, inErr = readMap(memory, m.Inward, &budget)
		if err := errors.Join(outErr, inErr); err != nil {
			return nil, err
		}
		if !budget.take(m.Text.Count, 1) || !m.isSound(int(s.Stride/8)) {
			return nil, ErrDamaged
		}
	}
	return r, nil
}

func (m *Module) isSound(cells int) bool {
	t := &m.Table
	within := func(n, limit int) bool { return 0 <= n && n < limit }
	badRun := func(r plan.Run) bool { return !within(int(r.Place(r.From).Node), t.Nodes) }
	jumps := 0
	for _, f := range t.Functions {
		jumps += len(f.Jumps)
	}
	return len(m.Pads) > 0 && t.Nodes == jumps+1 && t.Wanted == 2*jumps+len(t.Functions) && t.Wanted <= len(t.Edges) &&
		within(m.FirstCell, cells) && within(t.Counters, cells) && m.FirstCell+t.Cells() <= cells &&
		!slices.ContainsFunc(t.Outward, badRun) && !slices.ContainsFunc(t.Inward, badRun) &&
		!slices.ContainsFunc(t.Edges, func(e plan.Edge) bool {
			return !within(int(e.From), t.Nodes) || !within(int(e.To), t.Nodes) || int(e.Counter) >= t.Counters
		}) &&
		!slices.ContainsFunc(t.Derived, func(s plan.Step) bool { return !within(int(s.Edge), len(t.Edges)) || !within(int(s.Node), t.Nodes) }) &&
		!slices.ContainsFunc(m.Pads, func(p plan.Patch) bool {
			return len(p.New) < 2 || len(p.Old) != len(p.New) || p.At < 0 || uint64(p.At)+uint64(len(p.New)) > m.Text.Count
		})
}

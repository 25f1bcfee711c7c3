package image

import (
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"path"
	"slices"

	"github.com/branchd/branchd/branch"
	"github.com/branchd/branchd/engine/native/internal/check"
	"github.com/branchd/branchd/engine/native/internal/choose"
	"github.com/branchd/branchd/engine/native/internal/code"
	"github.com/branchd/branchd/engine/native/internal/hooks"
	"github.com/branchd/branchd/engine/native/internal/plan"
	"github.com/branchd/branchd/internal/pattern"
	"github.com/branchd/branchd/internal/process"
)

// An Image is ready to be put into one process.
type Image struct {
	*Record
	// Pieces are what its mappings hold, but for the header.
	Pieces []Piece
	// Encoded is where the record lies.
	Encoded hooks.Array
	// headroom is what it was made for.
	headroom uint64
}

// Fits reports whether it would do for another process with the same code, or for the same one later.
func (i *Image) Fits(space *Space, headroom uint64) bool {
	return headroom >= min(i.headroom/2, 4*mostForSlabs) && !slices.ContainsFunc(i.Mappings(), func(s Span) bool { return !space.isFree(s) })
}

const mostForSlabs = 1 << 30

// A Piece is some bytes, and their address.
type Piece struct {
	At    process.Address
	Bytes []byte
}

// Header gives one that is unfinished.
func (i *Image) Header(nonce, since uint64) *Header {
	h := &Header{Magic: controlMagic, Nonce: nonce, Since: since, Record: i.Encoded}
	copy(h.Mappings[:], i.Mappings())
	return h
}

// Options shape an image.
type Options struct {
	Chosen pattern.Set
	// Samples are places where the process was seen to run.
	Samples []process.Address
	// ToTheEnd is for a process that is counted until it exits, with the processes that it forks.
	ToTheEnd bool
	// EveryEdge derives no count from others.
	EveryEdge bool
	// Headroom is the memory that the process could still use.
	Headroom uint64
	// Space gives its mappings, once the slow part is done.
	Space func() (*Space, error)
}

// Checksum is that of a Module.
func Checksum(text []byte) uint32 { return crc32.Checksum(text, crc32.MakeTable(crc32.Castagnoli)) }

// A part is a module on its way into an image.
type part struct {
	*choose.Module
	plan      *plan.Plan // nil if it is not counted
	entries   []code.Offset
	constants map[code.Offset]code.Offset
	golang    *code.GoRuntime
	arena     Span
	placed    hooks.Module
}

// hooksAt is their place in an arena. The copy follows them.
const hooksAt = 128

func (p *part) copyAt() int {
	const line = 64
	return (hooksAt + hooks.Size(len(p.Clones)+2) + (len(p.Clones)+1)*binary.Size(StandIn{}) + 4 + line - 1) / line * line
}

func (p *part) pages() int {
	return int((p.At+process.Address(len(p.Bytes))-1)/pageSize-p.At/pageSize) + 1
}

func (p *part) size() int {
	if p.plan == nil {
		return p.copyAt()
	}
	return p.copyAt() + p.plan.Size() + 16 + len(bytesOf(p.plan.Outward)) + len(bytesOf(p.plan.Inward)) + 8*p.pages()
}

type builder struct {
	Image
	Options
	parts []*part
	cells int
}

// Build uses up the choice's programs. Its errors speak of the process as "it".
func Build(c *choose.Choice, o Options) (*Image, error) {
	b := &builder{Options: o, cells: 8} // a line of its own for the hooks' cell
	b.headroom, b.Record = o.Headroom, &Record{Chosen: o.Chosen, Skipped: c.Skipped, Notes: c.Notes}
	b.Go = len(c.Modules) > 0 && c.Modules[0].Main && c.Modules[0].Program != nil && c.Modules[0].Program.Go != nil
	// A count can be derived only if every way out of the copy is seen, and an exit ends threads anywhere.
	b.Derives = !o.ToTheEnd && !o.EveryEdge
	restorer := b.listRestorers(c)
	for _, m := range c.Modules {
		b.parts = append(b.parts, b.plan(m, restorer))
	}
	if err := b.place(); err != nil {
		return nil, err
	}
	for _, p := range b.parts {
		if p.plan != nil {
			b.addCopy(p)
		}
	}
	if len(b.Modules) == 0 {
		return nil, b.nothingCounted()
	}
	b.Settings.ModuleCount = uint64(len(b.Modules))
	for _, p := range b.parts {
		if err := b.addHooks(p); err != nil {
			return nil, fmt.Errorf("%s %w", path.Base(p.Mapping.Path), err)
		}
	}
	return &b.Image, b.addRecord()
}

func (b *builder) nothingCounted() error {
	switch {
	case len(b.Skipped) > 0:
		return fmt.Errorf("%s cannot be counted, as %s", path.Base(b.Skipped[0].Name), b.Skipped[0].Reason)
	case len(b.Notes) > 0:
		return errors.New(b.Notes[0].String())
	}
	return errors.New("none of its code was chosen")
}

// listRestorers returns the one that the C library gives handlers, or 0.
func (b *builder) listRestorers(c *choose.Choice) (ofLibc process.Address) {
	var all []process.Address
	for _, m := range c.Modules {
		for _, r := range m.Restorers {
			at := m.At + process.Address(r.Start)
			if all = append(all, at); m.IsLibc() || m.Main && !isGo(m.Program, r.Start) {
				ofLibc, all[0], all[len(all)-1] = at, at, all[0]
			}
		}
	}
	copy(b.Settings.Restorers[:], all)
	return ofLibc
}

func isGo(p *code.Program, at code.Offset) bool {
	return p != nil && slices.ContainsFunc(p.Functions, func(f code.Function) bool { return f.Holds(at) && f.Name != "" })
}

func (b *builder) plan(m *choose.Module, restorer process.Address) *part {
	p := &part{Module: m}
	if m.Program == nil {
		return p
	}
	o := plan.Options{Tree: b.Derives, Restorer: uint32(restorer), OnSignal: code.Offset(hooksAt + hooks.OnSignal - p.copyAt())}
	for _, at := range b.Samples {
		if uint64(at-m.At) < uint64(len(m.Bytes)) {
			o.Samples = append(o.Samples, code.Offset(at-m.At))
		}
	}
	p.plan, p.entries, p.constants, p.golang = plan.New(m.Program, o), m.Program.Entries(), m.Program.Constants, m.Program.Go
	m.Program = nil // it is large
	return p
}

func (b *builder) skip(p *part, reason string) {
	b.Skipped, p.plan, p.golang = append(b.Skipped, branch.SkippedFile{Name: p.Mapping.Path, Reason: reason}), nil, nil
}

func (b *builder) place() error {
	space, err := b.Space()
	if err != nil {
		return err
	}
	if len(b.parts) > mostArenas {
		return fmt.Errorf("over %d of its libraries need hooks", mostArenas)
	}
	// Each page that is patched becomes the process's own.
	needed, cells, counters, forRecord := 0, b.cells, 0, recordAt+1<<20
	for _, p := range b.parts {
		var found bool
		if p.arena, found = space.Beside(markedSize(p.size()), Span{p.Lowest, p.Highest}); !found {
			return fmt.Errorf("it has no free addresses near %s", path.Base(p.Mapping.Path))
		}
		if b.Arenas = append(b.Arenas, p.arena); p.plan != nil {
			needed, cells, counters = needed+p.size()+2*len(p.Bytes), cells+p.plan.Cells(), counters+p.plan.Counters
			forRecord += 8*len(p.Bytes) + 256*len(p.plan.Functions)
		}
	}
	s := &b.Settings
	s.Stride = uint64(8*cells+pageSize) / pageSize * pageSize
	s.SlabCount = min(min(b.Headroom/4, mostForSlabs)/uint64(8*counters+pageSize), b.Headroom/2/s.Stride, mostSlabs)
	if uint64(needed) > b.Headroom/4 || s.SlabCount < 4 {
		return branch.WithRemedy(fmt.Errorf("counters would add %d MiB, and it has only %d to spare", (needed+32*counters)>>20+1, b.Headroom>>20), "count less with --include")
	}
	// With neighbours of other rights, the scratch slab is never merged with memory of the process's.
	control, slabs := markedSize(forRecord), process.Address(OwnersSize+s.SlabCount*s.Stride)
	all, found := space.Anywhere(control + process.Address(s.Stride) + slabs)
	if !found {
		return errors.New("it has no free addresses for counters")
	}
	b.Control, b.Slabs = Span{all.Start, all.Start + control}, Span{all.Limit - slabs, all.Limit}
	b.Scratch = Span{b.Control.Limit, b.Slabs.Start}
	s.Modules, s.Owners, s.Slabs, s.Scratch = b.Control.Start+modulesAt, b.Slabs.Start, b.Slabs.Start+OwnersSize, b.Scratch.Start
	if b.ToTheEnd {
		s.CountsForks = 1
	}
	return nil
}

// put adds a piece, and returns the next free address.
func (b *builder) put(at process.Address, bytes []byte) process.Address {
	b.Pieces = append(b.Pieces, Piece{at, bytes})
	return (at + process.Address(len(bytes)) + 3) &^ 3
}

func (b *builder) addCopy(p *part) {
	at := p.arena.Start + process.Address(p.copyAt())
	copied := p.plan.Place(code.Offset(at-p.At), b.cells)
	claim := check.Claim{Text: p.Text, Copy: copied, Table: &p.plan.Table, OnSignal: code.Offset(hooksAt + hooks.OnSignal - p.copyAt()), Entries: p.entries, Constants: p.constants}
	if err := check.Prove(claim); err != nil {
		b.skip(p, fmt.Sprintf("its copy could not be proved right (%v)", err))
		return
	} else if len(copied.Pads) == 0 {
		b.skip(p, "none of its functions can be counted")
		return
	}
	m := Module{Mapping: p.Mapping, Main: p.Main, Base: p.Base, Checksum: Checksum(p.Bytes), FirstCell: b.cells, Pads: copied.Pads, Table: p.plan.Table}
	m.Text, m.Copy = hooks.Array{At: p.At, Count: uint64(len(p.Bytes))}, hooks.Array{At: at, Count: uint64(len(copied.Bytes))}
	m.Outward = hooks.Array{At: b.put(at, copied.Bytes), Count: uint64(len(m.Table.Outward))}
	m.Inward = hooks.Array{At: b.put(m.Outward.At, bytesOf(m.Table.Outward)), Count: uint64(len(m.Table.Inward))}
	m.FirstNode = uint64(b.cells + m.Table.Counters)
	if next := b.put(m.Inward.At, bytesOf(m.Table.Inward)); !p.Main {
		m.Witnesses = next
		b.put(next, Bytes(p.witnesses(m.Pads)))
	}
	p.placed = m.Module
	b.put(b.Settings.Modules+process.Address(len(b.Modules)*binary.Size(m.Module)), Bytes(m.Module))
	b.Modules, b.cells = append(b.Modules, m), b.cells+m.Table.Cells()
}

func (p *part) witnesses(pads []plan.Patch) []hooks.Witness {
	all := make([]hooks.Witness, p.pages())
	for _, pad := range pads {
		if at := p.At + process.Address(pad.At); len(pad.New) == code.JumpSize {
			all[at/pageSize-p.At/pageSize] = hooks.Witness{End: uint32(at%pageSize) + code.JumpSize, Value: binary.LittleEndian.Uint32(pad.New[1:])}
		}
	}
	return all
}

func (b *builder) addRecord() error {
	encoded, err := b.encode()
	b.Encoded = hooks.Array{At: b.Control.Start + recordAt, Count: uint64(len(encoded))}
	if err == nil && b.put(b.Encoded.At, encoded) > b.Control.Limit {
		return errors.New("the record of its counters does not fit")
	}
	return err
}

package lbr

import (
	"io"

	"github.com/branchd/branchd/branch"
	"github.com/branchd/branchd/internal/object"
	"github.com/branchd/branchd/internal/object/symbol"
	"github.com/branchd/branchd/internal/object/x86"
	"github.com/branchd/branchd/internal/process"
)

// Records give the starts of instructions, so code is decoded from there. That needs no
// function bounds, and holds in stripped files and around data in the text.

const (
	maxInstruction = 15
	// maxRun is the longest range that is believed. Unrolled ciphers reach a few kilobytes.
	maxRun = 32 << 10
	// bytesPerEntry charges the decoding of long ranges to the tally's room.
	bytesPerEntry = 256
)

// A File is an executable or a library that records fell in.
type File struct {
	number  spot
	content io.ReaderAt
	symbols *symbol.File
	// place gives the location of an offset, even once no process maps it.
	place func(process.FileOffset) *branch.Location

	jumps []*jump
	// likeliest has the most frequent target of each indirect jump, by ELF address.
	likeliest map[uint64]*edge

	// These are set once it is closed.
	observed []branch.Jump
	paths    []branch.JumpPath
}

// Open adds a file, which must stay readable until it is closed. It returns nil for one
// whose code cannot be decoded.
func (t *Tally) Open(content io.ReaderAt, symbols *symbol.File, place func(process.FileOffset) *branch.Location) *File {
	if !symbols.IsAMD64() || spot(len(t.files)) >= spotUnknown>>offsetBits {
		return nil
	}
	f := &File{number: spot(len(t.files)), content: content, symbols: symbols, place: place, likeliest: map[uint64]*edge{}}
	t.files = append(t.files, f)
	return f
}

// Close finds the file's hot paths, and lets go of it. It returns the file's jumps, to
// which the caller may add what they lead to before they are exported.
func (f *File) Close() []branch.Jump {
	f.findPaths()
	for _, j := range f.jumps {
		if j.all > 0 {
			f.observed = append(f.observed, j.export())
		}
	}
	*f = File{observed: f.observed, paths: f.paths}
	return f.observed
}

// read gives up to n bytes at a place, and their ELF address.
func (e end) read(n uint64) ([]byte, object.Address) {
	address, loaded := e.file.symbols.AddressOf(e.offset())
	if !loaded {
		return nil, 0
	}
	code := make([]byte, n)
	got, _ := e.file.content.ReadAt(code, int64(e.offset())) // what is missing does not decode
	return code[:got], address
}

// A point is an instruction that the result names.
type point struct {
	branch.Instruction
	jump   *jump // if it is one
	misses uint64
}

func (t *Tally) point(in Space, at end) *point {
	p := t.points[at.spot]
	if p == nil {
		p = &point{Instruction: branch.Instruction{Location: in.Place(at.address)}}
		if at.file != nil {
			address, _ := at.file.symbols.AddressOf(at.offset())
			p.Address = uint64(address)
		}
		t.points[at.spot] = p
		t.room--
	}
	return p
}

func (t *Tally) jump(in Space, at end, instruction x86.Instruction) *jump {
	p := t.point(in, at)
	if p.jump == nil {
		p.jump = &jump{point: p, text: instruction.Text()}
		at.file.jumps = append(at.file.jumps, p.jump)
	}
	return p.jump
}

// An edge is a taken branch from readable code.
type edge struct {
	// possible says that the instruction at its source can go to its target.
	possible bool
	resolved bool // its target is readable too
	indirect bool
	// fused is the length of a comparison that the record gave as its source. AMD
	// does that where it has fused one with the jump that follows.
	fused    uint64
	from, to *point
	jump     *jump // if it is conditional
	// table is the file, for an indirect jump that stays in it.
	table              *File
	count, mispredicts uint64
}

// edge returns nil if the source is in unknown code.
func (t *Tally) edge(in Space, from, to end) *edge {
	if from.file == nil {
		return nil
	}
	key := [2]spot{from.spot, to.spot}
	if e := t.edges[key]; e != nil {
		return e
	}
	e := &edge{resolved: to.file != nil}
	t.edges[key] = e
	t.room--
	code, address := from.read(2 * maxInstruction)
	instruction, ok := x86.First(code, address)
	if ok && instruction.Kind == x86.Other {
		size := uint64(len(instruction.Bytes))
		next, _ := x86.First(code[size:], instruction.Next())
		if next.Kind == x86.Conditional && next.Target-address == object.Address(to.address-from.address) {
			instruction, from, e.fused = next, from.ahead(size), size
		}
	}
	e.indirect = instruction.Kind == x86.IndirectCall || instruction.Kind == x86.IndirectJump
	arrives := instruction.Direct() && instruction.Target-instruction.Address == object.Address(to.address-from.address)
	if e.possible = ok && (arrives || e.indirect || instruction.Kind == x86.Return); !e.possible {
		return e
	}
	if e.resolved || e.indirect {
		e.from, e.to = t.point(in, from), t.point(in, to)
		t.edgeList = append(t.edgeList, e)
	}
	switch {
	case instruction.Kind == x86.Conditional:
		e.jump = t.jump(in, from, instruction)
	case instruction.Kind == x86.IndirectJump && to.file == from.file:
		e.table = from.file
	}
	return e
}

func (e *edge) take(mispredicted bool) {
	e.count++
	if mispredicted {
		e.mispredicts++
	}
	if e.table != nil {
		if best := e.table.likeliest[e.from.Address]; best == nil || e.count > best.count {
			e.table.likeliest[e.from.Address] = e
		}
	}
}

// A run is a fall-through range.
type run struct {
	first, last *point
	passed      []*jump // which were not taken
	count       uint64
}

// run returns nil if code cannot run straight from first to last.
func (t *Tally) run(in Space, first, last end) *run {
	size := uint64(last.address - first.address)
	if first.file == nil || size > maxRun || last.spot != first.ahead(size).spot {
		return nil
	}
	key := [2]spot{first.spot, last.spot}
	r, known := t.runs[key]
	if !known {
		r = t.decodeRun(in, first, size)
		t.runs[key] = r
		t.room -= 1 + int(size/bytesPerEntry)
	}
	return r
}

func (t *Tally) decodeRun(in Space, first end, size uint64) *run {
	code, address := first.read(size + 1)
	if uint64(len(code)) <= size {
		return nil
	}
	var passed []x86.Instruction
	for at := uint64(0); at < size; {
		instruction, ok := x86.First(code[at:size], address+object.Address(at))
		if !ok || !goesOn(instruction) {
			return nil
		}
		if instruction.Kind == x86.Conditional {
			passed = append(passed, instruction)
		}
		at += uint64(len(instruction.Bytes))
	}
	r := &run{first: t.point(in, first), last: t.point(in, first.ahead(size))}
	for _, instruction := range passed {
		r.passed = append(r.passed, t.jump(in, first.ahead(uint64(instruction.Address-address)), instruction))
	}
	t.room -= len(passed) / 16
	t.runList = append(t.runList, r)
	return r
}

// goesOn reports whether the next instruction can follow this one with no record between.
func goesOn(in x86.Instruction) bool {
	switch in.Kind {
	case x86.Other, x86.Conditional, x86.Syscall:
		return true
	case x86.Call:
		return in.Target == in.Next() // which only reads the program counter, and Intel leaves out
	}
	return false
}

package code

import (
	"bytes"
	"debug/elf"
	"encoding/binary"
	"slices"

	"github.com/branchd/branchd/internal/object"
	"github.com/branchd/branchd/internal/object/x86"
)

const hiddenTargets = "the targets of its indirect jumps cannot all be found"

func (p *Program) findEntries(file *object.File, landingPads []object.Address) {
	for _, pad := range landingPads {
		p.mustEnterAt(Offset(pad - p.Base))
	}
	data := readData(file)
	for i := range p.Functions {
		if f := &p.Functions[i]; f.First < f.Limit {
			p.Code[f.First].Marks |= Entry
			p.followReferences(f, data)
		}
	}
	p.followUnknownCode()
	for _, section := range data {
		for at := -section.address & 7; section.hasPointers && int(at)+8 <= len(section.bytes); at += 8 {
			p.mayEnterAt(object.Address(binary.LittleEndian.Uint64(section.bytes[at:])))
		}
	}
	for i := range p.Functions {
		p.lookForOrphans(&p.Functions[i])
	}
}

// mayEnterAt takes a number that may be an address, and reports whether it is that of an instruction.
func (p *Program) mayEnterAt(address object.Address) bool {
	if uint64(address-p.Base) >= uint64(len(p.Bytes)) {
		return false
	}
	i := p.Index(Offset(address - p.Base))
	if i >= 0 {
		p.Code[i].Marks |= Entry
	}
	return i >= 0
}

func (p *Program) mustEnterAt(at Offset) {
	if !p.mayEnterAt(p.Address(at)) {
		p.enteredWithin(at)
	}
}

// enteredWithin is for control that comes to no known instruction.
func (p *Program) enteredWithin(at Offset) {
	if f := p.functionAt(at); f != nil {
		f.LeaveOut("a jump goes into the middle of one of its instructions")
	}
	for back := Offset(1); back < 64; back++ {
		if f := p.functionAt(at - back); f != nil {
			f.Padding = min(f.Padding, max(at-f.End, 0))
			return
		}
	}
}

func (p *Program) followReferences(f *Function, data sections) {
	own := p.Code[f.First:f.Limit]
	indirect := slices.ContainsFunc(own, func(in Instruction) bool { return in.Kind == x86.IndirectJump })
	for i := f.First; i < f.Limit; i++ {
		in := &p.Code[i]
		if next := p.Next(i); next >= 0 && (in.Calls() || in.Kind == x86.Trap && !in.Is(Padding)) {
			p.Code[next].Marks |= Entry // a handler may step over a trap
		}
		switch {
		case in.Kind == x86.Call:
			p.mustEnterAt(in.Target)
		case in.Jumps() && in.To >= 0:
			p.Code[in.To].Marks |= JumpTarget
		case in.Jumps():
			p.enteredWithin(in.Target)
		case in.Is(takesAddress):
			p.followAddress(i, data, indirect)
		case in.Reference != 0:
			if read := p.functionAt(in.Target); read != nil {
				read.LeaveOut("its code is read as data")
			}
		case indirect && in.Size >= 5 && in.Kind == x86.Other:
			// Code that is not position-independent has addresses as immediates.
			if address := object.Address(binary.LittleEndian.Uint32(p.Bytes[in.End()-4:])); p.Base >= 1<<16 && f.Holds(Offset(address-p.Base)) {
				p.mayEnterAt(address)
			}
		}
	}
}

// followAddress looks at what a lea names: code, or perhaps a table of distances from itself to code.
func (p *Program) followAddress(i int32, data sections, indirect bool) {
	in := &p.Code[i]
	address := p.Address(in.Target)
	if f := p.functionAt(in.Target); f != nil {
		if !p.mayEnterAt(address) {
			f.LeaveOut("its code is read as data")
		}
		if f.Holds(in.At) && p.computesJump(i) {
			f.LeaveOut(hiddenTargets)
		}
		return
	}
	if !indirect {
		return
	}
	for table := data.at(address); len(table) >= 4; table = table[4:] {
		target := address + object.Address(int32(binary.LittleEndian.Uint32(table)))
		// A case that cannot happen points just past its function.
		if !p.mayEnterAt(target) && (uint64(target-p.Base) > uint64(len(p.Bytes)) || p.functionAt(Offset(target-p.Base)-1) == nil) {
			return
		}
	}
}

// computesJump reports whether the code from an instruction on adds to a register, and jumps to that.
func (p *Program) computesJump(i int32) bool {
	const reach = 8
	for end := i + reach; i >= 0 && i < end; i = p.Next(i) {
		if in := &p.Code[i]; in.Kind == x86.IndirectJump {
			before := &p.Code[i-1]
			toRegister, opcode := p.Bytes[in.End()-1]&0xf8 == 0xe0 && in.Size <= 4, p.Bytes[before.At+min(1, Offset(before.Size)-1)]
			return toRegister && before.Reference == 0 && bytes.IndexByte([]byte{0x01, 0x03, 0x29, 0x2b, 0x8d}, opcode) >= 0 // add, sub, lea
		} else if !in.GoesOn() {
			break
		}
	}
	return false
}

// followUnknownCode decodes what it can between the functions that decode, for its jumps into them.
func (p *Program) followUnknownCode() {
	for _, section := range p.Sections {
		at := section.Start
		for _, f := range p.Functions {
			if section.Holds(f.Start) && f.First < f.Limit {
				p.sweep(at, f.Start)
				at = f.End + f.Padding
			}
		}
		p.sweep(at, section.End)
	}
}

func (p *Program) sweep(at, end Offset) {
	for at < end {
		in, ok := p.Decode(at, end)
		if at++; !ok {
			continue
		}
		if at = Offset(in.Next()); in.Direct() {
			p.mayEnterAt(p.Address(Offset(in.Target)))
		} else if reference, address := in.Reference(); reference != 0 {
			p.mayEnterAt(p.Address(Offset(address)))
		}
	}
}

// lookForOrphans looks for code that nothing is known to reach. Compilers leave next to none, so
// it shows a way of jumping that was not understood, as in an interpreter that is written in assembly.
func (p *Program) lookForOrphans(f *Function) {
	reached := true
	for i := f.First; i < f.Limit; i++ {
		in := &p.Code[i]
		switch {
		case reached || in.Is(Entry|JumpTarget):
			reached = in.GoesOn()
		case in.Is(Padding) || in.Kind == x86.Trap:
		case f.Name != "" && in.Kind == x86.Call: // Go goes on there after a recovered panic
			in.Marks |= Entry
		default:
			f.LeaveOut(hiddenTargets)
		}
	}
}

type section struct {
	address     object.Address
	bytes       []byte
	hasPointers bool
}

type sections []section

// readData reads the sections that may hold tables of jumps, or pointers to code. Where
// the loader relocates those, they are in writable data or in the relocations themselves.
func readData(file *object.File) (all sections) {
	fixed := slices.ContainsFunc(file.Segments, func(s elf.Prog64) bool { return elf.ProgType(s.Type) == elf.PT_LOAD && s.Off == 0 && s.Vaddr != 0 })
	unused := []elf.Section64{file.SectionHeader(".eh_frame"), file.SectionHeader(".eh_frame_hdr"), file.SectionHeader(".gopclntab")}
	for _, s := range file.Sections {
		flags, kind := elf.SectionFlag(s.Flags), elf.SectionType(s.Type)
		if flags&elf.SHF_ALLOC == 0 || slices.Contains(unused, s) {
			continue
		}
		if bytes, err := file.Contents(s).ReadAll(maxText); err == nil {
			hasPointers := flags&elf.SHF_EXECINSTR == 0 && (fixed || flags&elf.SHF_WRITE != 0 || kind == elf.SHT_RELA || kind == elf.SHT_DYNSYM) //nolint:misspell // ELF's name
			all = append(all, section{object.Address(s.Addr), bytes, hasPointers})
		}
	}
	return all
}

func (all sections) at(address object.Address) []byte {
	for _, s := range all {
		if uint64(address-s.address) < uint64(len(s.bytes)) {
			return s.bytes[address-s.address:]
		}
	}
	return nil
}

// Entries lists the places that are marked as one.
func (p *Program) Entries() (places []Offset) {
	for _, in := range p.Code {
		if in.Is(Entry) {
			places = append(places, in.At)
		}
	}
	return places
}

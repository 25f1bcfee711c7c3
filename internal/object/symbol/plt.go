package symbol

import (
	"bytes"
	"debug/elf"
	"encoding/binary"

	"github.com/branchd/branchd/internal/object"
	"github.com/branchd/branchd/internal/object/a64"
)

// A stub in a PLT has no symbol. It jumps through a slot in the GOT, and the relocation
// that fills the slot says where to. This reads those of x86-64 and arm64.

const (
	maxSlots = 1 << 18
	relaSize = 24
	// pltGlue names the code that all stubs share, which calls the dynamic linker.
	pltGlue = "[plt]"
)

// A target is a dynamic symbol, or else the function that chooses among the versions of an ifunc.
type target struct {
	symbol   uint64
	resolver object.Address
}

type pltIndex struct {
	file  *object.File
	slots map[object.Address]target // nil until it is needed
}

// targetAt reports whether an address is in a PLT. The target is zero outside a stub.
func (x *pltIndex) targetAt(address object.Address) (_ target, inPLT bool) {
	for _, name := range []string{".plt", ".plt.sec", ".plt.got", ".iplt"} {
		s := x.file.SectionHeader(name)
		within := uint64(address) - s.Addr
		if within < s.Size && x.file.Machine() == elf.EM_AARCH64 {
			return x.decodeARM64(address), true
		}
		if within >= s.Size || x.file.Machine() != elf.EM_X86_64 {
			continue
		}
		// Headers often do not state the size of a stub, which is 8 or 16 bytes.
		for _, size := range []uint64{8, 16} {
			if t := x.decode(address - object.Address(within%size)); t != (target{}) {
				return t, true
			}
		}
		return target{}, true
	}
	return target{}, false
}

// decode gives the zero target unless a stub starts at the address.
func (x *pltIndex) decode(start object.Address) target {
	whole := x.file.LoadedAt(start).At(0).Bytes(16)
	code := bytes.TrimPrefix(whole, []byte{0xf3, 0x0f, 0x1e, 0xfa}) // endbr64
	if code[0] == 0x68 && len(code) < len(whole) {                  // push $index: the lazy half of a stub in .plt.sec
		_, t := readRelocation(x.file.Section(".rela.plt").At(relaSize * uint64(binary.LittleEndian.Uint32(code[1:]))))
		return t
	}
	if bytes.HasPrefix(code, []byte{0x41, 0xbb}) { // mov $index, %r11d, from mold
		code = code[6:]
	}
	code = bytes.TrimPrefix(code, []byte{0xf2})              // bnd
	code, jumps := bytes.CutPrefix(code, []byte{0xff, 0x25}) // jmp *slot(%rip)
	if !jumps || len(code) < 4 {
		return target{}
	}
	next := start + object.Address(len(whole)-len(code)+4)
	return x.inSlot(next + object.Address(int32(binary.LittleEndian.Uint32(code))))
}

// decodeARM64 takes any address in a stub, which is: perhaps bti; adrp; ldr; add; perhaps autia; br; perhaps nop.
func (x *pltIndex) decodeARM64(address object.Address) target {
	const longest, landingPad = 6, 0xd503245f // bti c
	wordAt := func(at object.Address) a64.Instruction { return a64.Instruction(x.file.LoadedAt(at).At(0).U32()) }
	at := address &^ (a64.Size - 1)
	if wordAt(at) == landingPad {
		at += a64.Size
	}
	for range longest {
		if register, page, ok := wordAt(at).Page(uint64(at)); ok {
			if load, ok := wordAt(at + a64.Size).Transfer(); ok && load.Base == register {
				return x.inSlot(object.Address(page) + object.Address(load.Offset))
			}
		}
		at -= a64.Size
	}
	return target{}
}

func (x *pltIndex) inSlot(slot object.Address) target {
	if x.slots == nil {
		x.indexSlots()
	}
	return x.slots[slot]
}

func (x *pltIndex) indexSlots() {
	x.slots = map[object.Address]target{}
	for _, name := range []string{".rela.plt", ".rela.dyn"} {
		for c := x.file.Section(name).At(0); !c.Failed() && len(x.slots) < maxSlots; {
			if slot, t := readRelocation(c); t != (target{}) {
				x.slots[slot] = t
			}
		}
	}
}

// readRelocation reads an entry with an addend, and gives the zero target unless it is for a function's slot.
func readRelocation(c *object.Cursor) (slot object.Address, _ target) {
	slot, kind, symbol, addend := object.Address(c.U64()), c.U32(), c.U32(), object.Address(c.U64())
	// The two machines have no numbers in common.
	switch x86, arm := elf.R_X86_64(kind), elf.R_AARCH64(kind); {
	case c.Failed():
	case x86 == elf.R_X86_64_JMP_SLOT, x86 == elf.R_X86_64_GLOB_DAT, arm == elf.R_AARCH64_JUMP_SLOT, arm == elf.R_AARCH64_GLOB_DAT:
		return slot, target{symbol: symbol}
	case x86 == elf.R_X86_64_IRELATIVE, arm == elf.R_AARCH64_IRELATIVE:
		return slot, target{resolver: addend}
	}
	return slot, target{}
}

// stubFrames names a place in a PLT, as in "memcpy@plt". It gives nil for any other.
func (r *resolver) stubFrames(address object.Address) []Frame {
	t, inPLT := r.plt.targetAt(address)
	if !inPLT {
		return nil
	}
	frames := make([]Frame, 1)
	var name string
	switch {
	case t.symbol != 0:
		name = r.file.SymbolTable(elf.SHT_DYNSYM).NameOf(t.symbol)
	case t.resolver != 0:
		name = r.symbolAt(t.resolver)
	default:
		frames[0].Function = pltGlue
		return frames
	}
	if name == "" {
		return nil
	}
	frames[0].Function = demangled(name) + "@plt"
	return frames
}

// Package x86 decodes x86-64 code, a function or one instruction at a time, and says which
// instructions pass control, where and on what condition. It reads no file and no process.
//
// Code has no marks between instructions, so one wrong length turns all that follows
// into fiction. A function is therefore decoded whole or not at all.
package x86

import (
	"encoding/binary"
	"errors"
	"fmt"
	"sort"

	"golang.org/x/arch/x86/x86asm"

	"github.com/branchd/branchd/internal/object"
)

// ErrUnclean reports a function whose instructions cannot be told apart for certain.
var ErrUnclean = errors.New("it does not decode cleanly")

// Kind says what an instruction does with control.
type Kind uint8

const (
	// Other goes on to the next instruction.
	Other Kind = iota
	// Conditional goes to Target or on, by its Condition.
	Conditional
	// Jump goes to Target.
	Jump
	// IndirectJump goes where a register or memory says.
	IndirectJump
	// Call calls Target.
	Call
	// IndirectCall calls what a register or memory says.
	IndirectCall
	// Return is a near or far return.
	Return
	// Syscall enters the kernel, which mostly comes back to the next instruction.
	Syscall
	// Trap never goes on: int1, int3, ud1, ud2 or hlt.
	Trap
)

// An Instruction is one decoded instruction.
type Instruction struct {
	Address object.Address
	// Target is set for Conditional, Jump and Call. It may lie outside the function.
	Target object.Address
	// Bytes is a part of the code that was decoded.
	Bytes []byte
	Kind  Kind
	// Condition is set for Conditional.
	Condition Condition
	layout    layout
}

// Next is the address that follows the instruction.
func (in Instruction) Next() object.Address { return in.Address + object.Address(len(in.Bytes)) }

// Direct reports whether the instruction has a Target.
func (in Instruction) Direct() bool {
	return in.Kind == Conditional || in.Kind == Jump || in.Kind == Call
}

// Text is the instruction in objdump's syntax, such as "jne 0x4011a0". One of which
// only the length is known, as with vector instructions, is given as its bytes.
func (in Instruction) Text() string {
	switch {
	case in.Kind == Conditional && in.Condition.OnFlags():
		return fmt.Sprintf("j%v %#x", in.Condition, in.Target)
	case in.Kind == Jump:
		return fmt.Sprintf("jmp %#x", in.Target)
	case in.Kind == Call:
		return fmt.Sprintf("call %#x", in.Target)
	}
	if !in.layout.isRecent() {
		if decoded, ok := decodeLegacy(in.Bytes); ok {
			return x86asm.GNUSyntax(decoded, uint64(in.Address), nil)
		}
	}
	return fmt.Sprintf("(% x)", in.Bytes)
}

// A Function is a run of code that decoded cleanly.
type Function struct {
	// Instructions are in order and leave no gaps. There is at least one.
	Instructions []Instruction
}

// Decode decodes the code of a function that starts at an address, and keeps it.
// The error wraps ErrUnclean if an instruction is unknown or runs past the end, or
// if a direct jump or call goes into the middle of one.
func Decode(code []byte, address object.Address) (*Function, error) {
	if len(code) == 0 || address+object.Address(len(code)) < address {
		return nil, fmt.Errorf("%w: it has no code at %#x", ErrUnclean, address)
	}
	f := &Function{Instructions: make([]Instruction, 0, len(code)/4+1)}
	for len(code) > 0 {
		in, ok := First(code, address)
		if !ok {
			return nil, fmt.Errorf("%w: the instruction at %#x is unknown or cut short", ErrUnclean, address)
		}
		f.Instructions = append(f.Instructions, in)
		code, address = code[len(in.Bytes):], in.Next()
	}
	for _, in := range f.Instructions {
		if in.Direct() && f.Contains(in.Target) {
			if _, ok := f.Index(in.Target); !ok {
				return nil, fmt.Errorf("%w: the jump at %#x goes into the middle of an instruction", ErrUnclean, in.Address)
			}
		}
	}
	return f, nil
}

// Start is the address of the first instruction.
func (f *Function) Start() object.Address { return f.Instructions[0].Address }

// End is the address after the last instruction.
func (f *Function) End() object.Address { return f.Instructions[len(f.Instructions)-1].Next() }

// Contains reports whether an address lies in the function.
func (f *Function) Contains(address object.Address) bool {
	return f.Start() <= address && address < f.End()
}

// Index finds the instruction that starts at an address. If none does, it gives the
// index of the first one after it.
func (f *Function) Index(address object.Address) (int, bool) {
	i := sort.Search(len(f.Instructions), func(i int) bool { return f.Instructions[i].Address >= address })
	return i, i < len(f.Instructions) && f.Instructions[i].Address == address
}

// First decodes the instruction at the start of code, and reports whether it is known and
// whole. It is for an address that is known to start one, as those of branch records do.
func First(code []byte, address object.Address) (in Instruction, ok bool) {
	var b padded
	if len(code) >= 16 {
		*(*[16]byte)(b[:]) = [16]byte(code)
	} else {
		copy(b[:], code)
	}
	l := &in.layout
	length := l.read(&b)
	if length > min(len(code), maxLength) {
		return Instruction{}, false
	}
	in.Address, in.Bytes = address, code[:length:length]
	if in.Kind, in.Condition = l.control(b[length-1]); in.Kind == Other {
		return in, true
	}
	// Intel and AMD differ on what an operand-size prefix does to a jump, even to its
	// length. With REX.W, as in the padded call of __tls_get_addr, they agree.
	if l.isNarrow() && in.Kind != Syscall && in.Kind != Trap {
		return Instruction{}, false
	}
	switch l.form() {
	case formShort:
		in.Target = in.Next() + object.Address(int8(b[length-1]))
	case formNear:
		in.Target = in.Next() + object.Address(int32(binary.LittleEndian.Uint32(b[length-4:])))
	}
	return in, true
}

// isRecent reports what x86asm lacks or takes for something else: most of what came after SSE4,
// and the groups that keep gaining members, such as rdpkru, prefetches, endbr64, xsavec and rdseed.
func (l *layout) isRecent() bool {
	code := l.code()
	return l.has(vector) || l.opcodeMap > map0F || code == 0x0f01 || code == 0x0f0d || 0x0f18 <= code && code <= 0x0f1e || code == 0x0fae || code == 0x0fc7
}

// decodeLegacy asks x86asm, which answers what it does not know with a lone prefix.
func decodeLegacy(code []byte) (in x86asm.Inst, ok bool) {
	// x86asm is not written for hostile input.
	defer func() {
		if recover() != nil {
			ok = false
		}
	}()
	in, err := x86asm.Decode(code, 64)
	return in, err == nil && in.Op != 0 && in.Len == len(code)
}

// Package x86 decodes x86-64 code, a function or one instruction at a time, and says which
// instructions pass control, where and on what condition. It reads no file and no process.
//
// Code has no marks between instructions, so one wrong length turns all that follows
// into fiction. A function is therefore decoded whole or not at all.
package x86

import (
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
	// Trap never goes on: int3, ud2 or hlt.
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
	if _, measured := measure(in.Bytes); !measured {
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
func First(code []byte, address object.Address) (Instruction, bool) {
	if len(code) == 0 {
		return Instruction{}, false
	}
	code = code[:min(len(code), maxLength)]
	if length, measured := measure(code); measured {
		return Instruction{Address: address, Bytes: code[:length:length]}, length > 0
	}
	decoded, ok := decodeLegacy(code)
	if !ok {
		return Instruction{}, false
	}
	in := Instruction{Address: address, Bytes: code[:decoded.Len:decoded.Len]}
	distance, direct := decoded.Args[0].(x86asm.Rel)
	switch decoded.Op {
	case x86asm.JMP, x86asm.LJMP:
		if in.Kind = IndirectJump; direct {
			in.Kind = Jump
		}
	case x86asm.CALL, x86asm.LCALL:
		if in.Kind = IndirectCall; direct {
			in.Kind = Call
		}
	case x86asm.RET, x86asm.LRET, x86asm.IRET, x86asm.IRETD, x86asm.IRETQ:
		in.Kind = Return
	case x86asm.SYSCALL, x86asm.SYSENTER:
		in.Kind = Syscall
	case x86asm.INT:
		if in.Kind = Syscall; decoded.Args[0] == x86asm.Imm(3) {
			in.Kind = Trap
		}
	case x86asm.UD0, x86asm.UD1, x86asm.UD2, x86asm.HLT:
		in.Kind = Trap
	default:
		if condition, ok := conditions[decoded.Op]; ok {
			in.Kind, in.Condition = Conditional, condition
		}
	}
	if in.Direct() {
		in.Target = in.Next() + object.Address(int64(distance))
		// Intel and AMD give a jump with an operand-size prefix different lengths. With
		// REX.W, as in the padded call of __tls_get_addr, they agree.
		if opcode, rex := skipPrefixes(in.Bytes); hasOperandSize(in.Bytes[:opcode]) && rex&rexW == 0 {
			return Instruction{}, false
		}
	}
	return in, true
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
	return in, err == nil && in.Op != 0 && in.Len > 0 && in.Len <= len(code)
}

package code

import (
	"bytes"
	"errors"
	"slices"

	"github.com/branchd/branchd/internal/object/x86"
)

// JumpSize is that of a jump with a 32-bit distance.
const JumpSize = 5

// A Clone is a system call that may start a thread or a process.
type Clone struct {
	// Lead is the instruction of JumpSize bytes that a hook replaces, and any more up to the call.
	Lead Span
}

// Syscall is the call itself.
func (c Clone) Syscall() Span { return Span{c.Lead.End, c.Lead.End + 2} }

// MaxLead is the most bytes in a Lead.
const MaxLead = 40

// Clones finds them by how the C libraries and Go lead up to them.
func (t *Text) Clones() (all []Clone) {
	for _, lead := range [][]byte{
		{0xb8, 56, 0, 0, 0},                        // mov $clone, %eax
		{0xb8, 57, 0, 0, 0},                        // mov $fork, %eax
		{0xb8, 0xb3, 1, 0, 0},                      // mov $clone3, %eax
		{0x4c, 0x8b, 0x4c, 0x24, 0x08, 0x0f, 0x05}, // mov 8(%rsp), %r9; syscall: in glibc's syscall()
		{0x4c, 0x8b, 0x54, 0x24, 0x08, 0x4d, 0x89}, // mov 8(%rsp), %r10; mov …, %r9: in musl's clone()
	} {
		for _, section := range t.Sections {
			for at := section.Start; ; at++ {
				found := bytes.Index(t.Bytes[at:section.End], lead)
				if at += Offset(found); found < 0 {
					break
				}
				if end, leads := t.leadsToSyscall(at, section); leads {
					all = append(all, Clone{Span{at, end}})
				}
			}
		}
	}
	slices.SortFunc(all, func(a, b Clone) int { return int(a.Lead.Start - b.Lead.Start) })
	return slices.CompactFunc(all, func(a, b Clone) bool { return a.Lead.End == b.Lead.End })
}

func (t *Text) leadsToSyscall(start Offset, section Span) (end Offset, leads bool) {
	for end = start; end-start <= MaxLead; {
		in, ok := t.Decode(end, section.End)
		if ok && bytes.Equal(in.Bytes, []byte{0x0f, 0x05}) {
			return end, t.startsInstruction(start, section)
		}
		if !ok || !isPlain(in) {
			break
		}
		end = Offset(in.Next())
	}
	return 0, false
}

// isPlain reports an instruction that can be copied as it is.
func isPlain(in x86.Instruction) bool {
	reference, _ := in.Reference()
	return in.Kind == x86.Other && reference == 0 && in.CanMove() && !in.IsLanding()
}

// startsInstruction decodes from far enough before a place to have fallen into step.
func (t *Text) startsInstruction(place Offset, section Span) bool {
	at := max(place-512, section.Start)
	for at < place {
		if in, ok := t.Decode(at, section.End); ok {
			at = Offset(in.Next())
		} else {
			at++
		}
	}
	return at == place
}

// A GoRuntime has the two places where Go meets an interrupted PC. Each span is whole instructions
// that can be copied as they are, and has room for a jump.
type GoRuntime struct {
	// Signal is the start of the handler of all signals.
	Signal Span
	// Resume is where a goroutine that a signal has preempted goes on, in Preempt.
	Resume, Preempt Span
}

var errUnknownRuntime = errors.New("its Go runtime handles signals in a way that is not known")

func (p *Program) findGoRuntime() (*GoRuntime, error) {
	named := func(name string) *Function {
		if i := slices.IndexFunc(p.Functions, func(f Function) bool { return f.Name == name && f.First < f.Limit }); i >= 0 {
			return &p.Functions[i]
		}
		return nil
	}
	signal, preempt := named("runtime.sigtramp"), named("runtime.asyncPreempt")
	if signal == nil || preempt == nil || !bytes.HasPrefix(p.Bytes[preempt.Start:], []byte{0x55, 0x48, 0x89, 0xe5}) { // push %rbp; mov %rsp, %rbp
		return nil, errUnknownRuntime
	}
	calls := slices.DeleteFunc(slices.Clone(p.Code[preempt.First:preempt.Limit]), func(in Instruction) bool { return !in.Calls() })
	if len(calls) != 1 {
		return nil, errUnknownRuntime
	}
	r := &GoRuntime{Signal: p.displaceable(signal.Start), Resume: p.displaceable(calls[0].End()), Preempt: preempt.Span}
	if r.Signal.End == 0 || r.Resume.End == 0 {
		return nil, errUnknownRuntime
	}
	return r, nil
}

// displaceable gives the zero span if the instructions at a place are not plain.
func (p *Program) displaceable(start Offset) Span {
	end := start
	for end-start < JumpSize {
		in, ok := p.Decode(end, Offset(len(p.Bytes)))
		if !ok || !isPlain(in) {
			return Span{}
		}
		end = Offset(in.Next())
	}
	return Span{start, end}
}

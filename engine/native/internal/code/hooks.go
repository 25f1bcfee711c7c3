package code

import (
	"bytes"
	"errors"
	"iter"
	"slices"

	"github.com/branchd/branchd/internal/object/x86"
)

// JumpSize is that of a jump with a 32-bit distance.
const JumpSize = 5

// A Clone is what leads up to a system call that may start a thread or a process: an
// instruction of JumpSize bytes, which a hook replaces, and any more before the call.
type Clone struct{ Span }

// maxLead is the most bytes in a Lead.
const maxLead = 40

// Clones finds them by how the C libraries and Go lead up to them.
func (t *Text) Clones() (all []Clone) {
	for _, lead := range [][]byte{
		{0xb8, 56, 0, 0, 0},                        // mov $clone, %eax
		{0xb8, 57, 0, 0, 0},                        // mov $fork, %eax
		{0xb8, 0xb3, 1, 0, 0},                      // mov $clone3, %eax
		{0x4c, 0x8b, 0x4c, 0x24, 0x08, 0x0f, 0x05}, // mov 8(%rsp), %r9; syscall: in glibc's syscall()
		{0x4c, 0x8b, 0x54, 0x24, 0x08, 0x4d, 0x89}, // mov 8(%rsp), %r10; mov …, %r9: in musl's clone()
	} {
		for at, section := range t.search(lead) {
			if end, leads := t.leadsToSyscall(at, section); leads {
				all = append(all, Clone{Span{at, end}})
			}
		}
	}
	slices.SortFunc(all, func(a, b Clone) int { return int(a.Start - b.Start) })
	return slices.CompactFunc(all, func(a, b Clone) bool { return a.End == b.End })
}

// Restorers finds the code to which signal handlers return.
func (t *Text) Restorers() (all []Span) {
	for _, restorer := range [][]byte{
		{0x48, 0xc7, 0xc0, 15, 0, 0, 0, 0x0f, 0x05}, // mov $rt_sigreturn, %rax; syscall
		{0xb8, 15, 0, 0, 0, 0x0f, 0x05},             // mov $rt_sigreturn, %eax; syscall
	} {
		for at, section := range t.search(restorer) {
			if t.startsInstruction(at, section) {
				all = append(all, Span{at, at + Offset(len(restorer))})
			}
		}
	}
	return all
}

// search yields each place that has some bytes, and its section.
func (t *Text) search(wanted []byte) iter.Seq2[Offset, Span] {
	return func(yield func(Offset, Span) bool) {
		for _, section := range t.Sections {
			for at := section.Start; ; at++ {
				found := bytes.Index(t.Bytes[at:section.End], wanted)
				if at += Offset(found); found < 0 {
					break
				} else if !yield(at, section) {
					return
				}
			}
		}
	}
}

func (t *Text) leadsToSyscall(start Offset, section Span) (end Offset, leads bool) {
	for end = start; end-start <= maxLead; {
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

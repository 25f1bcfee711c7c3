package sampler

import (
	"encoding/binary"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/branchd/branchd/internal/process"
)

// The layouts are those of enum perf_event_type in uapi/linux/perf_event.h, for the
// attributes in event.go. go-perf's decoder misreads the time of an mmap2 record.

// fields reads a record's body from the front. Past the end it gives zeros.
type fields []byte

func (f *fields) u64() uint64 { return binary.NativeEndian.Uint64(f.take(8)) }
func (f *fields) u32() uint32 { return binary.NativeEndian.Uint32(f.take(4)) }

func (f *fields) take(n int) []byte {
	if len(*f) < n {
		*f = nil
		return make([]byte, n)
	}
	head := (*f)[:n]
	*f = (*f)[n:]
	return head
}

func (f *fields) addresses(n uint64) []process.Address {
	result := make([]process.Address, min(n, uint64(len(*f)/8)))
	for i := range result {
		result[i] = process.Address(f.u64())
	}
	return result
}

func (s *Sampler) decode(r *ring, kind uint32, misc uint16, body fields) {
	if kind == unix.PERF_RECORD_SAMPLE {
		s.decodeSample(r, body)
		return
	}
	const trailerSize = 24 // struct sample_id: pid, tid, time, id
	if len(body) < trailerSize {
		return
	}
	time := binary.NativeEndian.Uint64(body[len(body)-16:])
	body = body[:len(body)-trailerSize]
	if kind == unix.PERF_RECORD_LOST {
		body.u64() // id
		if r.kind.samples {
			s.lost += body.u64()
		}
		if r.kind.changes {
			s.enqueue(time, s.handler.Gap)
		}
		return
	}
	pid := int(body.u32())
	second := int(body.u32()) // the parent of a fork, else a thread
	if !s.wants(pid) {
		return
	}
	switch kind {
	case unix.PERF_RECORD_MMAP2:
		m := decodeMapping(body)
		s.enqueue(time, func() { s.handler.Map(pid, m) })
	case unix.PERF_RECORD_COMM:
		if misc&unix.PERF_RECORD_MISC_COMM_EXEC != 0 {
			s.enqueue(time, func() { s.handler.Exec(pid) })
		}
	case unix.PERF_RECORD_FORK:
		s.enqueue(time, func() { s.handler.Fork(second, pid) })
	case unix.PERF_RECORD_EXIT:
		s.enqueue(time, func() { s.handler.Exit(pid) })
	}
}

// wants keeps out the children of an attached process, which inherit its events
// before Linux 5.13, and a stranger that took a thread's id just before the open.
func (s *Sampler) wants(pid int) bool {
	return s.threads == nil || pid == s.threads.target.PID()
}

func decodeMapping(body fields) process.Mapping {
	var m process.Mapping
	m.Start = process.Address(body.u64())
	m.Limit = m.Start + process.Address(body.u64())
	m.Offset = process.FileOffset(body.u64())
	major, minor := body.u32(), body.u32()
	m.File = process.FileID{Device: unix.Mkdev(major, minor), Inode: body.u64()}
	body.take(16) // inode generation, protection, flags
	m.Path = strings.TrimSuffix(unix.ByteSliceToString(body), " (deleted)")
	if m.File.Inode == 0 {
		m.Offset = 0
		if m.Path == "//anon" {
			m.Path = ""
		}
	}
	return m
}

func (s *Sampler) decodeSample(r *ring, body fields) {
	s.taken.ofTime++
	sample := Sample{PID: int(body.u32())}
	thread, time, id := int(body.u32()), body.u64(), body.u64()
	if !s.wants(sample.PID) || s.threads != nil && !s.threads.admit(seat{thread: thread, cpu: r.cpu}, s.threads.roundOf[id]) {
		return
	}
	const contextUser = 1<<64 + unix.PERF_CONTEXT_USER
	if chain := body.addresses(body.u64()); len(chain) > 0 && chain[0] == contextUser {
		sample.Stack = chain[1:]
	}
	if abi := body.u64(); abi == unix.PERF_SAMPLE_REGS_ABI_64 {
		sample.BP, sample.SP = process.Address(body.u64()), process.Address(body.u64())
		sample.R9 = body.u64()
		stack := fields(body.take(int(min(body.u64(), maxStackCopy))))
		stack = stack[:min(uint64(len(stack)), body.u64())] // how much of it could be read
		sample.Locals = localsIn(stack, sample)
		sample.Top = stack.addresses(topBytes / 8)
	}
	s.enqueueSample(time, sample)
}

// localsIn follows the frame pointers as far as a copy of the stack reaches.
func localsIn(stack []byte, sample Sample) (locals [][2]uint64) {
	const below = 40
	for frame := sample.BP; len(locals) < len(sample.Stack); {
		at := uint64(frame - sample.SP)
		if len(stack) < 8 || at > uint64(len(stack)-8) {
			break
		}
		var words [2]uint64
		if at >= below { // else the frame is too small to have them
			words = [2]uint64{binary.NativeEndian.Uint64(stack[at-below:]), binary.NativeEndian.Uint64(stack[at-below+8:])}
		}
		locals = append(locals, words)
		frame = process.Address(binary.NativeEndian.Uint64(stack[at:]))
	}
	return locals
}

package perfdata

import (
	"math/bits"

	"golang.org/x/sys/unix"

	"github.com/branchd/branchd/internal/process"
	"github.com/branchd/branchd/sampler"
)

// decodeSample reads a PERF_RECORD_SAMPLE as far as its copy of the stack.
func (e *Event) decodeSample(misc uint16, f *fields) *Sample {
	s := &Sample{Event: e, Period: e.Period}
	s.InKernel = misc&unix.PERF_RECORD_MISC_CPUMODE_MASK != unix.PERF_RECORD_MISC_USER
	word := func(field uint64) uint64 {
		if !e.has(field) {
			return 0
		}
		return f.u64()
	}
	word(unix.PERF_SAMPLE_IDENTIFIER)
	ip := process.Address(word(unix.PERF_SAMPLE_IP))
	if s.PID, s.Thread = -1, -1; e.has(unix.PERF_SAMPLE_TID) {
		s.PID, s.Thread = f.id(), f.id()
	}
	s.Time = word(unix.PERF_SAMPLE_TIME)
	f.take(uint64(e.size(unix.PERF_SAMPLE_ADDR | unix.PERF_SAMPLE_ID | unix.PERF_SAMPLE_STREAM_ID | unix.PERF_SAMPLE_CPU)))
	if e.has(unix.PERF_SAMPLE_PERIOD) {
		s.Period = f.u64()
	}
	if e.has(unix.PERF_SAMPLE_READ) {
		e.skipValues(f)
	}
	if e.has(unix.PERF_SAMPLE_CALLCHAIN) {
		s.Stack = userChain(f.array(f.u64(), 8))
	}
	if len(s.Stack) == 0 && !s.InKernel && e.has(unix.PERF_SAMPLE_IP) {
		s.Stack = []process.Address{ip}
	}
	if e.has(unix.PERF_SAMPLE_RAW) {
		f.take(uint64(f.u32()))
	}
	if e.Branches != NoBranches {
		e.decodeBranches(f, s)
	}
	if e.has(unix.PERF_SAMPLE_REGS_USER) {
		e.decodeUserState(f, s)
	}
	return s
}

// skipValues passes over a struct read_format.
func (e *Event) skipValues(f *fields) {
	words := func(formats uint64) uint64 { return uint64(bits.OnesCount64(e.readFormat & formats)) }
	n := uint64(1)
	if e.readFormat&unix.PERF_FORMAT_GROUP != 0 {
		n = f.u64()
	}
	f.array(words(unix.PERF_FORMAT_TOTAL_TIME_ENABLED|unix.PERF_FORMAT_TOTAL_TIME_RUNNING), 8)
	f.array(n, 8+8*words(unix.PERF_FORMAT_ID|unix.PERF_FORMAT_LOST))
}

// userChain picks the user's part of a call chain, in which markers stand before each part.
func userChain(chain []byte) (stack []process.Address) {
	const contextUser, lowestMarker = 1<<64 + unix.PERF_CONTEXT_USER, 1<<64 + unix.PERF_CONTEXT_MAX
	for inUser := false; len(chain) > 0; chain = chain[8:] {
		switch entry := order.Uint64(chain); {
		case entry >= lowestMarker && inUser:
			return stack
		case entry == contextUser:
			inUser, stack = true, make([]process.Address, 0, len(chain)/8-1)
		case inUser:
			stack = append(stack, process.Address(entry))
		}
	}
	return stack
}

func (e *Event) decodeBranches(f *fields, s *Sample) {
	const (
		entrySize                 = 24 // struct perf_branch_entry
		mispredicted, predicted   = 1 << 0, 1 << 1
		speculationBit, wrongPath = 24, 1
		withCounters              = 1 << 19 // PERF_SAMPLE_BRANCH_COUNTERS
	)
	n := f.u64()
	if e.branchType&unix.PERF_SAMPLE_BRANCH_HW_INDEX != 0 {
		f.u64()
	}
	entries := f.array(n, entrySize)
	if e.branchType&withCounters != 0 {
		f.array(n, 8)
	}
	records := make([]sampler.BranchRecord, 0, len(entries)/entrySize)
	for ; len(entries) > 0; entries = entries[entrySize:] {
		flags := order.Uint64(entries[16:])
		if flags>>speculationBit&3 == wrongPath { // AMD records branches that never retired
			continue
		}
		records = append(records, sampler.BranchRecord{
			From: process.Address(order.Uint64(entries)), To: process.Address(order.Uint64(entries[8:])),
			Predicted: flags&predicted != 0, Mispredicted: flags&mispredicted != 0,
		})
	}
	if e.Branches != OpenCalls {
		s.Branches = records
	} else if len(s.Stack) > 0 && len(records) > 0 {
		s.Stack = s.Stack[:1]
		for _, call := range records {
			s.Stack = append(s.Stack, call.From+1) // like a return address, it is past the call's first byte
		}
	}
}

// x86's registers, by their bit in sample_regs_user. Other machines have more than these.
const (
	registerBP, registerSP, registerIP = 6, 7, 8
	x86Registers                       = 24
)

// decodeUserState follows the frame pointers through a copy of the stack, as the kernel
// would have under `-g`.
func (e *Event) decodeUserState(f *fields, s *Sample) {
	abi := f.u64()
	if abi == unix.PERF_SAMPLE_REGS_ABI_NONE {
		return
	}
	values := f.array(uint64(bits.OnesCount64(e.registers)), 8)
	const needed = 1<<registerBP | 1<<registerSP | 1<<registerIP
	if f.short || abi != unix.PERF_SAMPLE_REGS_ABI_64 || e.registers&needed != needed || e.registers>>x86Registers != 0 {
		return
	}
	register := func(bit int) process.Address {
		return process.Address(order.Uint64(values[8*bits.OnesCount64(e.registers&(1<<bit-1)):]))
	}
	if len(s.Stack) == 0 {
		s.Stack = []process.Address{register(registerIP)}
	}
	if !e.CopiesStack {
		return
	}
	stack := f.take(f.u64())
	if len(stack) > 0 {
		stack = stack[:min(uint64(len(stack)), f.u64())] // how much of it could be read
	}
	s.BP, s.SP = register(registerBP), register(registerSP)
	const topWords = 32
	s.Top = make([]process.Address, min(len(stack)/8, topWords))
	for i := range s.Top {
		s.Top[i] = process.Address(order.Uint64(stack[8*i:]))
	}
	if len(s.Stack) > 1 {
		return
	}
	for frame := s.BP; frame >= s.SP && len(stack) >= 16 && uint64(frame-s.SP) <= uint64(len(stack)-16); {
		saved := stack[frame-s.SP:]
		s.Stack = append(s.Stack, process.Address(order.Uint64(saved[8:])))
		outer := process.Address(order.Uint64(saved))
		if outer <= frame {
			break
		}
		frame = outer
	}
}

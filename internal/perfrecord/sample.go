package perfrecord

import (
	"math/bits"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/branchd/branchd/internal/process"
)

// A Layout is the part of a struct perf_event_attr that shapes an event's records.
type Layout struct{ SampleType, ReadFormat, BranchType, Registers uint64 }

// LayoutOf gives the layout of an event that branchd opens.
func LayoutOf(attr unix.PerfEventAttr) Layout {
	return Layout{attr.Sample_type, attr.Read_format, attr.Branch_sample_type, attr.Sample_regs_user}
}

// Has reports whether samples have a PERF_SAMPLE field.
func (l *Layout) Has(field uint64) bool { return l.SampleType&field != 0 }

// Size is the bytes taken by those of some one-word fields that samples have.
func (l *Layout) Size(fields uint64) int { return 8 * bits.OnesCount64(l.SampleType&fields) }

// A Sample is a PERF_RECORD_SAMPLE. What its layout lacks is zero, or -1 for PID and Thread.
type Sample struct {
	IP               process.Address
	PID, Thread      int
	Time, ID, Period uint64
	// Chain is the user's part of the call chain, and KernelChain the kernel's.
	Chain, KernelChain []process.Address
	// Branches are newest first.
	Branches []Branch
	// StackCopy is the user's stack from the stack pointer up. It lies in the record's memory.
	StackCopy []byte

	registerSet uint64 // 0 unless the thread ran 64-bit user code
	registers   []byte
}

// A Branch is one taken branch.
type Branch struct {
	From, To process.Address
	// Neither is set by hardware that does not say.
	Predicted, Mispredicted bool
}

// Read fills in a zero Sample from a record, as far as its copy of the stack.
func (s *Sample) Read(l *Layout, f *Fields) {
	s.readHead(l, f)
	if l.Has(unix.PERF_SAMPLE_READ) {
		l.skipValues(f)
	}
	if l.Has(unix.PERF_SAMPLE_CALLCHAIN) {
		chain := f.Array(f.U64(), 8)
		s.Chain, s.KernelChain = partOf(chain, unix.PERF_CONTEXT_USER), partOf(chain, unix.PERF_CONTEXT_KERNEL)
	}
	if l.Has(unix.PERF_SAMPLE_RAW) {
		f.Take(uint64(f.U32()))
	}
	if l.Has(unix.PERF_SAMPLE_BRANCH_STACK) {
		s.Branches = l.readBranches(f)
	}
	if l.Has(unix.PERF_SAMPLE_REGS_USER) {
		s.readRegisters(l, f)
	}
	if l.Has(unix.PERF_SAMPLE_STACK_USER) {
		if stack := f.Take(f.U64()); len(stack) > 0 {
			s.StackCopy = stack[:min(uint64(len(stack)), f.U64())] // how much of it could be read
		}
	}
}

// readHead reads the fields of one word, which come first.
func (s *Sample) readHead(l *Layout, f *Fields) {
	const all = unix.PERF_SAMPLE_IDENTIFIER | unix.PERF_SAMPLE_IP | unix.PERF_SAMPLE_TID | unix.PERF_SAMPLE_TIME | unix.PERF_SAMPLE_ADDR |
		unix.PERF_SAMPLE_ID | unix.PERF_SAMPLE_STREAM_ID | unix.PERF_SAMPLE_CPU | unix.PERF_SAMPLE_PERIOD
	head := f.Take(uint64(l.Size(all)))
	word := func(field uint64) (value uint64) {
		if l.Has(field) && len(head) >= 8 {
			value, head = order.Uint64(head), head[8:]
		}
		return value
	}
	word(unix.PERF_SAMPLE_IDENTIFIER)
	s.IP = process.Address(word(unix.PERF_SAMPLE_IP))
	if s.PID, s.Thread = -1, -1; l.Has(unix.PERF_SAMPLE_TID) {
		ids := word(unix.PERF_SAMPLE_TID)
		s.PID, s.Thread = int(int32(ids)), int(int32(ids>>32))
	}
	s.Time = word(unix.PERF_SAMPLE_TIME)
	word(unix.PERF_SAMPLE_ADDR)
	s.ID = word(unix.PERF_SAMPLE_ID)
	word(unix.PERF_SAMPLE_STREAM_ID)
	word(unix.PERF_SAMPLE_CPU)
	s.Period = word(unix.PERF_SAMPLE_PERIOD)
}

func (s *Sample) readRegisters(l *Layout, f *Fields) {
	if abi := f.U64(); abi != unix.PERF_SAMPLE_REGS_ABI_NONE {
		s.registers = f.Array(uint64(bits.OnesCount64(l.Registers)), 8)
		if abi == unix.PERF_SAMPLE_REGS_ABI_64 && !f.Short {
			s.registerSet = l.Registers
		}
	}
}

// skipValues passes over a struct read_format.
func (l *Layout) skipValues(f *Fields) {
	words := func(formats uint64) uint64 { return uint64(bits.OnesCount64(l.ReadFormat & formats)) }
	n := uint64(1)
	if l.ReadFormat&unix.PERF_FORMAT_GROUP != 0 {
		n = f.U64()
	}
	f.Array(words(unix.PERF_FORMAT_TOTAL_TIME_ENABLED|unix.PERF_FORMAT_TOTAL_TIME_RUNNING), 8)
	f.Array(n, 8+8*words(unix.PERF_FORMAT_ID|unix.PERF_FORMAT_LOST))
}

// partOf picks one part of a call chain, in which markers stand before each part.
func partOf(chain []byte, context int64) (stack []process.Address) {
	const lowestMarker = 1<<64 + unix.PERF_CONTEXT_MAX
	for inPart := false; len(chain) > 0; chain = chain[8:] {
		switch entry := order.Uint64(chain); {
		case entry >= lowestMarker && inPart:
			return stack
		case entry == uint64(context):
			inPart, stack = true, make([]process.Address, 0, len(chain)/8-1)
		case inPart:
			stack = append(stack, process.Address(entry))
		}
	}
	return stack
}

const branchSize = 24 // of a struct perf_branch_entry

func (l *Layout) readBranches(f *Fields) []Branch {
	const withCounters = 1 << 19 // PERF_SAMPLE_BRANCH_COUNTERS
	n := f.U64()
	if l.BranchType&unix.PERF_SAMPLE_BRANCH_HW_INDEX != 0 {
		f.U64()
	}
	entries := f.Array(n, branchSize)
	if l.BranchType&withCounters != 0 {
		f.Array(n, 8)
	}
	return ParseBranches(entries)
}

// ParseBranches reads an array of struct perf_branch_entry. It leaves out those that
// AMD's LbrExtV2 recorded on a path that was speculated and then abandoned.
func ParseBranches(entries []byte) []Branch {
	const (
		mispredicted, predicted   = 1 << 0, 1 << 1
		speculationBit, wrongPath = 24, 1 // PERF_BR_SPEC_WRONG_PATH
	)
	branches := make([]Branch, 0, len(entries)/branchSize)
	for ; len(entries) >= branchSize; entries = entries[branchSize:] {
		if flags := order.Uint64(entries[16:]); flags>>speculationBit&3 != wrongPath {
			branches = append(branches, Branch{
				From: process.Address(order.Uint64(entries)), To: process.Address(order.Uint64(entries[8:])),
				Predicted: flags&predicted != 0, Mispredicted: flags&mispredicted != 0,
			})
		}
	}
	return branches
}

// The registers of x86, as bits of [Layout.Registers]: enum perf_event_x86_regs.
const (
	BP = 1 << 6
	SP = 1 << 7
	IP = 1 << 8
	// General is all the general registers, and IP.
	General = 0xff01ff
)

// GeneralARM64 is x0 to x30, SP and PC: all of enum perf_event_arm_regs, which is in DWARF's order.
const GeneralARM64 = 1<<33 - 1

// HasRegisters reports whether a sample is of x86-64 user code, and has a set of registers.
func (s *Sample) HasRegisters(set uint64) bool {
	const x86Registers = 24 // other machines have more
	return s.registerSet&set == set && s.registerSet>>x86Registers == 0
}

// Register gives one of those that HasRegisters has vouched for.
func (s *Sample) Register(register uint64) process.Address {
	return process.Address(order.Uint64(s.registers[8*bits.OnesCount64(s.registerSet&(register-1)):]))
}

// InDWARFOrder appends the General registers or those of GeneralARM64, with PC last, if the sample has them.
func (s *Sample) InDWARFOrder(registers []uint64) []uint64 {
	switch {
	case s.registerSet == GeneralARM64:
		for word := range slices.Chunk(s.registers, 8) {
			registers = append(registers, order.Uint64(word))
		}
	case s.HasRegisters(General):
		for _, bit := range [...]int{0, 3, 2, 1, 4, 5, 6, 7, 16, 17, 18, 19, 20, 21, 22, 23, 8} {
			registers = append(registers, uint64(s.Register(1<<bit)))
		}
	}
	return registers
}

// Top copies the first words of the stack, up to n.
func (s *Sample) Top(n int) []process.Address {
	top := make([]process.Address, min(len(s.StackCopy)/8, n))
	for i := range top {
		top[i] = process.Address(order.Uint64(s.StackCopy[8*i:]))
	}
	return top
}

// StackWord gives the word at an address, if the copy of the stack holds it. The sample must have SP.
func (s *Sample) StackWord(address process.Address) (uint64, bool) {
	at := uint64(address - s.Register(SP))
	if len(s.StackCopy) < 8 || at > uint64(len(s.StackCopy)-8) {
		return 0, false
	}
	return order.Uint64(s.StackCopy[at:]), true
}

package sampler

import (
	"bytes"

	"golang.org/x/sys/unix"

	"github.com/branchd/branchd/bpf"
	"github.com/branchd/branchd/branch"
	"github.com/branchd/branchd/internal/object/unwind"
	"github.com/branchd/branchd/internal/perfrecord"
	"github.com/branchd/branchd/internal/process"
)

// A transport is the perf rings of one kind of event.
type transport struct {
	trigger Trigger
	rings   []*ring
	lost    uint64 // samples, as the present rings tell
}

func (t *transport) closeTransport() {
	for _, r := range t.rings {
		r.close()
	}
	*t = transport{}
}

// read moves the records that have come to the queue.
func (s *Sampler) read() {
	for _, t := range []*transport{&s.transport, &s.branches.transport} {
		for _, r := range t.rings {
			r.drain(func(kind uint32, misc uint16, body []byte) {
				if kind == unix.PERF_RECORD_SAMPLE {
					s.decodeSample(t, r, misc, body)
				} else {
					s.decodeChange(t, r, kind, misc, body)
				}
			})
		}
	}
	if s.branches.collector != nil {
		s.noteFailure(s.branches.collector.Drain(s.decodeBranches))
	}
	if s.inbox != nil {
		stacks, err := s.inbox.take()
		s.noteFailure(err)
		for _, stack := range stacks {
			s.decodeStack(stack)
		}
	}
}

func (s *Sampler) decodeChange(t *transport, r *ring, kind uint32, misc uint16, body []byte) {
	fields, time := r.layout.SplitID(body)
	c := perfrecord.ReadChange(kind, misc, fields)
	if s.inbox == nil && (kind == unix.PERF_RECORD_FORK || c.Name != "") {
		s.enqueue(time, func() { s.names.follow(c, kind == unix.PERF_RECORD_FORK) })
	}
	switch {
	case kind == unix.PERF_RECORD_LOST:
		if r.kind.samples {
			t.lost += c.Lost
		}
		if r.kind.changes {
			s.enqueue(time, s.handler.Gap)
		}
	case !s.wants(c.PID):
	case c.Mapping != nil:
		s.enqueue(time, func() { s.handler.Map(c.PID, c.Mapping.Mapping) })
	case c.Execed:
		s.enqueue(time, func() { s.handler.Exec(c.PID) })
	case kind == unix.PERF_RECORD_FORK:
		s.enqueue(time, func() {
			s.lineage.add(c.Parent, c.PID)
			s.handler.Fork(c.Parent, c.PID)
		})
	case kind == unix.PERF_RECORD_EXIT:
		s.enqueue(time, func() { s.handler.Exit(c.PID) })
	}
}

// wants keeps out children that were not asked for, which inherit events before
// Linux 5.13, and a stranger that took a thread's id just before the open.
func (s *Sampler) wants(pid int) bool { return s.Children || s.isRoot(pid) }

// admit counts a sample of a thread's own event, and reports whether it is to be kept.
func (s *Sampler) admit(pid int, at eventScope, round int) bool {
	s.taken.add(at.trigger)
	return s.wants(pid) && (s.threads == nil || s.threads.admit(at, round))
}

func (s *Sampler) decodeSample(t *transport, r *ring, misc uint16, body []byte) {
	var raw perfrecord.Sample
	raw.Read(&r.layout, &perfrecord.Fields{Rest: body})
	if !s.admit(raw.PID, eventScope{raw.Thread, r.cpu, t.trigger}, s.roundOf[raw.ID]) {
		return
	}
	sample := Sample{PID: raw.PID, Time: raw.Time, Trigger: t.trigger, Branches: raw.Branches}
	if t.trigger != ByTime {
		sample.Stack = []process.Address{raw.IP}
		s.enqueueSample(sample)
		return
	}
	sample.Stack, sample.Kernel, sample.InKernel = raw.Chain, raw.KernelChain, !perfrecord.InUser(misc)
	if values := raw.InDWARFOrder(make([]uint64, 0, unwind.Registers)); len(values) > 0 && len(raw.Chain) > 0 {
		const kernelsLimit = 127 // the default of kernel.perf_event_max_stack, for both parts together
		// On arm64 the kernel also stops where the chain goes to a lower address, as from one of Go's stacks to another.
		cut := len(raw.Chain)+len(raw.KernelChain) >= kernelsLimit || unwind.Host() == unwind.ARM64
		registers := unwind.Host().Arrange(values)
		sample.setLeaf(&registers, raw.Top(topBytes/8))
		sample.Stack, sample.End, sample.Rest = raw.Chain[:1:1], Unfinished, &Rest{
			Registers: registers, Copy: bytes.Clone(raw.StackCopy),
			Chain: raw.Chain[1:], ChainBP: registers[unwind.BP], ChainCut: cut,
		}
	}
	s.count(raw.PID)
	thread := raw.Thread
	s.enqueue(raw.Time, func() {
		if s.owns(&sample) {
			sample.ProcessName, sample.ThreadName = s.names.of(sample.PID, sample.PID), s.names.of(sample.PID, thread)
			s.handler.Sample(sample)
		}
	})
}

func (s *Sample) setLeaf(registers *[unwind.Registers]uint64, top []process.Address) {
	s.SP, s.BP, s.R9, s.Top = process.Address(registers[unwind.SP]), process.Address(registers[unwind.BP]), registers[unwind.R9], top
	s.Link = process.Address(registers[unwind.LR] & process.AddressMask())
}

func (s *Sampler) decodeBranches(r bpf.Record) {
	if trigger := s.branches.trigger; s.admit(r.PID, eventScope{r.Thread, anyCPU, trigger}, r.Tag) {
		s.enqueueSample(Sample{
			PID: r.PID, Time: r.Time, Trigger: trigger,
			Stack: []process.Address{process.Address(r.Address)}, Branches: perfrecord.ParseBranches(r.Entries),
		})
	}
}

func (s *Sampler) decodeStack(r *bpf.Stack) {
	s.taken.add(ByTime)
	s.count(r.PID)
	sample := Sample{
		PID: r.PID, Time: r.Time, ProcessName: r.ProcessName, ThreadName: r.ThreadName,
		InKernel: r.InKernel, Kernel: addresses(r.Kernel), Stack: addresses(r.User), End: WalkEnd(r.End), Locals: r.Locals,
		Space: &Space{r.Space, r.PID, s.inbox.unwinder},
	}
	leaf := unwind.Host().Arrange(r.Leaf[:])
	sample.setLeaf(&leaf, addresses(r.Top))
	for _, label := range r.Labels {
		sample.Labels = append(sample.Labels, branch.Label{Key: label[0], Value: label[1]})
	}
	if r.End == bpf.HandedOver || r.Goroutine[0] != 0 {
		rest := &Rest{
			Copy: r.Copy, Chain: addresses(r.Chain), ChainBP: r.ChainBP, ChainCut: len(r.Chain) == MaxDepth,
			Goroutine: [2]process.Address(addresses(r.Goroutine[:])), LooseSP: r.LooseSP,
		}
		if len(r.User) == 1 {
			rest.Registers = leaf
		}
		rest.Registers[unwind.SP], rest.Registers[unwind.BP], rest.Registers[unwind.Host().Third] = r.SP, r.BP, r.Third
		sample.Rest = rest
	}
	s.enqueueSample(sample)
}

func addresses(words []uint64) []process.Address {
	result := make([]process.Address, len(words))
	for i, word := range words {
		result[i] = process.Address(word)
	}
	return result
}

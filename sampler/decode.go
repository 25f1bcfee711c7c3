package sampler

import (
	"golang.org/x/sys/unix"

	"github.com/branchd/branchd/bpf"
	"github.com/branchd/branchd/internal/perfrecord"
	"github.com/branchd/branchd/internal/process"
)

// A transport carries the records of one kind of event to branchd.
type transport struct {
	trigger Trigger
	// collector carries the samples if eBPF is in use, and rings all the rest.
	collector *bpf.Collector
	rings     []*ring
	lost      uint64 // samples, as the present rings tell
}

func (t *transport) closeTransport() {
	for _, r := range t.rings {
		r.close()
	}
	if t.collector != nil {
		t.collector.Close()
	}
	*t = transport{}
}

// read moves the records that have come to the queue.
func (s *Sampler) read() {
	for _, t := range []*transport{&s.transport, &s.branches.transport} {
		for _, r := range t.rings {
			r.drain(func(kind uint32, misc uint16, body []byte) {
				if kind == unix.PERF_RECORD_SAMPLE {
					s.decodeSample(t, r, body)
				} else {
					s.decodeChange(t, r, kind, misc, body)
				}
			})
		}
		if t.collector != nil {
			s.noteFailure(t.collector.Drain(func(r bpf.Record) { s.decodeBPF(t, r) }))
		}
	}
}

func (s *Sampler) decodeChange(t *transport, r *ring, kind uint32, misc uint16, body []byte) {
	fields, time := r.layout.SplitID(body)
	switch c := perfrecord.ReadChange(kind, misc, fields); {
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
		s.enqueue(time, func() { s.handler.Fork(c.Parent, c.PID) })
	case kind == unix.PERF_RECORD_EXIT:
		s.enqueue(time, func() { s.handler.Exit(c.PID) })
	}
}

// wants keeps out the children of an attached process, which inherit its events
// before Linux 5.13, and a stranger that took a thread's id just before the open.
func (s *Sampler) wants(pid int) bool {
	return s.threads == nil || pid == s.target.PID()
}

func (s *Sampler) decodeSample(t *transport, r *ring, body []byte) {
	s.taken.add(t.trigger)
	var raw perfrecord.Sample
	raw.Read(&r.layout, &perfrecord.Fields{Rest: body})
	if !s.wants(raw.PID) || s.threads != nil && !s.threads.admit(eventScope{raw.Thread, r.cpu, t.trigger}, s.threads.roundOf[raw.ID]) {
		return
	}
	sample := Sample{PID: raw.PID, Time: raw.Time, Trigger: t.trigger, Stack: raw.Chain, Branches: raw.Branches}
	if t.trigger != ByTime {
		sample.Stack = []process.Address{raw.IP}
	} else if raw.HasRegisters(sampledRegisters) {
		sample.BP, sample.SP, sample.R9 = raw.Register(perfrecord.BP), raw.Register(perfrecord.SP), uint64(raw.Register(perfrecord.R9))
		sample.Top, sample.Locals = raw.Top(topBytes/8), localsIn(&raw)
	}
	s.enqueueSample(sample)
}

// localsIn follows the frame pointers as far as a copy of the stack reaches.
func localsIn(raw *perfrecord.Sample) (locals [][2]uint64) {
	for frame := raw.Register(perfrecord.BP); len(locals) < len(raw.Chain); {
		outer, copied := raw.StackWord(frame)
		if !copied {
			break
		}
		var words [2]uint64
		if words[0], copied = raw.StackWord(frame - 40); copied { // else the frame is too small to have them
			words[1], _ = raw.StackWord(frame - 32)
		}
		locals, frame = append(locals, words), process.Address(outer)
	}
	return locals
}

func (s *Sampler) decodeBPF(t *transport, r bpf.Record) {
	s.taken.add(t.trigger)
	if s.threads.admit(eventScope{r.Thread, anyCPU, t.trigger}, r.Tag) {
		s.enqueueSample(Sample{
			PID: s.target.PID(), Time: r.Time, Trigger: t.trigger, Stack: addresses(r.Stack),
			SP: process.Address(r.SP), BP: process.Address(r.BP), Top: addresses(r.Top),
			Locals: r.Locals, R9: r.R9, Branches: perfrecord.ParseBranches(r.BranchEntries),
		})
	}
}

func addresses(words []uint64) []process.Address {
	result := make([]process.Address, len(words))
	for i, word := range words {
		result[i] = process.Address(word)
	}
	return result
}

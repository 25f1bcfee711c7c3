package perfdata

import (
	"golang.org/x/sys/unix"

	"github.com/branchd/branchd/internal/perfrecord"
	"github.com/branchd/branchd/internal/process"
)

// decodeSample reads a sample, and takes its stack from whichever part has one.
func (e *Event) decodeSample(misc uint16, f *fields) *Sample {
	var raw perfrecord.Sample
	raw.Read(&e.layout, f)
	s := &Sample{Event: e, Thread: raw.Thread, Period: e.Period}
	s.PID, s.Time, s.Stack, s.InKernel = raw.PID, raw.Time, raw.Chain, !perfrecord.InUser(misc)
	if e.layout.Has(unix.PERF_SAMPLE_PERIOD) {
		s.Period = raw.Period
	}
	if len(s.Stack) == 0 && !s.InKernel && e.layout.Has(unix.PERF_SAMPLE_IP) {
		s.Stack = []process.Address{raw.IP}
	}
	if e.Branches != OpenCalls {
		s.Branches = raw.Branches
	} else if len(s.Stack) > 0 && len(raw.Branches) > 0 {
		s.Stack = s.Stack[:1]
		for _, call := range raw.Branches {
			s.Stack = append(s.Stack, call.From+1) // like a return address, it is past the call's first byte
		}
	}
	if raw.HasRegisters(perfrecord.BP | perfrecord.SP | perfrecord.IP) {
		s.addUserState(&raw)
	}
	return s
}

// addUserState follows the frame pointers through a copy of the stack, as the kernel
// would have under `-g`.
func (s *Sample) addUserState(raw *perfrecord.Sample) {
	if len(s.Stack) == 0 {
		s.Stack = []process.Address{raw.Register(perfrecord.IP)}
	}
	if !s.Event.CopiesStack {
		return
	}
	const topWords = 32
	s.BP, s.SP, s.Top = raw.Register(perfrecord.BP), raw.Register(perfrecord.SP), raw.Top(topWords)
	if len(s.Stack) > 1 {
		return
	}
	for frame := s.BP; frame >= s.SP; {
		outer, _ := raw.StackWord(frame)
		caller, copied := raw.StackWord(frame + 8)
		if copied {
			s.Stack = append(s.Stack, process.Address(caller))
		}
		if !copied || process.Address(outer) <= frame {
			return
		}
		frame = process.Address(outer)
	}
}

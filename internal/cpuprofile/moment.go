package cpuprofile

import (
	"golang.org/x/sys/unix"

	"github.com/branchd/branchd/internal/jit"
	"github.com/branchd/branchd/sampler"
)

// A moment is a sample as generated code needs it.
type moment struct {
	sampler.Sample
	time jit.Time
	// bytecodeOffset is the register in which V8's interpreter keeps its place, or 0.
	bytecodeOffset uint64
}

// momentOf dates a sample by its delivery, which is up to 100 ms late.
func (t *tracker) momentOf(sample sampler.Sample) moment {
	if halted := t.halted.Load(); halted != 0 {
		return moment{Sample: sample, time: jit.Time(halted)}
	}
	return moment{Sample: sample, time: jit.Time(monotonic())}
}

// interpreterFrame knows no frame, as a sample has only their return addresses.
func (moment) interpreterFrame(int) jit.InterpreterFrame { return jit.InterpreterFrame{} }

func monotonic() int64 {
	var now unix.Timespec
	_ = unix.ClockGettime(unix.CLOCK_MONOTONIC, &now) // every Linux has this clock
	return now.Nano()
}

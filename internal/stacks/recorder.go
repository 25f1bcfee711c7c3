// Package stacks records where a process spends its CPU time: it joins the
// sampler's addresses to the files that were mapped at that moment, and those to
// symbols; or to the code that a JIT had there. It passes branch records on to package
// jumps. Of counters it knows only that the Go engine can tell which decisions jumps belong to.
package stacks

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"sync"

	"github.com/branchd/branchd/branch"
	"github.com/branchd/branchd/internal/process"
	"github.com/branchd/branchd/sampler"
)

// Options configure a recording.
type Options struct {
	// Frequency is the samples for each second of a thread's CPU time; 0 means 99.
	Frequency int
	// NoHardware opens no hardware event: cpu-clock drives sampling, and no branches are sampled.
	NoHardware bool
	// Started, if set, is told of each program that Launch sees start, one at a time and before
	// Finish returns. The file is nil if it could not be opened, and is lent only for the call.
	Started func(pid int, path string, program *os.File)
	// Generates, if set, is told in the same way when such a program first maps memory for generated code.
	Generates func(pid int)
}

func (o Options) frequency() int {
	if o.Frequency == 0 {
		return 99
	}
	return o.Frequency
}

func (o Options) events() []sampler.Option {
	if o.NoHardware {
		return []sampler.Option{sampler.NoHardware}
	}
	return nil
}

// A Recorder is a recording in progress. It is safe for concurrent use.
type Recorder struct {
	sampler *sampler.Sampler // nil if nothing can be sampled
	tracker *tracker
	finish  sync.Once
	result  branch.Samples
}

// Attach samples every present and future thread of p and no other process, and
// never pauses it. p must stay open until Finish. If nothing can be sampled, the
// error names the cause and the remedy.
func Attach(p *process.Process, o Options) (*Recorder, error) {
	t := newTracker(p)
	// Read before any event is open too: the process may not outlive that.
	if err := t.reread(t.space(p.PID())); err != nil {
		t.close()
		if errors.Is(err, os.ErrPermission) {
			return nil, fmt.Errorf("not permitted to read the mappings of process %d: run as its user, with sudo, or with CAP_PERFMON and CAP_SYS_PTRACE", p.PID())
		}
		return nil, err
	}
	s, err := sampler.Attach(p, o.frequency(), t, o.events()...)
	if err != nil {
		t.close()
		return nil, err
	}
	return &Recorder{sampler: s, tracker: t}, nil
}

// Launch starts cmd and samples it and its descendants from their first instruction,
// but for the Go toolchain and the JavaScript rewriter. The caller calls cmd.Wait.
// The error is only that of cmd.Start: if sampling is impossible the command runs,
// and the result has a note.
func Launch(cmd *exec.Cmd, o Options) (*Recorder, error) {
	r := &Recorder{tracker: newTracker(nil)}
	r.tracker.started, r.tracker.generates = o.Started, o.Generates
	var startErr, err error
	r.sampler, err = sampler.Launch(func() { startErr = cmd.Start() }, o.frequency(), r.tracker, o.events()...)
	if err != nil {
		r.result.Notes = branch.Notes{branch.NoSamples.Notef("no CPU samples: %v", err)}
	}
	if startErr != nil {
		r.Finish()
		return nil, startErr
	}
	return r, nil
}

// Count is the number of samples so far. It lags by about 100 ms.
func (r *Recorder) Count() uint64 { return r.tracker.stacks.count.Load() }

// Halt stops the taking of samples. It is quick, and may be called again.
func (r *Recorder) Halt() {
	if r.sampler != nil {
		r.sampler.Halt()
	}
}

// Finish halts, symbolizes, and releases everything. Later calls give the same result.
func (r *Recorder) Finish() branch.Samples {
	r.finish.Do(func() {
		defer r.tracker.close()
		if r.sampler == nil {
			return
		}
		r.result = r.sampler.Finish()
		r.tracker.export(&r.result)
	})
	return r.result
}

// A Check says whether one thing that sampling can use is there, and if not, why
// not and what to do.
type Check = sampler.Check

// Probe checks the PMU, eBPF, perf events and branch records, on branchd's own process only.
func Probe() []Check { return sampler.Probe() }

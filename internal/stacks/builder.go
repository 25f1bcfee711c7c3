package stacks

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"runtime"

	"github.com/branchd/branchd/branch"
	"github.com/branchd/branchd/internal/object/symbol"
	"github.com/branchd/branchd/internal/object/symfs"
	"github.com/branchd/branchd/internal/process"
	"github.com/branchd/branchd/sampler"
)

// Options configure a Builder.
type Options struct {
	// Frequency is the samples for each second of a thread's CPU time; 0 means 99.
	Frequency int
	// NoHardware opens no hardware event, so no branches are sampled.
	NoHardware bool
	// Children has Attach sample descendants too, present and future.
	Children bool
	// Labels reads Go's pprof labels, which needs eBPF and Go 1.24.
	Labels bool
	// Continuous lets Attach go on sampling after a Cut. Otherwise the first Cut is the last.
	Continuous bool
	// Group is the sampler's: continuous builders of one group divide a tree of processes among them.
	Group string
	// Admit is set where Attach works for a user with fewer rights than branchd. It says which descendants
	// that user may profile. Their files are read as the first root's are, and the kernel's frames get no names.
	Admit func(*process.Process) bool
	// Library, if set, shares the tables of files with other builders.
	Library *symbol.Library
	// Symfs, if set, has unstripped copies and debug files.
	Symfs *symfs.Folder
	Hooks Hooks

	// Observe, if set, is shown each sample about 100 ms after it was taken, and must be
	// quick. It may change the sample, or have it left out.
	Observe func(*Sample) (keep bool)
	// Probes, if set, adds jumps to the first window of Attach, which ends it even on failure.
	Probes Prober

	// Launched, if set, is called by Launch on the thread that has just started the command.
	Launched func(pid int)
	// Started, if set, is told of each program that Launch sees start, one at a time and before
	// the last window is symbolized. The file is nil if it could not be opened, and is lent only for the call.
	Started func(pid int, path string, program *os.File)
	// Generates, if set, is told in the same way when such a program first maps memory for generated code.
	Generates func(pid int)
}

func (o Options) sampling() sampler.Options {
	return sampler.Options{
		Frequency: cmp.Or(o.Frequency, 99), NoHardware: o.NoHardware, Children: o.Children, Labels: o.Labels, Continuous: o.Continuous,
		Group: o.Group, Admit: o.Admit,
	}
}

// A Builder samples processes, and gives their stacks window by window. Its events, its
// open files and the names found so far last from one window to the next. It is for one
// goroutine, but for Count.
type Builder struct {
	tracker    *tracker
	sampler    *sampler.Sampler // nil if a launched command cannot be sampled
	whyNot     error
	continuous bool
}

// Attach samples every present and future thread of some processes, and never pauses them.
// They must stay open until Close. If nothing can be sampled, the error names the cause and the remedy.
func Attach(roots []*process.Process, o Options) (*Builder, error) {
	t := newTracker(o)
	b := &Builder{tracker: t, continuous: o.Continuous}
	if o.Admit != nil {
		t.caller, t.files.standIn = &caller{admit: o.Admit, reader: roots[0].Reader()}, roots[0]
		t.files.servers = nil // a program can claim any build id, and the caller may have no right to that file
	}
	err := t.addRoots(roots)
	if err == nil {
		b.sampler, err = sampler.Attach(roots, o.sampling(), t)
	}
	if err != nil {
		t.close()
		return nil, err
	}
	return b, nil
}

// addRoots reads their mappings before any event is open, as they may not outlive that.
func (t *tracker) addRoots(roots []*process.Process) error {
	gone := 0
	for _, p := range roots {
		t.roots[p.PID()] = &root{Process: p}
		switch err := t.reread(t.space(p.PID())); {
		case errors.Is(err, os.ErrPermission):
			return branch.WithRemedy(fmt.Errorf("not permitted to read the mappings of process %d", p.PID()),
				"run as its user, with sudo, or with CAP_PERFMON and CAP_SYS_PTRACE")
		case errors.Is(err, process.ErrExited) && gone < len(roots)-1:
			gone++
		case err != nil:
			return err
		}
	}
	return nil
}

// Add has a builder from Attach take in one more process, which must stay open until Close.
func (b *Builder) Add(p *process.Process) { b.sampler.Add(p) }

// Remains reports whether any process that a builder from Attach follows is still there.
func (b *Builder) Remains() bool { return b.sampler.Remains() }

// Launch starts cmd and samples it and its descendants from their first instruction,
// but for those that the hooks leave out. The caller calls cmd.Wait. The error is only
// that of cmd.Start: if sampling is impossible the command runs, and the window has a note.
func Launch(cmd *exec.Cmd, o Options) (*Builder, error) {
	b := &Builder{tracker: newTracker(o)}
	var err error
	b.sampler, b.whyNot = sampler.Launch(func() {
		runtime.LockOSThread() // also where nothing can be sampled, as only this thread may trace the child
		defer runtime.UnlockOSThread()
		if err = cmd.Start(); err == nil && o.Launched != nil {
			o.Launched(cmd.Process.Pid)
		}
	}, o.sampling(), b.tracker)
	if err != nil {
		b.Close()
		return nil, err
	}
	return b, nil
}

// Count is the number of samples in all windows so far. It lags by about 100 ms.
func (b *Builder) Count() uint64 { return b.tracker.count.Load() }

// Execed is closed once an attached process has become another program.
func (b *Builder) Execed() <-chan struct{} { return b.tracker.execed }

// Exhausted reports whether JavaScript names had run out by the last window's end.
// Switching the counters off and on, and a new Builder, bring them back.
func (b *Builder) Exhausted() bool { return b.tracker.exhausted }

// Halt stops probes and sampling, so that the next Cut is the last. It is quick, and may be called again.
func (b *Builder) Halt() {
	if probes := b.tracker.prober; probes != nil {
		probes.Halt()
	}
	if b.sampler != nil {
		b.sampler.Halt()
	}
}

// Cut ends a window and begins the next. It is quick: the slow work is left to the function
// that it returns, which must be called once, before the next Cut and before Close.
func (b *Builder) Cut() (symbolize func() branch.Samples) {
	if b.continuous {
		result := b.sampler.Cut()
		return func() branch.Samples {
			defer b.sampler.Resume()
			return b.tracker.cut(result)
		}
	}
	// Even the queued samples wait: they can take long, and the caller may have counters to switch off.
	b.Halt()
	return func() branch.Samples {
		if b.sampler == nil {
			return branch.Samples{Notes: branch.Notes{branch.NoSamples.Notef("no CPU samples: %v", b.whyNot)}}
		}
		return b.tracker.cut(b.sampler.Cut())
	}
}

// Close releases everything, and may be called again. What came after the last Cut is dropped.
func (b *Builder) Close() {
	if b.Halt(); b.sampler != nil {
		b.sampler.Close()
	}
	b.tracker.close()
}

// Finish cuts the last window, and closes.
func (b *Builder) Finish() branch.Samples {
	defer b.Close()
	b.Halt()
	return b.Cut()()
}

// A Meter adds up the CPU time that the samples of many builders take from their targets.
type Meter = sampler.Meter

// Charge tells a meter of the samples since the last call.
func (b *Builder) Charge(m *Meter) {
	if b.sampler != nil {
		b.sampler.Charge(m)
	}
}

// A Check says whether one thing that sampling can use is there, and if not, why
// not and what to do.
type Check = sampler.Check

// Probe checks what sampling can use, and what samples then hold, on branchd's own process only.
func Probe() []Check {
	checks := sampler.Probe()
	for i, c := range checks {
		if c.Name != sampler.KernelCheck || !c.OK {
			continue
		}
		if _, err := symbol.RunningKernel(); err != nil {
			note := branch.NamesMissing.Notef("its frames are one %s, as %v", branch.KernelFrame, err)
			checks[i] = Check{Name: c.Name, Detail: note.Cause, Remedy: note.Remedy}
		}
	}
	return checks
}

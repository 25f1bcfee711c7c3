// Package uprobe finds the bias of a process's hot conditional jumps where hardware
// records none. CPU samples show which functions are hot. Short windows of uprobes then
// show which way their jumps go, within a share of the process's CPU time.
//
// It knows nothing of counters, or of any language.
package uprobe

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"runtime"
	"slices"
	"sync"
	"time"

	"github.com/branchd/branchd/bpf"
	"github.com/branchd/branchd/branch"
	"github.com/branchd/branchd/internal/process"
	"github.com/branchd/branchd/internal/stacks"
	"github.com/branchd/branchd/sampler"
)

const (
	// probers is how many windows can be closing at once, as that takes the kernel up to
	// a tenth of a second. They are open one after another.
	probers = 4
	// Between windows, the target runs freely for at least minRest.
	minRest, maxRest = 10 * time.Millisecond, 200 * time.Millisecond
	// firstSamples is how many are waited for: enough to see whether hardware gives records.
	firstSamples = 16
	// maxPending bounds the samples that wait to be looked at.
	maxPending = 1 << 12
	// maxRecent windows cover the time for which a sample can be under way.
	maxRecent = 64
	// maxFailures in a row make a file unfit.
	maxFailures = 3
)

// A Session is probing in progress. It is a stacks.Prober.
type Session struct {
	process *process.Process
	halt    func()
	halted  chan struct{}
	done    chan struct{}

	mu       sync.Mutex // guards these three, which See uses
	pending  []leaf
	recent   []*probeWindow
	recorded bool

	// The rest belongs to run, until done is closed.
	planner
	budget    *probeBudget
	nextRank  time.Time
	idle      []*bpf.Prober
	closed    chan *probeWindow
	cpuFinder cpuFinder
	failures  map[*file]int
	// changed holds the functions that were not the file's when they were last checked.
	changed map[*function]bool
	err     error // why probing ended early

	windows       int
	longest       time.Duration
	unprioritized bool
}

// A leaf is where one sample fell.
type leaf struct {
	mapping *stacks.Mapping // may be nil
	address process.Address
}

// Start begins to probe p, for at most a share of its CPU time; 0.01 is 1%. Nothing is
// probed until See has had samples. The error names the cause and the remedy.
func Start(p *process.Process, share float64) (*Session, error) {
	cpu, err := p.CPUTime()
	if err != nil {
		return nil, fmt.Errorf("the CPU time of process %d cannot be read: %w", p.PID(), err)
	}
	s := &Session{
		process: p, halted: make(chan struct{}), done: make(chan struct{}),
		planner: planner{catalog: newCatalog()}, budget: newBudget(share, cpu, time.Now()),
		closed: make(chan *probeWindow, probers), cpuFinder: cpuFinder{process: p}, failures: map[*file]int{}, changed: map[*function]bool{},
	}
	s.halt = sync.OnceFunc(func() { close(s.halted) })
	for range probers {
		prober, err := bpf.LoadProber()
		if err != nil {
			s.release()
			return nil, explain(err)
		}
		s.idle = append(s.idle, prober)
	}
	go s.run()
	return s, nil
}

func explain(err error) error {
	switch {
	case runtime.GOARCH != "amd64":
		return fmt.Errorf("they exist only on amd64, not %s", runtime.GOARCH)
	case errors.Is(err, os.ErrPermission):
		return branch.WithRemedy(errors.New("eBPF is not permitted"), "run with sudo, or grant CAP_BPF, CAP_PERFMON and CAP_SYS_PTRACE")
	case errors.Is(err, errors.ErrUnsupported):
		return branch.WithRemedy(errors.New("the kernel cannot put eBPF on one process's uprobes"), "use Linux 6.10 or later, built with CONFIG_UPROBE_EVENTS")
	}
	return branch.WithRemedy(fmt.Errorf("eBPF is failing (%w)", err), "check the limits on memory and open files")
}

// See takes in a sample, and reports whether it belongs in the CPU profile. One of the
// time that a hit took does not.
func (s *Session) See(sample *stacks.Sample) (keep bool) {
	if sample.PID != s.process.PID() {
		return true
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.recorded = s.recorded || len(sample.Branches) > 0
	switch {
	case sample.Trigger != sampler.ByTime || len(sample.Stack) == 0:
	case slices.ContainsFunc(s.recent, func(w *probeWindow) bool { return w.caused(sample.Time, sample.Stack[0]) }):
		return false
	case len(s.pending) < maxPending:
		s.pending = append(s.pending, leaf{sample.Leaf, sample.Stack[0]})
	}
	return true
}

// Halt lets no more windows open. It does not wait, and may be called again.
func (s *Session) Halt() { s.halt() }

func (s *Session) run() {
	defer close(s.done)
	for s.rest() && s.learn() && s.err == nil {
		cpu, err := s.process.CPUTime()
		if err != nil {
			break // it has exited
		}
		s.budget.earn(cpu, time.Now())
		if s.budget.credit > 0 && len(s.idle) > 0 && s.catalog.samples >= firstSamples {
			s.open()
		}
	}
	for len(s.idle) < probers {
		s.settle(<-s.closed)
	}
}

// rest waits until the next window may be due, and reports whether to go on. The time is
// random, so that windows cannot keep step with a cycle of the program.
func (s *Session) rest() bool {
	select {
	case <-s.halted:
		return false
	case <-s.process.Exited():
		return false
	case <-time.After(minRest + time.Duration(rand.Float64()*float64(min(s.budget.wait()+minRest, maxRest)))):
	}
	for len(s.closed) > 0 {
		s.settle(<-s.closed)
	}
	return true
}

// learn takes in the samples so far, and reports whether probes are needed.
func (s *Session) learn() bool {
	s.mu.Lock()
	leaves, recorded := s.pending, s.recorded
	s.pending = nil
	s.mu.Unlock()
	if recorded {
		return false
	}
	for _, leaf := range leaves {
		s.catalog.add(leaf.mapping, leaf.address)
	}
	if start := time.Now(); start.After(s.nextRank) {
		s.rank()
		s.nextRank = start.Add(min(max(100*time.Millisecond, 200*time.Since(start)), 2*time.Second))
	}
	return true
}

// open starts a window on the sites that need it most.
func (s *Session) open() {
	cpu, idle := s.cpuFinder.find()
	if idle {
		return
	}
	sites := s.fit(s.choose(s.budget.sites()))
	select {
	case <-s.halted:
		return
	default:
	}
	// The kernel takes a pid, which passes to another process only after this one's end.
	if len(sites) == 0 || s.err != nil || !s.process.Alive() {
		return
	}
	w := newWindow(s.process.PID(), sites)
	w.CPU = cpu
	w.prober, s.idle = s.idle[0], s.idle[1:]
	s.budget.reserve(w)
	s.mu.Lock()
	s.recent = append(s.recent[max(0, len(s.recent)-maxRecent+1):], w)
	s.mu.Unlock()
	go func() {
		w.err = w.prober.Open(&w.ArmedWindow)
		s.closed <- w
	}()
}

// fit leaves out the sites whose code in the process is not the file's.
func (s *Session) fit(sites []*site) []*site {
	checked := map[*function]bool{}
	return slices.DeleteFunc(sites, func(site *site) bool {
		site.tries++
		fn := site.function
		if !checked[fn] {
			intact, err := fn.intact(s.process.PID())
			if checked[fn], s.changed[fn] = true, !intact; err != nil {
				s.err = err
			}
		}
		return s.changed[fn]
	})
}

func (s *Session) settle(w *probeWindow) {
	s.idle = append(s.idle, w.prober)
	s.budget.settle(w)
	if f := w.sites[0].function.file; w.err == nil {
		s.failures[f] = 0
		w.count(s.budget.hit)
		s.windows++
		s.longest = max(s.longest, w.length())
		s.unprioritized = s.unprioritized || !w.Prioritized
	} else if s.failures[f]++; s.failures[f] >= maxFailures && s.process.Alive() {
		f.err = fmt.Errorf("the kernel puts no probe in it: %w", w.err)
		s.catalog.unfit[fmt.Sprintf("%q (%v)", f.path, f.err)] += f.samples
		f.samples = 0
	}
	w.Hits = nil
}

func (s *Session) release() {
	for _, prober := range s.idle {
		prober.Close()
	}
	s.idle = nil
}

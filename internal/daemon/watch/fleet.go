// Package watch profiles many processes at once, each in back-to-back windows. A process
// has one session, with one recorder, however many windows want it; and
// another while a user other than root asks for it, which reads only what that user may.
// The package knows no HTTP, not how to record, and not where profiles go.
package watch

import (
	"context"
	"errors"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/branchd/branchd/internal/daemon/config"
	"github.com/branchd/branchd/internal/daemon/discover"
	"github.com/branchd/branchd/internal/daemon/metrics"
	"github.com/branchd/branchd/internal/export"
	"github.com/branchd/branchd/internal/record"
)

// Errors that callers tell apart.
var (
	ErrStopping   = errors.New("the daemon is stopping")
	ErrOverBudget = errors.New("the daemon is over its CPU budget: try again later, or raise --max-cpu")
)

// A Fleet is all the processes that the daemon has hold of. It is safe for concurrent use.
type Fleet struct {
	journal *Journal
	metrics *metrics.Metrics
	log     *slog.Logger
	deliver func(export.Profile)
	options record.Options // of every recorder
	// workers bounds the windows that are worked on at once, and so the memory.
	workers chan struct{}
	running sync.WaitGroup
	stop    chan struct{}

	mu       sync.Mutex // guards the rest, and the shared part of each session
	config   *config.Config
	budget   cpuBudget
	sessions map[sessionKey]*session
	remains  []*remains
	holds    map[discover.ID]*hold
	begun    int // sessions so far
	waiting  int
	stopping bool
}

// A sessionKey keeps names that were read with one user's rights from any other.
type sessionKey struct {
	discover.ID
	// user is empty for the daemon's own rights.
	user string
}

func keyFor(id discover.ID, caller discover.Caller) sessionKey {
	if caller.Reader() == nil {
		return sessionKey{ID: id}
	}
	return sessionKey{id, caller.Key()}
}

// NewFleet returns a fleet of no processes. deliver is given each window of a selected
// process, from any goroutine, and must not block.
func NewFleet(c *config.Config, o record.Options, journal *Journal, m *metrics.Metrics, log *slog.Logger, deliver func(export.Profile)) *Fleet {
	f := &Fleet{
		options: o, journal: journal, metrics: m, log: log, deliver: deliver, workers: make(chan struct{}, 2), stop: make(chan struct{}),
		sessions: map[sessionKey]*session{}, holds: map[discover.ID]*hold{},
	}
	f.options.Pool = &record.Pool{Queue: f.work}
	f.Configure(c)
	f.running.Go(f.govern)
	return f
}

// Configure changes the settings, of running sessions too.
func (f *Fleet) Configure(c *config.Config) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.config == nil || f.config.MaxCPU != c.MaxCPU {
		f.budget = cpuBudget{since: time.Now(), before: f.spent()}
	}
	f.config = c
	f.metrics.Budget.Set(c.MaxCPU)
	f.wakeAll()
}

func (f *Fleet) wakeAll() {
	f.metrics.Slowdown.Set(float64(int(1) << f.budget.level))
	for _, s := range f.sessions {
		s.wake()
	}
}

// Select makes these the selected processes. It returns the pids of those that have gone.
func (f *Fleet) Select(selected []*discover.Selected) (gone []int) {
	f.mu.Lock()
	defer f.mu.Unlock()
	wanted := make(map[discover.ID]*discover.Selected, len(selected))
	for _, s := range selected {
		wanted[s.ID] = s
	}
	count := 0
	for _, s := range f.sessions {
		if s.selected == nil {
			s.wake() // it may keep feeds for a process that is about to be dropped
			continue
		}
		if now := wanted[s.id]; now != nil && now.Executable == s.executable && count < f.config.MaxTargets {
			s.choose(now)
			count++
		} else {
			s.choose(nil)
		}
		delete(wanted, s.id)
	}
	waiting := 0
	for _, chosen := range selected {
		if wanted[chosen.ID] == nil || f.stopping {
			continue
		}
		if count >= f.config.MaxTargets || f.budget.exhausted {
			waiting++
		} else if s, err := f.session(chosen.ID, discover.Administrator); err != nil || s.executable != chosen.Executable {
			// It has ended, or run another program, since the scan. A session that nothing wants ends by itself.
			gone = append(gone, chosen.PID)
		} else {
			s.choose(chosen)
			count++
		}
	}
	if waiting > 0 && f.waiting == 0 {
		f.log.Warn("some selected processes are left out: narrow the selectors, or raise --max-targets or --max-cpu", "count", waiting)
	}
	f.waiting = waiting
	f.metrics.TargetsWaiting.Set(float64(waiting))
	return gone
}

// session finds or starts a process's session. The caller has the lock, and gives it work before letting go.
func (f *Fleet) session(id discover.ID, caller discover.Caller) (*session, error) {
	key := keyFor(id, caller)
	if s := f.sessions[key]; s != nil {
		return s, nil
	}
	p, err := id.Open()
	if err != nil {
		return nil, err
	}
	p.ReadFor(caller.Reader())
	f.begun++
	s := &session{fleet: f, id: id, key: key, caller: caller, process: p, executable: discover.Executable(p), number: f.begun, woken: make(chan struct{}, 1)}
	f.sessions[key] = s
	f.metrics.Targets.Set(float64(len(f.sessions)))
	f.running.Go(s.run)
	return s, nil
}

// Record takes one window of a process. It ends early if the process or the daemon does.
func (f *Fleet) Record(ctx context.Context, id discover.ID, caller discover.Caller, length time.Duration) (export.Profile, error) {
	return f.await(id, newRequest(ctx, caller, length))
}

func (f *Fleet) await(id discover.ID, w *gathering) (export.Profile, error) {
	r := w.request // a feed's window passes to another
	s, err := f.join(id, w)
	if err != nil {
		return export.Profile{}, err
	}
	defer context.AfterFunc(r.ctx, s.wake)()
	// Even for a caller that has left, so that requests stay within their bound.
	a := <-r.done
	return a.profile, a.err
}

func (f *Fleet) join(id discover.ID, w *gathering) (*session, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	switch {
	case f.stopping:
		return nil, ErrStopping
	case f.budget.exhausted && f.sessions[sessionKey{ID: id}] == nil:
		return nil, ErrOverBudget
	}
	s, err := f.session(id, w.request.caller)
	if err == nil {
		s.joining = append(s.joining, w)
		s.wake()
	}
	return s, err
}

// A Target is a selected process, and how it fares.
type Target struct {
	discover.Selected
	Sampling, Counting bool
	// Problems say what is missing, and how to get it.
	Problems []string
}

// Targets lists the selected processes that the caller reaches, by pid.
func (f *Fleet) Targets(caller discover.Caller) []Target {
	f.mu.Lock()
	var all []Target
	for _, s := range slices.SortedFunc(maps.Values(f.sessions), func(a, b *session) int { return a.id.PID - b.id.PID }) {
		if s.selected != nil {
			target := s.shown
			target.Selected = *s.selected
			all = append(all, target)
		}
	}
	f.mu.Unlock()
	return slices.DeleteFunc(all, func(t Target) bool {
		p, err := t.Open()
		if err != nil {
			return true
		}
		defer p.Close()
		return !caller.Reaches(p)
	})
}

// Stop ends every window, restores every process, and returns once all is delivered.
func (f *Fleet) Stop() {
	f.mu.Lock()
	if !f.stopping {
		f.stopping = true
		close(f.stop)
	}
	f.mu.Unlock()
	f.running.Wait()
}

// work runs slow work, when it is its turn.
func (f *Fleet) work(do func()) {
	f.workers <- struct{}{}
	defer func() { <-f.workers }()
	do()
}

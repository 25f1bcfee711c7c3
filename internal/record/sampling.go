package record

import (
	"errors"
	"sync"
	"time"

	"github.com/branchd/branchd/branch"
	"github.com/branchd/branchd/engine"
	"github.com/branchd/branchd/internal/object/symbol"
	"github.com/branchd/branchd/internal/object/symfs"
	"github.com/branchd/branchd/internal/stacks"
	"github.com/branchd/branchd/internal/stacks/uprobe"
)

// renewalRest is the least time between two switches that get Node a new log of its code.
// Each costs the target its optimised code, and the new log may be full at once.
const renewalRest = 10 * time.Minute

// A Pool is what many lasting recorders share: the names in the files that their targets
// map, and the account of what their samples cost. It is safe for concurrent use.
type Pool struct {
	// Queue runs the start of a sampler, which is slow, when it is its turn.
	Queue   func(work func())
	library symbol.Library
	meter   stacks.Meter
	// engines keep their plans from one recorder to the next.
	engines     engine.Set
	makeEngines sync.Once
}

// SamplingCost is the CPU time that samples have taken from the targets.
func (p *Pool) SamplingCost() time.Duration { return p.meter.Total() }

// sampling is a recorder's sampler, or the reason why it has none.
type sampling struct {
	builder        *stacks.Builder
	settings       Settings // that it was started with
	began          time.Time
	err, probesErr error
}

func (r *Recorder) stackOptions(s Settings) stacks.Options {
	return stacks.Options{
		Frequency: s.Frequency, NoHardware: s.NoHardware, Children: s.Children, Labels: s.GoLabels,
		Group: s.Group, Admit: r.options.Admit,
		Hooks: Hooks(r.options.Engines), Observe: r.observe, Symfs: symfs.New(r.options.Symfs),
	}
}

// observe runs on the sampler's goroutine.
func (r *Recorder) observe(sample *stacks.Sample) (keep bool) {
	if r.options.Observe != nil {
		r.options.Observe(sample)
	}
	return true
}

func (r *Recorder) startSampling(settings Settings) {
	s := &r.sampling
	if settings.NoSamples || s.builder != nil || s.err != nil {
		return
	}
	*s = sampling{settings: settings, began: time.Now()}
	o := r.stackOptions(settings)
	if settings.Probe > 0 {
		var session *uprobe.Session
		if session, s.probesErr = uprobe.Start(r.roots[0], settings.Probe); s.probesErr == nil {
			o.Probes = session
		}
	}
	attach := func() { s.builder, s.err = stacks.Attach(r.roots, o) }
	if pool := r.options.Pool; pool != nil {
		o.Continuous, o.Library = true, &pool.library
		pool.Queue(attach)
	} else {
		attach()
	}
	if s.err != nil && settings.Probe > 0 {
		s.probesErr = errors.New("they need CPU samples to find the hot jumps")
	}
}

// Execed is closed once the process has become another program. It is nil while nothing samples.
func (r *Recorder) Execed() <-chan struct{} {
	if r.sampling.builder == nil {
		return nil
	}
	return r.sampling.builder.Execed()
}

func (s *sampling) outdated(next Settings) bool {
	next.NoCounters, next.Exact, next.Burst = s.settings.NoCounters, s.settings.Exact, s.settings.Burst // which the sampler does not heed
	return s.builder != nil && next != s.settings
}

// needsRenewal reports whether generated code has run out of names. A new sampler and new leases bring them back.
func (s *sampling) needsRenewal() bool {
	return s.builder != nil && s.builder.Exhausted() && time.Since(s.began) >= renewalRest
}

func (s *sampling) cut(last bool, pool *Pool) (read func() branch.Samples) {
	b := s.builder
	if b == nil {
		return func() branch.Samples { return branch.Samples{} }
	}
	if last {
		b.Halt()
	}
	symbolize := b.Cut()
	if pool != nil {
		b.Charge(&pool.meter)
	}
	return func() branch.Samples {
		if last {
			defer s.close()
		}
		return symbolize()
	}
}

func (s *sampling) close() {
	if s.builder != nil {
		s.builder.Close()
		s.builder = nil
	}
}

package stacks

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"sync"

	"github.com/branchd/branchd/branch"
	"github.com/branchd/branchd/internal/object/symbol"
	"github.com/branchd/branchd/internal/process"
	"github.com/branchd/branchd/internal/stacks/jit"
	"github.com/branchd/branchd/internal/stacks/lbr"
	"github.com/branchd/branchd/sampler"
)

// maxKeptPlaces bounds the named places that a stream carries from window to window.
const maxKeptPlaces = 1 << 12

// A Stream is a recording that is cut into back-to-back windows. Its events, its eBPF
// program, its open files and the names found so far last from one to the next.
// It is for one goroutine.
type Stream struct {
	sampler *sampler.Continuous
	watcher *execWatcher
	shares  shares
	// exhausted is set once generated code can no longer be named.
	exhausted bool
}

type execWatcher struct {
	*tracker
	once   sync.Once
	execed chan struct{}
}

func (w *execWatcher) Exec(pid int) {
	w.tracker.Exec(pid)
	if pid == w.attached.PID() {
		w.once.Do(func() { close(w.execed) })
	}
}

// Follow is Attach for a recording that has no set end. p must stay open until Close.
func Follow(p *process.Process, o Options, library *symbol.Library) (*Stream, error) {
	w := &execWatcher{tracker: newTracker(p), execed: make(chan struct{})}
	err := w.reread(w.space(p.PID()))
	if errors.Is(err, os.ErrPermission) {
		err = fmt.Errorf("not permitted to read the mappings of process %d: run as root, or with CAP_PERFMON and CAP_SYS_PTRACE", p.PID())
	}
	s := &Stream{watcher: w, shares: shares{library, map[*object]*symbol.Shared{}}}
	if err == nil {
		s.sampler, err = sampler.AttachContinuous(p, o.frequency(), w, o.events()...)
	}
	if err != nil {
		w.close()
		return nil, err
	}
	return s, nil
}

// Execed is closed once the process has become another program.
func (s *Stream) Execed() <-chan struct{} { return s.watcher.execed }

// Exhausted reports whether JavaScript names had run out by the last window's end.
// Switching the counters off and on, and a new Stream, bring them back.
func (s *Stream) Exhausted() bool { return s.exhausted }

// Cut ends a window and begins the next. It is quick: the slow work is left to the
// function that it returns, which must be called once, before any other method.
func (s *Stream) Cut() (symbolize func() branch.Samples) {
	result := s.sampler.Cut()
	return func() branch.Samples {
		defer s.sampler.Resume()
		t := s.watcher.tracker
		for _, space := range t.spaces {
			if g := space.generated; g != nil {
				if len(g.places) > 0 {
					s.shares.lendBytecodeSizes(g)
				}
				result.Notes = append(result.Notes, g.nameSoFar()...)
				s.exhausted = s.exhausted || g.names.Exhausted()
			}
		}
		// Those of generated code that has ended, and of code that has no names.
		spaces := t.spaces
		t.spaces = nil
		result.Notes = append(result.Notes, t.endAllGenerated()...)
		t.spaces = spaces

		result.Notes = append(result.Notes, s.shares.resolveAll(t.objects)...)
		t.stacks.export(&result)
		for _, l := range t.located {
			l.fill()
		}
		t.tally.Export(&result)
		t.beginWindow()
		s.shares.release()
		return result
	}
}

// A Meter adds up the CPU time that the samples of many streams take from their targets.
type Meter = sampler.Meter

// Charge tells a meter of the samples since the last call.
func (s *Stream) Charge(m *Meter) { s.sampler.Charge(m) }

// Close releases everything. What came after the last Cut is dropped.
func (s *Stream) Close() {
	s.sampler.Close()
	s.watcher.close()
	s.shares.release()
}

// nameSoFar names the places in generated code, and goes on following it.
func (g *generated) nameSoFar() (notes branch.Notes) {
	if notes = g.names.Notes(); !g.names.HasNames() && len(notes) == 0 {
		g.tracker.unnamed += g.unnamed
	}
	g.namePlaces()
	g.places, g.unnamed = map[*place]jit.Time{}, 0
	return notes
}

// beginWindow forgets what was counted, and whatever would otherwise grow without end.
func (t *tracker) beginWindow() {
	t.objects.sweep(maps.Values(t.spaces))
	t.objects.elapsed = 0
	t.budget.Renew()
	t.tally, t.located, t.notes, t.unnamed = lbr.NewTally(), nil, nil, 0

	kept := t.stacks.places
	t.stacks = newStacks(t.objects)
	for _, p := range kept {
		if len(t.stacks.places) == maxKeptPlaces {
			break
		}
		if p.lasts() {
			p.id = uint32(len(t.stacks.places))
			t.stacks.places = append(t.stacks.places, p)
			t.stacks.byKey[p.placeKey] = p
		}
	}
}

// lasts reports whether a place's frames will hold for later samples too. One that has
// none is tried again, so that each window has the note that says why.
func (p *place) lasts() bool {
	if p.generated != nil {
		return p.spot.Code != nil && p.generated.space.generated == p.generated
	}
	m := p.mapping
	return m != nil && m.object != nil && m.object.symbols != nil && p.frames != nil
}

package record

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/branchd/branchd/branch"
	"github.com/branchd/branchd/engine"
	"github.com/branchd/branchd/internal/process"
)

// A tally is an engine, and its own driver, that counts the calls of one function.
type tally struct {
	name, path string
	broken     error
	ledger     *os.File
	state      engine.State
	calls      uint64
}

func newTally(t *testing.T, name string, broken error) *tally {
	path := filepath.Join(t.TempDir(), "ledger")
	if err := os.WriteFile(path, make([]byte, engine.LedgerSize), 0o600); err != nil {
		t.Fatal(err)
	}
	return &tally{name: name, path: path, broken: broken}
}

func (e *tally) call(times uint64) {
	if e.state == engine.On {
		e.calls += times
	}
}

func (e *tally) Open(*process.Process, engine.Options) (_ engine.Driver, err error) {
	if err = e.broken; err == nil {
		e.ledger, err = os.OpenFile(e.path, os.O_RDWR, 0)
	}
	return e, err
}

func (e *tally) Name() string                      { return e.name }
func (e *tally) Describe() string                  { return e.name }
func (e *tally) Ledger() *os.File                  { return e.ledger }
func (e *tally) State() (engine.State, error)      { return e.state, nil }
func (e *tally) Read(bool) (engine.Reading, error) { return e.calls, nil }
func (e *tally) Reset()                            { e.calls = 0 }
func (e *tally) Close()                            { e.ledger.Close() }

func (e *tally) Switch(on bool) (time.Duration, engine.Reading, error) {
	e.state = map[bool]engine.State{true: engine.On, false: engine.Off}[on]
	return 0, e.calls, nil
}

func (e *tally) Counts(from, to engine.Reading, _ bool) (branch.Counts, error) {
	f := branch.Function{Name: e.name, Evidence: branch.Exact, Calls: to.(uint64) - from.(uint64)}
	return branch.Counts{Files: []branch.File{{Name: e.name, Functions: []branch.Function{f}}}}, nil
}

func recorderOfSelf(t *testing.T, o Options) *Recorder {
	self, err := process.Open(os.Getpid())
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(self.Close)
	r := New(self, o)
	t.Cleanup(r.Close)
	return r
}

var onlyCounters = Settings{NoSamples: true}

func TestEveryEngineIsLeased(t *testing.T) {
	a, b := newTally(t, "a", nil), newTally(t, "b", errors.New("b is broken"))
	r := recorderOfSelf(t, Options{Engines: engine.Set{newTally(t, "absent", engine.ErrNotPrepared), a, b}})
	for _, want := range []string{"a=3 [no counts: b is broken] [counts_missing]", "a=3 b=5 [] []", "a=3 b=5 [] []"} {
		if err := r.Start(onlyCounters); err != nil {
			t.Fatal(err)
		}
		a.call(3)
		b.call(5)
		w, got := r.Cut(onlyCounters)(true), ""
		for _, file := range w.Profile.Files {
			got += fmt.Sprintf("%s=%d ", file.Name, file.Functions[0].Calls)
		}
		if got += fmt.Sprint(w.Profile.Notes.Lines(), w.Flaws); got != want || w.Unprepared || a.state != engine.On {
			t.Errorf("got %s, want %s; unprepared %v, state %v", got, want, w.Unprepared, a.state)
		}
		b.broken = nil
		r.Retry()
	}
	if r.Close(); a.state != engine.Off || b.state != engine.Off {
		t.Errorf("after Close the states are %v and %v", a.state, b.state)
	}
}

func TestNothingIsSwitchedWithoutAPermit(t *testing.T) {
	a := newTally(t, "a", nil)
	r := recorderOfSelf(t, Options{Engines: engine.Set{a}, Permit: func() (func(bool), bool) { return nil, false }})
	if err := r.Start(onlyCounters); !errors.Is(err, ErrForbidden) || a.state != engine.Off {
		t.Errorf("got %v, and state %v", err, a.state)
	}
}

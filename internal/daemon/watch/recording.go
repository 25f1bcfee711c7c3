package watch

import (
	"errors"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/branchd/branchd/branch"
	"github.com/branchd/branchd/internal/daemon/config"
	"github.com/branchd/branchd/internal/daemon/discover"
	"github.com/branchd/branchd/internal/process"
	"github.com/branchd/branchd/internal/record"
)

// recorder returns one whose leases are in the journal, and are taken only if allowed.
func (f *Fleet) recorder(id discover.ID, p *process.Process, caller discover.Caller, allowed func() bool) *record.Recorder {
	o := f.options
	if caller.Reader() != nil {
		o.Admit = caller.Reaches
	}
	o.Permit = func() (func(leftOn bool), bool) {
		if !allowed() {
			return nil, false
		}
		if err := f.journal.add(id); err != nil {
			f.log.Warn("if the daemon is killed, its next start will not know to switch this process off", "pid", id.PID, "error", err)
		}
		return func(leftOn bool) {
			if leftOn { // and so the entry is left for the next start
				f.log.Warn("counters are still on: the guard keeps trying for ten minutes, and after that run `branchd counters off PID`", "pid", id.PID)
				return
			}
			f.journal.drop(id)
		}, true
	}
	return record.New(p, o)
}

func (s *session) mayCount() bool {
	s.checkCallers()
	return s.plan.selected != nil || slices.ContainsFunc(s.windows, (*gathering).wanted)
}

func (s *session) settings(p plan) record.Settings {
	c := p.config
	// A request by another user must not have branchd patch a process that its settings do not select.
	exact := c.Exact && p.selected != nil
	return record.Settings{
		Frequency: p.frequency, NoHardware: c.NoHardware, Children: !c.NoChildren, GoLabels: c.GoLabels, Group: s.group(p),
		NoCounters: c.NoCounters || s.unprepared && !exact, Burst: c.Burst, Exact: exact, ExactBurst: config.ExactShare,
	}
}

// group names the sessions that divide a tree of processes among them. The profiles of selected
// processes are added up, and so must not overlap. A request for another process, or one
// by another user, must take no time away from them.
func (s *session) group(p plan) string {
	if p.listed == nil {
		return "requests " + s.key.user
	}
	return s.key.user
}

// outdated reports whether the plan calls for a cut. A change that only the budget
// wants waits for one, as to force it would cost more.
func (s *session) outdated(p plan) bool {
	next := s.settings(p)
	if p.wanted == s.plan.wanted {
		next.Frequency = s.state.Frequency
	}
	return s.recorder.Outdated(next)
}

// start has the recorder get what is missing. What cannot be had is tried again, less and less often.
func (s *session) start(p plan) (failure error) {
	now := time.Now()
	due, age := !now.Before(s.retryAt), now.Sub(s.began)
	if due {
		s.recorder.Retry()
	}
	s.plan = p
	failure = s.recorder.Start(s.settings(p))
	before := s.state
	s.state = s.recorder.State()
	s.warn("cannot sample", before.SamplerErr, s.state.SamplerErr)
	s.warn("cannot count", before.CountersErr, s.state.CountersErr)
	s.warn("no guard", before.GuardErr, s.state.GuardErr)
	s.unprepared = s.unprepared || due && s.state.Unprepared && age >= discover.Settled
	if !s.state.Lacking {
		s.retryAt = time.Time{}
	} else if due {
		s.retryAt = now.Add(min(max(age, 100*time.Millisecond), max(p.length, time.Second)))
	}
	return failure
}

// warn logs an error unless it is the same as before.
func (s *session) warn(what string, before, err error) {
	if err == nil || before != nil && before.Error() == err.Error() {
		return
	}
	// A process that is exiting fails in many ways, and has lost its executable by then.
	if _, gone := s.process.Readlink("exe"); gone == nil || errors.Is(gone, os.ErrPermission) {
		s.fleet.log.Warn(what, "pid", s.id.PID, "error", err)
		s.fleet.metrics.TargetErrors.Inc()
	}
}

// cut hands what came since the last cut to every window, and begins the next slice.
func (s *session) cut(next record.Settings) {
	read := s.recorder.Cut(next)
	s.checkCallers()
	takers := slices.DeleteFunc(slices.Clone(s.windows), func(w *gathering) bool { return !w.wanted() })
	s.fleet.work(func() {
		slice := read(len(takers) > 0)
		s.fleet.account(slice.Profile.Samples)
		if len(takers) == 0 {
			return
		}
		if s.state.Sampling && s.state.Frequency < s.plan.wanted {
			slice.Profile.Notes.Add(branch.FrequencyLowered.Notef("the daemon was over its CPU budget, and so sampled less often").Fix("raise --max-cpu"))
		}
		s.logFlaws(slice)
		for _, w := range takers[1:] {
			w.add(slice.Profile.Clone(), slice.Flaws)
		}
		takers[0].add(slice.Profile, slice.Flaws)
	})
}

// logFlaws logs each kind of flaw once for the process.
func (s *session) logFlaws(slice record.Window) {
	s.flaws = slice.Flaws
	for _, f := range slice.Flaws {
		if !slices.Contains(s.logged, f) {
			s.logged = append(s.logged, f)
			s.fleet.log.Warn("a window is incomplete; further ones show only in branchd_incomplete_windows_total",
				"pid", s.id.PID, "reason", string(f), "notes", strings.Join(slice.Profile.Notes.Lines(), "; "))
		}
	}
}

// problems are those of the recorder, and what else the last slice lacked.
func (s *session) problems() []string {
	problems, explained := s.state.Notes.Lines(), s.state.Flaws()
	for _, f := range s.flaws {
		if !slices.Contains(explained, f) {
			problems = append(problems, "the last window is incomplete: "+string(f))
		}
	}
	return problems
}

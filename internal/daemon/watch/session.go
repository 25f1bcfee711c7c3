package watch

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/branchd/branchd/internal/daemon/config"
	"github.com/branchd/branchd/internal/daemon/discover"
	"github.com/branchd/branchd/internal/process"
	"github.com/branchd/branchd/internal/record"
)

// requestFrequency is for a process that is watched only while a request lasts. It is that of attach.
const requestFrequency = 99

// longestWindow has to be well under an hour, as Pyroscope takes no profile that began so long ago.
const longestWindow = 30 * time.Minute

// A session is the watch over one program in one process. Its time is cut into slices,
// at each start and end of a window, and each window adds up the slices that it spans.
type session struct {
	fleet      *Fleet
	id         discover.ID
	key        sessionKey
	caller     discover.Caller // the first to ask; all others have the same key
	process    *process.Process
	executable string
	number     int
	woken      chan struct{}

	// These are guarded by the fleet's lock.
	selected *discover.Selected // nil while only requests want the process
	joining  []*gathering
	shown    Target

	// The rest belongs to run.
	recorder *record.Recorder
	// plan and state are as of the recorder's latest start.
	plan           plan
	state          record.State
	began, retryAt time.Time
	// unprepared is set once the program has had its time to show counters.
	unprepared bool
	labels     map[string]string
	guessed    bool // as the ServiceGuessed of those labels
	windows    []*gathering
	// rolling is the one among windows that no request asked for, and nil if there is none.
	rolling              *gathering
	announced, staggered bool
	// lastSize is that of the latest profile, and a guess at the next.
	lastSize int
	// lastSelected is the latest plan's listed process that was not nil.
	lastSelected *discover.Selected
	// flaws are those of the latest slice, and logged all that were seen.
	flaws, logged []record.Flaw
}

// A plan is what the settings and the budget ask of a session.
type plan struct {
	config *config.Config
	// listed is set while the process is selected, and selected only in the session that is for that.
	selected, listed *discover.Selected
	// wanted is the frequency of the settings, and frequency that within the budget.
	wanted, frequency int
	length            time.Duration
}

func (p plan) rolls() bool { return p.selected != nil && !p.config.ScrapeOnly }

func (s *session) wake() {
	select {
	case s.woken <- struct{}{}:
	default:
	}
}

// choose is called with the fleet's lock.
func (s *session) choose(selected *discover.Selected) {
	if old := s.selected; old != selected {
		s.selected = selected
		if old == nil || selected == nil || !maps.Equal(old.Labels, selected.Labels) {
			s.wake()
		}
	}
}

func (s *session) run() {
	defer s.process.Close()
	s.recorder, s.began = s.fleet.recorder(s.id, s.process, s.caller, s.mayCount), time.Now()
	defer s.recorder.Close()
	timer := time.NewTimer(0)
	defer timer.Stop()
	for {
		next, more := s.step()
		if !more {
			return
		}
		timer.Reset(time.Until(next))
		select {
		case <-timer.C:
		case <-s.woken:
		case <-s.recorder.Execed():
		case <-s.process.Exited():
		case <-s.fleet.stop:
		}
	}
}

// step does what is due, and returns when to come again.
func (s *session) step() (next time.Time, more bool) {
	now := time.Now()
	ending := s.ending()
	p, joining, last := s.consult(now, ending != "")
	s.lastSelected = cmp.Or(p.listed, s.lastSelected)
	joining = s.resume(joining, now)
	retool := !last && s.outdated(p)
	due := slices.DeleteFunc(slices.Clone(s.windows), func(w *gathering) bool {
		return !last && !s.isDue(w, p, now) && (w != s.rolling || !retool)
	})
	cut := retool || len(due)+len(joining) > 0 || p.rolls() && s.rolling == nil ||
		len(s.windows) == 0 && now.Sub(s.recorder.Began()) >= p.length // what nobody wants must not pile up
	switch {
	case s.recorder.Began().IsZero():
	case last:
		s.cut(record.Off)
	case cut:
		s.cut(s.settings(p))
	}
	for _, w := range due {
		s.finish(w, ending, !last && p.listed != nil)
	}
	if last {
		s.leave(joining, ending)
		return now, false
	}

	s.label(p)
	s.windows = append(s.windows, joining...)
	s.limitFeeds()
	s.begin(p, joining, s.start(p))
	return s.nextStep(p), true
}

// ending says why the session cannot go on, if it cannot.
func (s *session) ending() string {
	select {
	case <-s.fleet.stop:
		return "the daemon stopped"
	default:
	}
	// In this order, since a process that is exiting has no executable.
	executable := discover.Executable(s.process)
	select {
	case <-s.recorder.Execed():
	default:
		if !s.process.Alive() {
			return "the process exited"
		}
		if executable == "" || executable == s.executable {
			return ""
		}
	}
	return "the process became another program"
}

// consult takes what the fleet has for the session. If nothing more will want it, it leaves the fleet.
func (s *session) consult(now time.Time, ending bool) (p plan, joining []*gathering, last bool) {
	f := s.fleet
	f.mu.Lock()
	defer f.mu.Unlock()
	p = plan{config: f.config, selected: s.selected, wanted: requestFrequency}
	if own := f.sessions[sessionKey{ID: s.id}]; own != nil && own.selected != nil {
		p.listed, p.wanted = own.selected, f.config.Frequency
	}
	p.frequency, p.length = max(p.wanted>>f.budget.level, 1), min(f.config.Window<<f.budget.level, longestWindow)
	joining, s.joining = s.joining, nil

	wanted := s.selected != nil || len(joining) > 0 || slices.ContainsFunc(s.windows, func(w *gathering) bool {
		return !s.isDue(w, p, now) || p.listed != nil && w.feed != nil && w.request.done != nil && w.request.err == nil // a feed goes on
	})
	if last = ending || !wanted; last {
		delete(f.sessions, s.key)
		f.metrics.Targets.Set(float64(len(f.sessions)))
	}
	return p, joining, last
}

func (s *session) isDue(w *gathering, p plan, now time.Time) bool {
	if w.request != nil {
		return !now.Before(w.end(p)) || w.request.ctx.Err() != nil || w.request.err != nil || w.resting() && p.listed == nil
	}
	return !now.Before(w.end(p)) || !p.rolls() || !maps.Equal(s.labels, p.selected.Labels)
}

func (s *session) label(p plan) {
	switch {
	case p.selected != nil:
		if !s.announced {
			s.announced = true
			s.fleet.log.Info("profiling", "pid", s.id.PID, "service", p.selected.Labels[discover.ServiceLabel])
		}
		s.labels, s.guessed = p.selected.Labels, p.selected.ServiceGuessed
	case p.listed != nil:
		s.labels, s.guessed = p.listed.Labels, p.listed.ServiceGuessed
	case s.labels == nil:
		s.labels, s.guessed = discover.Labels(s.process, p.config, config.Rule{})
	}
}

// begin starts the windows that are new, with the slice in hand.
func (s *session) begin(p plan, joining []*gathering, failure error) {
	for _, w := range joining {
		w.start, w.request.since = s.recorder.Began(), s.recorder.Began()
		w.request.err = cmp.Or(w.request.err, failure)
	}
	s.checkCallers()
	if p.rolls() && s.rolling == nil {
		s.rolling = &gathering{start: s.recorder.Began(), length: p.length}
		if !s.staggered {
			// Processes that were found together would else be read, and paused, all at once.
			s.staggered, s.rolling.extra = true, time.Duration(s.number%64)*p.length/1280
		}
		s.windows = append(s.windows, s.rolling)
	}
	s.fleet.mu.Lock()
	defer s.fleet.mu.Unlock()
	s.shown = Target{Sampling: s.state.Sampling, Counting: s.state.Counting, Problems: s.problems()}
}

func (s *session) nextStep(p plan) time.Time {
	times := []time.Time{s.recorder.Began().Add(p.length)}
	if len(s.windows) > 0 {
		times = nil
	}
	for _, w := range s.windows {
		if w.request != nil && (w.request.err != nil || w.request.ctx.Err() != nil) {
			return time.Time{}
		}
		times = append(times, w.end(p))
	}
	if s.outdated(p) {
		return time.Time{}
	}
	if !s.retryAt.IsZero() {
		times = append(times, s.retryAt)
	}
	return slices.MinFunc(times, time.Time.Compare)
}

// leave turns away the requests that came too late.
func (s *session) leave(joining []*gathering, why string) {
	for _, w := range joining {
		w.request.reply(answer{err: &EndedError{why}})
	}
	if s.announced {
		if why == "" {
			why = "it is no longer selected"
		}
		s.fleet.log.Info("no longer profiling", "pid", s.id.PID, "service", s.labels[discover.ServiceLabel], "reason", why)
	}
}

// An EndedError says why a window could not begin.
type EndedError struct{ why string }

func (e *EndedError) Error() string { return e.why + " before the window began" }

package watch

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/branchd/branchd/internal/daemon/discover"
	"github.com/branchd/branchd/internal/export/encoded"
)

const (
	// MaxScrapers bounds the feeds of one session.
	MaxScrapers = 8
	// feedPatience is how long a scraper may stay away and still miss nothing.
	feedPatience = 10 * time.Minute
	// remainsPatience is the same once the process has ended.
	remainsPatience = 2 * time.Minute
	// usualGap is what Alloy leaves between an answer and its next request.
	usualGap = time.Second
)

// ErrTooManyScrapers reports that MaxScrapers scrapes of a process are in hand.
var ErrTooManyScrapers = errors.New("too many scrapers are asking for it at once")

// A feed is one scraper's place in a process's time. Each of its windows begins where the
// last one ended, not when it is asked for, so that its scrapes add up whatever their gaps.
// Between two requests, its window has a stand-in that nobody waits for.
type feed struct {
	scraper scraper
	backlog encoded.Backlog
	// answered is when its last request ended, and gap how long it was before that one came.
	answered time.Time
	gap      time.Duration
}

// A scraper is a name, which counts only among those of one caller.
type scraper struct{ caller, name string }

// Scrape is Record for a scraper. It gives what came since that scraper's last answer, if
// the process is selected, in the form and within the limits that Pyroscope takes.
func (f *Fleet) Scrape(ctx context.Context, id discover.ID, caller discover.Caller, name string, length time.Duration) (encoded.Profile, error) {
	w := newRequest(ctx, caller, length)
	w.feed = &feed{scraper: scraper{caller.Key(), name}, gap: usualGap}
	profile, err := f.await(id, w)
	return profile.Data, err
}

// resting reports whether a window is a feed's, and nobody waits for it.
func (w *gathering) resting() bool {
	return w.feed != nil && (w.request.done == nil || w.request.ctx.Err() != nil)
}

// resume hands each scrape to its feed, and returns the windows that are new.
func (s *session) resume(joining []*gathering, now time.Time) []*gathering {
	return slices.DeleteFunc(joining, func(arrival *gathering) bool {
		if arrival.feed == nil {
			return false
		}
		w := s.restingFeed(arrival.feed.scraper, now)
		if w == nil {
			return false
		}
		w.request.reply(answer{err: context.Canceled})
		arrival.request.admitted, arrival.request.since = w.request.admitted, now
		w.request, w.feed.gap = arrival.request, now.Sub(w.feed.answered)
		return true
	})
}

// restingFeed finds a scraper's window. Two scrapers that look alike get a feed each once their
// requests overlap. From then on each is known by its rhythm, and one that has left is passed over.
func (s *session) restingFeed(who scraper, now time.Time) (best *gathering) {
	offBeat := func(w *gathering) time.Duration { return (now.Sub(w.feed.answered) - w.feed.gap).Abs() }
	for _, w := range s.windows {
		if w.resting() && w.feed.scraper == who && w.request.err == nil && (best == nil || offBeat(w) < offBeat(best)) {
			best = w
		}
	}
	return best
}

// limitFeeds ends the feeds that are too many: those that have rested longest, and then the newest.
func (s *session) limitFeeds() {
	var resting, asked []*gathering
	for _, w := range s.windows {
		switch {
		case w.feed == nil || w.request.err != nil:
		case w.resting():
			resting = append(resting, w)
		default:
			asked = append(asked, w)
		}
	}
	slices.SortFunc(resting, func(a, b *gathering) int { return b.feed.answered.Compare(a.feed.answered) })
	all := slices.Concat(asked, resting)
	for _, w := range all[min(len(all), MaxScrapers):] {
		w.request.err = ErrTooManyScrapers
	}
}

// finishScrape is finish for a feed's window. goesOn says whether the session keeps feeds.
func (s *session) finishScrape(w *gathering, early string, goesOn bool) {
	r := w.request
	switch {
	case w.resting() && (r.err != nil || goesOn && r.done == nil || time.Since(w.start) > longestWindow):
		r.reply(answer{err: cmp.Or(r.err, r.ctx.Err())})
		s.fleet.abandon(s.id.PID)
		return
	case r.err != nil:
		r.reply(answer{err: r.err})
		return
	case goesOn && w.resting(): // it gave up waiting, so its next scrape has this window too
		r.reply(answer{err: r.ctx.Err()})
		s.rest(w)
		return
	}
	var a answer
	s.fleet.work(func() {
		if a.profile, a.err = s.encode(w, early); a.err != nil {
			return
		}
		if w.feed.backlog.Add(a.profile.Data.Portable()); !w.resting() {
			a.profile.Data, a.err = w.feed.backlog.Take()
		}
	})
	if goesOn {
		s.rest(&gathering{request: r, feed: w.feed, start: s.recorder.Began()})
	} else if !w.feed.backlog.Empty() && s.lastSelected != nil {
		s.fleet.keepRemains(&remains{feed: w.feed, process: *s.lastSelected})
	}
	a.err = cmp.Or(a.err, r.ctx.Err())
	r.reply(a)
}

func (s *session) rest(w *gathering) {
	w.feed.answered = time.Now()
	w.request = &request{ctx: context.Background(), caller: w.request.caller, admitted: true, since: w.feed.answered, length: feedPatience}
	s.windows = append(s.windows, w)
}

func (f *Fleet) abandon(pid int) {
	f.log.Info("what was kept for a scraper is dropped, as it was not fetched", "pid", pid)
	f.metrics.Dropped.WithLabelValues("unscraped").Inc()
}

// remains are what a scraper is still to get of a process that has ended.
type remains struct {
	*feed
	process discover.Selected
	expiry  *time.Timer
}

func (f *Fleet) keepRemains(r *remains) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if len(f.remains) >= 2*f.config.MaxTargets {
		f.abandon(r.process.PID)
		return
	}
	f.remains = append(f.remains, r)
	r.expiry = time.AfterFunc(remainsPatience, func() {
		if f.popRemains(func(other *remains) bool { return other == r }) != nil {
			f.abandon(r.process.PID)
		}
	})
}

func (f *Fleet) popRemains(wanted func(*remains) bool) *remains {
	f.mu.Lock()
	defer f.mu.Unlock()
	i := slices.IndexFunc(f.remains, wanted)
	if i < 0 {
		return nil
	}
	r := f.remains[i]
	r.expiry.Stop()
	f.remains = slices.Delete(f.remains, i, i+1)
	return r
}

// ScrapeRemains gives the next part of what a scraper is owed of a process that has ended, or nil.
// The caller reached that process for as long as it was watched.
func (f *Fleet) ScrapeRemains(id discover.ID, caller discover.Caller, name string) (data encoded.Profile, err error) {
	who := scraper{caller.Key(), name}
	r := f.popRemains(func(r *remains) bool { return r.process.ID == id && r.scraper == who })
	if r == nil {
		return nil, nil
	}
	if f.work(func() { data, err = r.backlog.Take() }); !r.backlog.Empty() {
		f.keepRemains(r)
	}
	return data, err
}

// Discover lists what a scraper is to scrape: the targets, and the ended processes that it is owed something of.
func (f *Fleet) Discover(caller discover.Caller, name string) (all []discover.Selected) {
	for _, t := range f.Targets(caller) {
		all = append(all, t.Selected)
	}
	who := scraper{caller.Key(), name}
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, r := range f.remains {
		if r.scraper == who && !slices.ContainsFunc(all, func(s discover.Selected) bool { return s.ID == r.process.ID }) {
			all = append(all, r.process)
		}
	}
	return all
}

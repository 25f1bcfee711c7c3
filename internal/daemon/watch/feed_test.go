package watch

import (
	"context"
	"slices"
	"testing"
	"time"

	"github.com/branchd/branchd/branch"
)

func restingSince(who scraper, answered time.Time) *window {
	return &window{request: &request{ctx: context.Background()}, feed: &feed{scraper: who, answered: answered, gap: usualGap}}
}

func TestScrapersThatLookAlikeKeepTheirOwnFeeds(t *testing.T) {
	start, who := time.Now(), scraper{name: "alloy"}
	at := func(milliseconds time.Duration) time.Time { return start.Add(milliseconds * time.Millisecond) }
	gone, first, second := restingSince(who, at(-9000)), restingSince(who, at(0)), restingSince(who, at(300))
	s := &session{windows: []*window{restingSince(scraper{"another user", "alloy"}, at(0)), gone, second, first}}
	if s.restingFeed(who, at(1000)) != first || s.restingFeed(who, at(1300)) != second {
		t.Error("a scraper got another's feed")
	}
	if s.restingFeed(scraper{name: "parca"}, at(1000)) != nil {
		t.Error("a new scraper got a feed")
	}
}

func TestTheFeedThatRestedLongestMakesWay(t *testing.T) {
	s := &session{}
	for i := range MaxScrapers + 1 {
		s.windows = append(s.windows, restingSince(scraper{}, time.Unix(int64(i), 0)))
	}
	s.windows[0].request.done = make(chan answer) // it is being asked for
	s.limitFeeds()
	for i, w := range s.windows {
		if ended := w.request.err != nil; ended != (i == 1) {
			t.Errorf("feed %d: %v", i, w.request.err)
		}
	}
}

func TestFlaws(t *testing.T) {
	with := func(evidence branch.Evidence) []branch.File {
		return []branch.File{{Functions: []branch.Function{{Decisions: []branch.Decision{{Evidence: evidence}}}}}}
	}
	for _, c := range []struct {
		lost   uint64
		counts branch.Counts
		want   []flaw
	}{
		{0, branch.Counts{Files: with(branch.Exact), Notes: branch.Notes{{Cause: "a remark"}}}, nil},
		{0, branch.Counts{Files: with(branch.Burst)}, nil},
		{0, branch.Counts{}, nil},
		{3, branch.Counts{Files: with(branch.Partial)}, []flaw{samplesLost, countsPartial}},
		{0, branch.Counts{Lost: true}, []flaw{countsMissing}},
		{0, branch.Counts{Notes: branch.Notes{{Cause: "no counts: the counters were not read"}}}, []flaw{countsMissing}},
	} {
		if got := flawsOf(branch.Samples{Lost: c.lost}, []branch.Counts{c.counts}); !slices.Equal(got, c.want) {
			t.Errorf("%+v: got %v", c, got)
		}
	}
}

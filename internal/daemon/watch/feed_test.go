package watch

import (
	"context"
	"testing"
	"time"
)

func restingSince(who scraper, answered time.Time) *gathering {
	return &gathering{request: &request{ctx: context.Background()}, feed: &feed{scraper: who, answered: answered, gap: usualGap}}
}

func TestScrapersThatLookAlikeKeepTheirOwnFeeds(t *testing.T) {
	start, who := time.Now(), scraper{name: "alloy"}
	at := func(milliseconds time.Duration) time.Time { return start.Add(milliseconds * time.Millisecond) }
	gone, first, second := restingSince(who, at(-9000)), restingSince(who, at(0)), restingSince(who, at(300))
	s := &session{windows: []*gathering{restingSince(scraper{"another user", "alloy"}, at(0)), gone, second, first}}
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

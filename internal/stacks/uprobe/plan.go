package uprobe

import (
	"cmp"
	"math"
	"slices"
)

// A window has room for about a hundred probes, and its hits go mostly to the hottest of
// them. So each takes the hot jumps whose next window is worth the most for what it
// costs, and a few others that may turn out to be hot.

const (
	// focusSize is how many of the hottest jumps are refined.
	focusSize = 200
	// minHeat keeps jumps that hardly ever run out of the focus.
	minHeat = 0.25
	// minPromise keeps those that never run out of the windows.
	minPromise = 0.01
	// guessWeight is the number of windows that a guess of a site's heat counts for.
	guessWeight = 10
	// probeHits is roughly what it costs to put one probe in and take it out, in hits.
	probeHits = 8
)

// A planner chooses the sites of each window.
type planner struct {
	catalog *catalog
	// focus has the hottest sites, and fringe the most promising of the rest.
	focus, fringe []*site
}

// rank works out each site's heat, and from that the focus and the fringe.
func (p *planner) rank() {
	sites := p.catalog.sites
	for _, s := range sites {
		s.inflow, s.outflow = 0, 0
	}
	// Samples miss short blocks, but the neighbours of a hot jump are hot too. The damping
	// keeps a loop from heating itself.
	const damping = 0.8
	for _, s := range sites {
		for way, share := range [2]float64{s.share(), 1 - s.share()} {
			if next := s.next[way]; next != nil && next != s {
				next.inflow += damping * share * s.heat
				s.outflow = max(s.outflow, damping*next.heat/float64(next.ways))
			}
		}
	}
	for _, s := range sites {
		fn := s.function
		sampled := (float64(s.samples) + float64(fn.samples)/float64(len(fn.sites))) / float64(p.catalog.samples) * baseHits
		guess := max(sampled, s.inflow, s.outflow) / float64(1+s.misses*s.misses)
		s.heat = (s.all + guessWeight*guess) / float64(s.tries+guessWeight)
	}
	ranked := slices.DeleteFunc(slices.Clone(sites), func(s *site) bool { return s.function.file.err != nil })
	slices.SortFunc(ranked, func(a, b *site) int { return cmp.Compare(b.heat, a.heat) })
	n := 0
	for n < min(len(ranked), focusSize) && ranked[n].heat >= minHeat {
		n++
	}
	p.focus, p.fringe = ranked[:n], ranked[n:]
	for _, s := range p.focus {
		s.importance = min(1, s.heat/p.focus[min(n-1, focusSize*5/8)].heat)
	}
	sortBy(p.fringe, (*site).promise)
	p.fringe = p.fringe[:min(len(p.fringe), focusSize)]
}

func sortBy(sites []*site, value func(*site) float64) {
	slices.SortFunc(sites, func(a, b *site) int { return cmp.Compare(value(b), value(a)) })
}

// promise is how likely a site outside the focus is to belong in it.
func (s *site) promise() float64 { return s.heat / float64(s.tries+1) }

// worth is what one more window would take off a site's error, for each hit that it costs.
// The power makes the widest intervals count for most.
func (s *site) worth() float64 {
	const widest = 0.04 * 0.04
	variance := min(s.variance(), widest)
	return s.importance * s.importance * s.importance * variance * math.Sqrt(variance) / float64(s.tries+1) / (float64(s.hits)/float64(s.tries+1) + probeHits)
}

// choose gives up to n sites, all in one file.
func (p *planner) choose(n int) []*site {
	sortBy(p.focus, (*site).worth)
	sortBy(p.fringe, (*site).promise)
	var chosen []*site
	take := func(s *site) {
		if f := s.function.file; f.err == nil && (len(chosen) == 0 || f == chosen[0].function.file) {
			chosen = append(chosen, s)
		}
	}
	// A hot site that is already certain would only take the others' hits.
	enough := 0.0
	if len(p.focus) > 0 {
		enough = p.focus[min(n, len(p.focus))/4].worth() / 6
	}
	for _, s := range p.focus {
		if len(chosen) == n-n/8 || s.worth() < enough {
			break
		}
		take(s)
	}
	for i, room := 0, len(chosen)+n/8; i < len(p.fringe) && len(chosen) < room && p.fringe[i].promise() >= minPromise; i++ {
		take(p.fringe[i])
	}
	return chosen
}

package flow

// An unknown is a count that no counter has. It starts as a guess.
type unknown struct {
	count float64
	// solved says that it follows from counters.
	solved bool
}

// A sum is what some unknowns add up to. One may be in it several times.
type sum struct {
	terms []*unknown
	// total is known, and extra are unknowns that add to it.
	total float64
	extra []*unknown
	// atMost says that the total is only a bound.
	atMost bool
}

// open gives the terms that are not solved, and what is left for them.
func (s *sum) open() (terms map[*unknown]float64, left float64, certain bool) {
	terms, left, certain = map[*unknown]float64{}, s.total, true
	for _, u := range s.extra {
		left, certain = left+u.count, certain && u.solved
	}
	for _, u := range s.terms {
		if u.solved {
			left -= u.count
		} else {
			terms[u]++
		}
	}
	return terms, max(left, 0), certain
}

// solve works out each unknown that is the last of a sum, or for which nothing is left.
func solve(sums []*sum) {
	for changed := true; changed; {
		changed = false
		for _, s := range sums {
			if terms, left, certain := s.open(); certain && (left == 0 || len(terms) == 1 && !s.atMost) {
				for u, times := range terms {
					u.count, u.solved, changed = left/times, true, true
				}
			}
		}
	}
}

// fit scales the other unknowns to each sum in turn, which is iterative proportional fitting. The last sums hold best.
func fit(sums []*sum) {
	const rounds = 100
	for range rounds {
		for _, s := range sums {
			terms, left, _ := s.open()
			guessed := 0.0
			for _, u := range s.terms {
				if !u.solved {
					guessed += u.count
				}
			}
			if guessed == 0 || s.atMost && guessed <= left {
				continue
			}
			for u := range terms {
				u.count *= left / guessed
			}
		}
	}
}

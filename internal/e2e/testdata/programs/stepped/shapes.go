package main

import (
	"slices"
	"strings"
)

// A function whose name begins with "joined" must have all its decisions joined.

var (
	words   = []string{"alpha", "beta", "alphabet", "gamma", "alpha", "", "bé"}
	numbers = []uint64{3, 1, 4, 1, 5, 9, 2, 6}
	kept    *uint64
	things  = []any{1, "a", 2.5, nil, 2}
)

func shapes() {
	joinedPlain(random())
	joinedShortCircuits(random())
	joinedChecks(random())
	joinedStrings(words[random()%7])
	joinedSearch(random())
	joinedTypes(things[random()%5])
	joinedLoops(random())
	joinedCopies(random())
	jumpTable(random())
	threaded(random())
	knownTrips(random())
	emptyBlock(random())
}

//go:noinline
func joinedPlain(n uint64) {
	if n%10 == 0 {
		sink++
	}
	if n>>4%10 != 0 {
		sink += 2
	} else if n>>8%3 == 0 {
		sink += 3
	}
}

//go:noinline
func joinedShortCircuits(n uint64) {
	if n%4 == 0 && n>>2%3 == 0 {
		sink++
	}
	if n>>4%5 == 0 || n>>8%4 == 0 && !(n>>12%3 == 0) {
		sink += 2
	}
}

// Checks of an index, a divisor and the write barrier stand around its decisions.
//
//go:noinline
func joinedChecks(n uint64) {
	kept = &numbers[n%uint64(len(numbers))]
	if numbers[*kept%8]/numbers[n>>3%8] > 1 {
		kept = &numbers[n>>6%8]
	}
}

//go:noinline
func joinedStrings(word string) {
	if word == "alpha" {
		sink++
	}
	if strings.HasPrefix(word, "alpha") {
		sink += 2
	}
	for _, r := range word[:min(len(word), 3)] {
		sink += uint64(r)
	}
}

//go:noinline
func joinedSearch(n uint64) {
	switch n % 8 * 100 {
	case 0, 700:
		sink++
	case 100:
		sink += 2
		fallthrough
	case 200, 250:
		sink += 3
	case 400:
		sink += 4
	case 500:
		sink += 5
	}
}

//go:noinline
func joinedTypes(thing any) {
	switch thing.(type) {
	case int:
		sink++
	case string, nil:
		sink += 2
	}
}

//go:noinline
func joinedLoops(n uint64) {
	for i := uint64(0); i < n%4; i++ {
		if n>>(4+i)%7 == 0 {
			break
		}
	}
	for _, number := range numbers[:n>>8%3] {
		sink += number
	}
	if slices.Contains(numbers[:3], n>>12%5) {
		sink++
	}
}

func joinedInline(n, limit uint64) uint64 {
	if n%16 < limit {
		return n
	}
	return 1
}

// The copies lean different ways.
//
//go:noinline
func joinedCopies(n uint64) {
	sink += joinedInline(n, 2)
	sink += joinedInline(n>>4, 13) + joinedInline(n>>8, 8)
}

//go:noinline
func jumpTable(n uint64) {
	switch n % 12 {
	case 0, 2, 4:
		sink++
	case 1, 3, 7:
		sink += 2
	case 6, 8, 9:
		sink += 3
	}
}

//go:noinline
func threaded(n uint64) {
	ok := n%3 == 0 && n>>4%2 == 0
	if ok {
		sink++
	}
}

// The compiler leaves out the first test of this loop.
//
//go:noinline
func knownTrips(n uint64) {
	for i := range 3 {
		sink += n >> i
	}
}

//go:noinline
func emptyBlock(n uint64) {
	if !(n%4 != 0) ||
		n>>2%3 != 0 {
	}
}

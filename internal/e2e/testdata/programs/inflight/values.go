package main

import "os"

type sized interface{ size() int }

type of[T any] struct{}

func (of[T]) size() int { return 1 }

var kinds = []sized{
	of[[0]int]{}, of[[1]int]{}, of[[2]int]{}, of[[3]int]{}, of[[4]int]{}, of[[5]int]{}, of[[6]int]{}, of[[7]int]{},
	of[[8]int]{}, of[[9]int]{}, of[[10]int]{}, of[[11]int]{}, of[[12]int]{}, of[[13]int]{}, of[[14]int]{}, of[[15]int]{},
}

// The comments give each stream's most frequent value, and its share in percent.

func skewed(x sized) int { return x.size() } // main.of[[0]int] 40

func phased(x any) bool { _, ok := x.(sized); return ok } // *os.File 45

func early(x any) int {
	switch x.(type) { // nil 30
	case sized:
		return 1
	}
	return 0
}

func find(limit, wanted int) int {
	for i := range limit { // 5 35
		if i+1 == wanted {
			return i
		}
	}
	return -1
}

// Two values become frequent together, when the table is full.
func rivals(n int) (sum int) {
	for i := range n { // 2 44
		sum += i
	}
	return sum
}

// One value keeps coming back, between 25 that each have their time.
func drifting(n int) (sum int) {
	for i := range n { // 1 25
		sum += i
	}
	return sum
}

// crowd gives every slot of a site a count that no later window reaches.
func crowd(n int) {
	for i := range n {
		drifting(30 + i%30)
	}
}

func streams(state uint64, n int) {
	roll := func(sides int) int {
		state = state*6364136223846793005 + 1442695040888963407
		return int(state>>33) % sides
	}
	for i := range n {
		other := kinds[1+roll(15)]
		if roll(100) < 40 {
			skewed(kinds[0])
		} else {
			skewed(other)
		}
		switch percent := i * 100 / n; {
		case percent < 35:
			phased(kinds[0])
		case percent < 55:
			phased(other)
		default:
			phased(os.Stdin)
		}
		if i*100/n < 30 {
			early(nil)
		} else {
			early(other)
		}
		switch {
		case i < n/5:
			rivals(10 + roll(100))
		case roll(100) < 55:
			rivals(2)
		default:
			rivals(3)
		}
		if i/(n/200)%4 == 0 {
			drifting(1)
		} else {
			drifting(2 + i*25/n)
		}
		// The first half fills the table with other values.
		switch {
		case i < n/2:
			find(10+i*7/(n/2), -1)
		case roll(100) < 70:
			find(5+roll(3), 5)
		default:
			find(20+roll(200), -1)
		}
	}
}

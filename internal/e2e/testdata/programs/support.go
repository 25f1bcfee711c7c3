// This file goes with a random program, and with its twin.
package main

import (
	"os"
	"strconv"
)

const always, never = true, false

var (
	state uint64 = 1
	sum   uint64
	typed = []any{[0]int{}, [1]int{}, [2]int{}, [3]int{}, [4]int{}}
)

func roll(sides int) int {
	state = state*6364136223846793005 + 1442695040888963407
	return int(state>>33) % sides
}

// Nothing can be known of a call through a variable.
var unknown = roll

// These panic now and then.
var (
	flag   bool
	digits = []int{1, 0, 2, 0, 3, 0, 4}
	boxes  = []any{0, 1, 0, 2, 0, 3, "", []int{}}
	keyed  = map[any]int{1: 1, 2: 2}
	maps   = []map[int]int{{}, {}, {}, {}, {}, nil}
	cells  = []*link{nil, {1, nil}, {0, &link{}}, {1, &link{n: 1}}, {0, &link{n: 1}}, {1, &link{}}, {0, &link{}}, {1, &link{}}}
)

type link struct {
	n    int
	next *link
}

func cell() *link { return cells[roll(len(cells))] }

func (l *link) get() int {
	if l.n > 0 {
		return l.next.n
	}
	return 1
}

//go:noinline
func digit(i int) int {
	if digits[i] > 3 {
		panic("large")
	}
	return digits[i]
}

func nested(i int) int {
	if i > 0 {
		return digit(i)
	}
	return 0
}

func rescued() (n int) {
	defer func() { recover() }()
	return nested(roll(8))
}

func risky() bool {
	if roll(6) == 0 {
		panic("risky")
	}
	return roll(2) == 0
}

// filled returns a closed channel with n values in it or, for a negative n, one that never yields.
func filled(n int) chan int {
	if n < 0 {
		return nil
	}
	c := make(chan int, n)
	for i := range n {
		c <- i
	}
	close(c)
	return c
}

func upTo(n int) func(func() bool) {
	return func(yield func() bool) {
		for i := 0; i < n && yield(); i++ {
		}
	}
}

// Only the twin calls the next four.

func left(id int, value bool) bool {
	if value {
		counts[id][0]++
	} else {
		counts[id][1]++
	}
	return value
}

func leftOfOr(id int, value bool) bool { return !left(id, !value) }

func counted(id, n int) func(func() bool) {
	return func(yield func() bool) {
		for range n {
			if counts[id][0]++; !yield() {
				return
			}
		}
		counts[id][1]++
	}
}

func pick(id, clauses, fallback, value int) int {
	if value < clauses {
		counts[id][value]++
	} else {
		counts[id][fallback]++
	}
	return value
}

func main() {
	for range 200 {
		for _, f := range functions {
			func() {
				defer func() { recover() }()
				f()
			}()
		}
	}
	list := func(numbers []uint64) (text []byte) {
		for _, n := range numbers {
			text = append(strconv.AppendUint(text, n, 10), ',')
		}
		return append(append([]byte("["), text...), "0]"...)
	}
	text := append(strconv.AppendUint([]byte(`{"Sum":`), sum, 10), `,"Counts":[`...)
	for i := range counts {
		text = append(append(text, list(counts[i][:])...), ',')
	}
	os.Stdout.WriteString(string(text) + `[]],"Lines":` + string(list(lines[:])) + `,"Calls":` + string(list(calls[:])) + "}")
}

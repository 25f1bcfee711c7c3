// This file goes with a random program, and with its twin.
package main

import (
	"encoding/json"
	"os"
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
	json.NewEncoder(os.Stdout).Encode(map[string]any{"Sum": sum, "Counts": &counts, "Lines": &lines, "Calls": &calls})
}

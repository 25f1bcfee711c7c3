// This is built with shapes.go and marks.go of ../stepped. Its first part is short enough to
// single-step, and its second long enough to sample.
package main

func main() {
	await()
	for range 40 {
		shapes()
	}
	finish()
	inlined()
}

func inlined() { burn(40_000_000) }

//go:noinline
func burn(times int) {
	for i := range times {
		if i%4 == 0 {
			state = state*state + 1
		}
	}
}

var state, sink uint64 = 1, 0

func random() uint64 {
	state = state*6364136223846793005 + 1442695040888963407
	return state >> 33
}

// Loops that only clear are counted by their length.
package main

type point struct{ x, y int }

type holder struct {
	bytes []byte
	table [100]point
}

func wipe(bytes []byte) {
	for i := range bytes { // want: range 75113 8
		bytes[i] = 0
	}
}

func (h *holder) reset() {
	defer func() { println(recover() != nil) }()
	for i := range h.table { // want: range 201 2
		h.table[i] = point{}
	}
}

func (h *holder) zero() {
	defer func() { println(recover() != nil) }()
	for i := range h.bytes { // want: range 9 1
		h.bytes[i] = 0
	}
}

func empty[K comparable](m map[K]int) {
	for key := range m { // want: range 3 2
		delete(m, key)
	}
}

func shadowed(names []string, len int) {
	for i := range names { // want: range 3 1
		names[i] = ""
	}
}

func main() {
	for _, n := range []int{0, 1, 7, 8, 63, 512, 4521, 70001} { // want: range 8 1
		wipe(make([]byte, n))
	}
	h := &holder{bytes: []byte("some text")}
	h.table[99].y = 1
	h.reset()
	h.reset()
	h.zero()
	println(h.table[99].y, h.bytes[8])
	h = nil
	h.reset()
	h.zero()

	m := map[string]int{"a": 1, "b": 2}
	empty(m)
	empty(map[int]int{1: 1})
	println(len(m))
	shadowed(make([]string, 3), 0)
	func(flags []bool) {
		for i := range flags { // want: range 20 1
			flags[i] = false
		}
	}(make([]bool, 20))
}

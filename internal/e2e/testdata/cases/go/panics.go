// Each way in which a panic can cut a function short between two of its decisions.
package main

import (
	"fmt"
	"strings"
)

type node struct {
	n    int
	next *node
}

var (
	digits = []int{1, 2}
	sink   int
)

func index(i int) {
	sink += digits[i]
	if i > 0 { // want: if 1 1
		sink++
	}
}

func chain(p *node) bool {
	return p.n > 0 && p.next.n > 0 && digits[p.n] > 0 // want: and 3 1; and 2 1
}

func callee(i int) int { return 6 / i }

func caller(i int) {
	if callee(i) > 2 { // want: if 1 1
		sink++
	}
}

func library(n int) {
	sink += len(strings.Repeat("a", n))
	for range n { // want: range 2 1
		sink++
	}
}

// The deferred call panics while the first panic's frames are still on the stack.
func twice(i int) {
	defer index(i + 1)
	sink += digits[i]
	if i == 0 { // want: if 1 0
		sink++
	}
}

func sameLine(i, j int) {
	if digits[i] > 0 && digits[j] > 1 { // want: if 1 1; and 3 0
		sink++
	}
}

func try(f func()) {
	defer func() { fmt.Println(recover()) }()
	f()
}

func main() {
	try(func() { index(0) })
	try(func() { index(2) })
	try(func() { chain(nil) })
	try(func() { chain(&node{}) })
	try(func() { chain(&node{n: 1}) })
	try(func() { chain(&node{1, &node{n: 1}}) })
	try(func() { chain(&node{2, &node{n: 1}}) })
	try(func() { caller(0) })
	try(func() { caller(1) })
	try(func() { caller(3) })
	try(func() { library(-1) })
	try(func() { library(2) })
	try(func() { twice(0) })
	try(func() { twice(2) })
	try(func() { sameLine(2, 0) })
	try(func() { sameLine(0, 2) })
	try(func() { sameLine(0, 0) })
	try(func() { sameLine(0, 1) })
}

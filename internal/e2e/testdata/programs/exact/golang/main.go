// This program runs the same way each time, on its first thread. It pauses as pause.h says.
package main

import (
	"os"
	"runtime"
	"runtime/debug"
	"sort"
	"strconv"
	"strings"
	"syscall"
)

func init() {
	runtime.LockOSThread()
	debug.SetGCPercent(-1) // each write of a pointer asks whether the collector runs
}

type node struct {
	left, right *node
	key         int
}

func (n *node) insert(key int) *node {
	switch {
	case n == nil:
		return &node{key: key}
	case key < n.key:
		n.left = n.left.insert(key)
	case key > n.key:
		n.right = n.right.insert(key)
	}
	return n
}

// leftmost goes on until it faults.
func leftmost(n *node) (key int) {
	defer func() {
		if recover() != nil {
			key++
		}
	}()
	for ; ; n = n.left {
		if n.key%2 == 0 {
			key += n.key
		}
	}
}

// deep makes the stack grow and move.
func deep(n int) int {
	var frame [64]int
	if frame[n%64] = n; n == 0 {
		return 0
	}
	return deep(n-1) + frame[n/2%64]
}

func spell(n int) string {
	switch n % 9 { // a table of jumps
	case 0:
		return strconv.Quote("é\n")
	case 1:
		return strconv.FormatFloat(float64(n)/7, 'g', -1, 64)
	case 2:
		return strings.ToUpper("taken")
	case 3:
		return strings.Repeat("ab", n%4)
	case 4:
		return strings.TrimSpace("  edge ")
	case 5:
		return strconv.FormatInt(int64(n), 7)
	case 6:
		return strings.Join(strings.Fields("a b c"), "-")
	case 7:
		return "seven"
	}
	return strconv.Itoa(n)
}

func work(scale int) (sum int) {
	var root *node
	var words []string
	for i := range 18 * scale {
		root, words = root.insert(i*37%101), append(words, spell(i*7))
		if i%6 == 0 {
			sum += leftmost(root)
		}
	}
	sort.Slice(words, func(i, j int) bool { return words[i] < words[j] })
	for _, word := range words {
		sum = sum*31 + len(word)
	}
	return sum + deep(40*scale)
}

func pauseAfter(line string) {
	_, _ = os.Stdout.WriteString(line)
	if n, _ := syscall.Read(0, make([]byte, 1)); n != 1 {
		os.Exit(1)
	}
}

func main() {
	scale, _ := strconv.Atoi(os.Args[1])
	pauseAfter("ready\n")
	sum := work(scale)
	pauseAfter("ok\n")
	_, _ = os.Stdout.WriteString(strconv.Itoa(sum) + "\n")
}

// It says that it is ready, waits for the end of its input, and then spends
// CPU time in C, in Go below C, and in growing stacks.
package main

// void in_c(void); void calls_back(void);
import "C"

import (
	"context"
	"fmt"
	"io"
	"os"
	"runtime/pprof"
	"time"
)

func repeat(work func()) {
	for start := time.Now(); time.Since(start) < 500*time.Millisecond; {
		work()
	}
}

var sink int

//export belowC
func belowC() {
	for i := range 100_000 {
		sink += i
	}
}

//go:noinline
func grow(n int) int {
	var frame [128]int
	if n > 0 {
		frame[n%128] = grow(n - 1)
	}
	return frame[sink&127]
}

func main() {
	fmt.Println("ready")
	_, _ = io.Copy(io.Discard, os.Stdin)
	pprof.Do(context.Background(), pprof.Labels("tenant", "blue"), func(context.Context) { repeat(func() { C.in_c() }) })
	repeat(func() { C.calls_back() })
	repeat(func() {
		done := make(chan int)
		go func() { done <- grow(100) }()
		<-done
	})
}

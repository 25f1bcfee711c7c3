// Spin burns CPU in known places. It says "ready", and starts at a line of input.
package main

import (
	"bufio"
	"fmt"
	"os"
	"runtime/pprof"
	"syscall"
	"time"
)

var sink int

//go:noinline
func frameless(n int) int {
	for i := 0; i < 20; i++ {
		n = n*31 + i
	}
	return n
}

//go:noinline
func framed(n int) int { return frameless(n) + 1 }

func inlined(n int) int { return framed(n) + _branchd_helper(n) }

func _branchd_helper(n int) int { return n / (sink | 1) / (n | 3) }

type worker struct{ a, b int }

//go:noinline
func (w worker) work() { generic(w.a) }

//go:noinline
func generic[T ~int](n T) {
	for i := 0; i < 100000; i++ {
		sink += inlined(i + int(n))
	}
}

var through interface{ work() } = &worker{} // by way of a wrapper

func cpu() time.Duration {
	var usage syscall.Rusage
	syscall.Getrusage(syscall.RUSAGE_SELF, &usage)
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

func main() {
	fmt.Println("ready")
	bufio.NewReader(os.Stdin).ReadString('\n')
	if len(os.Args) > 1 {
		own, _ := os.Create(os.Args[1])
		pprof.StartCPUProfile(own)
		defer pprof.StopCPUProfile()
	}
	for cpu() < 400*time.Millisecond {
		through.work()
	}
}

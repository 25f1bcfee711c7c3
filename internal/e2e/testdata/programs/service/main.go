// This program does what each line of its input says, and answers with a line.
package main

// #include "native.h"
import "C"

import (
	"bufio"
	"fmt"
	"os"
	"runtime"
	"sync"
	"syscall"
)

// marked holds the one decision that tests look at. It is true a quarter of the time.
func marked(n int) int {
	if n%4 == 0 {
		return 1
	}
	return 0
}

//export work
func work(n int) (found int) {
	for i := range n {
		found += marked(i)
	}
	return found
}

// inThreads has that many threads alive at once, each working and then ending.
func inThreads(threads, n int) {
	var started, done sync.WaitGroup
	started.Add(threads)
	for range threads {
		done.Go(func() {
			runtime.LockOSThread()
			started.Done()
			started.Wait()
			work(n)
		})
	}
	done.Wait()
}

// fork works in a child that does not exec, and here at the same time.
func fork(n int, throughC bool) {
	var pid int
	if throughC {
		pid = int(C.forkWithAlarm())
	} else {
		r, _, _ := syscall.RawSyscall(syscall.SYS_FORK, 0, 0, 0)
		pid = int(r)
	}
	work(n)
	if pid == 0 {
		syscall.RawSyscall(syscall.SYS_EXIT_GROUP, 0, 0, 0)
	}
	for _, err := syscall.Wait4(pid, nil, 0, nil); err == syscall.EINTR; {
		_, err = syscall.Wait4(pid, nil, 0, nil)
	}
}

func main() {
	fmt.Println("ready")
	for input := bufio.NewScanner(os.Stdin); input.Scan(); {
		var verb string
		var a, b int
		fmt.Sscan(input.Text(), &verb, &a, &b)
		answer := "ok"
		switch verb {
		case "threads":
			inThreads(a, b)
		case "idle":
			var started sync.WaitGroup
			for range a {
				started.Add(1)
				go func() { runtime.LockOSThread(); started.Done(); select {} }()
			}
			started.Wait()
		case "spinInC":
			C.startSpinner()
		case "callbacks":
			C.callBack(C.int(a), C.int(b))
		case "fork", "cfork":
			fork(a, verb == "cfork")
		case "load":
			startLoad()
		case "verify":
			answer = verifyLoad()
		case "gs":
			runtime.LockOSThread()
			syscall.RawSyscall(syscall.SYS_ARCH_PRCTL, 0x1001, 1<<30, 0)
		case "closefds":
			syscall.Close(1000)
		case "exec":
			syscall.Exec("/bin/cat", []string{"cat"}, nil)
		}
		fmt.Println(answer)
	}
}

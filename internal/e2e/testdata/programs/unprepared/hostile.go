// The Go counterpart of hostile.cc, for a plain build by any release from 1.18 on.
package main

import (
	"bytes"
	"compress/flate"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"os/exec"
	"runtime"
	"runtime/pprof"
	"strings"
	"sync"
	"sync/atomic"
	"time"
)

var sink [4096]int

//go:noinline
func known(n int, sink *int) {
	for i := 0; i < n; i++ {
		if i%4 == 0 {
			*sink = i
		}
	}
}

//go:noinline
func faulting(i int, pointer *int) {
	if i%4 == 0 {
		sink[0] = i
	}
	sink[1] = *pointer
	if i%4 != 2 {
		sink[2] = -i
	}
}

func faults(n int) (recovered int) {
	for i := 0; i < n; i++ {
		func() {
			defer func() {
				if _, ok := recover().(runtime.Error); ok {
					recovered++
				}
			}()
			faulting(i, []*int{&sink[3], nil}[i%2])
		}()
	}
	return recovered
}

func deep(n int) int {
	var room [32]int
	if room[n%32] = n; n == 0 {
		return 0
	}
	return deep(n-1) + room[n%32]
}

func within(work func() int) int {
	answer := make(chan int)
	go func() { answer <- work() }()
	return <-answer
}

// spinning holds pointers in registers, in a loop that only a signal can preempt.
func spinning() (sum int) {
	type node struct {
		next *node
		n    int
	}
	var list *node
	for i := 0; i < 100; i++ {
		list = &node{list, i}
	}
	for i := 0; i < 3000; i++ {
		for at := list; at != nil; at = at.next {
			if at.n%3 == i%3 {
				sum += at.n
			}
		}
	}
	return sum
}

// ordering compares once, and before Go 1.26 keeps the flags across the call that clears its array.
//
//go:noinline
func ordering(a, b int) int {
	if a == b {
		return 0
	}
	var room [40]int
	if a < b {
		return last(&room) + 1
	}
	return last(&room) + 1000
}

//go:noinline
func last(room *[40]int) int { return room[39] }

func serve() (url string) {
	listener, _ := net.Listen("tcp", "127.0.0.1:0")
	go http.Serve(listener, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		packed, _ := flate.NewWriter(w, 1)
		json.NewEncoder(packed).Encode(map[string][]string{"words": strings.Fields(strings.Repeat("one two three ", 200))})
		packed.Close()
	}))
	return "http://" + listener.Addr().String()
}

func main() {
	url := serve()
	jobs := []func() int{
		func() (sum int) {
			for i := 0; i < 3000; i++ {
				sum += ordering(i%3, 1)
			}
			return sum + spinning()
		},
		func() int { return faults(10) },
		func() int { return within(func() int { return deep(2000) }) },
		func() int { runtime.GC(); time.Sleep(3 * time.Millisecond); return 0 },
		func() int { return within(func() int { runtime.LockOSThread(); return spinning() }) }, // which ends its thread
		func() int { out, _ := exec.Command("/bin/echo", "hello").Output(); return len(out) },
		func() int {
			response, err := http.Get(url)
			if err != nil {
				panic(err)
			}
			defer response.Body.Close()
			body, _ := io.ReadAll(flate.NewReader(response.Body))
			return bytes.Count(body, []byte("two"))
		},
	}
	rounds := make([]int64, len(jobs))
	fmt.Println("ready")
	for {
		var verb string
		var n int
		if _, err := fmt.Scan(&verb, &n); err != nil {
			return
		}
		switch verb {
		case "load":
			for i := range jobs {
				go func(i int) {
					for first := jobs[i](); n>>i&1 != 0; atomic.AddInt64(&rounds[i], 1) {
						if got := jobs[i](); got != first {
							panic(fmt.Sprintf("wrong: job %d gave %d, not %d", i, got, first))
						}
						time.Sleep(300 * time.Microsecond)
					}
				}(i)
			}
		case "verify":
			for i := range jobs {
				for before := atomic.LoadInt64(&rounds[i]); n>>i&1 != 0 && atomic.LoadInt64(&rounds[i]) < before+2; {
					time.Sleep(500 * time.Microsecond)
				}
			}
		case "signals":
			pprof.StartCPUProfile(io.Discard)
		case "work":
			var done sync.WaitGroup
			for i := 1; i <= 4; i++ {
				done.Add(1)
				go func(i int) { defer done.Done(); known(n, &sink[512*i]) }(i)
			}
			done.Wait()
		case "faults":
			faults(n)
		}
		fmt.Println("ok")
	}
}

// Command shop is the example of `branchd demo` and of the manual: a service that prices
// orders. It makes up its own customers, and runs until its input is closed.
package main

import (
	"flag"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"sync/atomic"
	"syscall"
	"time"
)

var served atomic.Int64

func main() {
	length := flag.Duration("for", 0, "run for this long instead, and print what an order cost")
	flag.Parse()
	for worker := range uint64(2) {
		go serve(rand.New(rand.NewPCG(worker, 1)))
	}
	if *length > 0 {
		time.Sleep(*length)
		printCost()
		return
	}
	fmt.Println("ready")
	_, _ = io.Copy(io.Discard, os.Stdin)
}

// printCost gives CPU time, which other work on the machine disturbs less than it does a rate.
func printCost() {
	var usage syscall.Rusage
	_ = syscall.Getrusage(syscall.RUSAGE_SELF, &usage) // it fails only on wrong arguments
	fmt.Printf("%d ns of CPU for each order\n", (usage.Utime.Nano()+usage.Stime.Nano())/max(served.Load(), 1))
}

func serve(random *rand.Rand) {
	requests := make([]string, 4096)
	for i := range requests {
		requests[i] = randomRequest(random)
	}
	prices := newPriceList()
	for {
		for _, request := range requests {
			if _, err := handle(request, prices); err != nil && verbose {
				fmt.Println(err)
			}
		}
		served.Add(int64(len(requests)))
		time.Sleep(time.Millisecond)
	}
}

var verbose = os.Getenv("VERBOSE") != ""

func randomRequest(random *rand.Rand) string {
	countries := []string{"US", "US", "US", "US", "US", "US", "DE", "DE", "FR", "JP"}
	request := countries[random.IntN(len(countries))]
	for range 1 + random.IntN(6) {
		request += fmt.Sprintf(" %dx%d", 1+random.IntN(12), int(random.ExpFloat64()*160))
	}
	if random.IntN(100) == 0 {
		request += " oops"
	}
	return request
}

// Command service is the example that `branchd demo` profiles: a shop that prices
// orders. It makes up its own customers, and runs until its input is closed.
package main

import (
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"time"
)

func main() {
	for worker := range uint64(2) {
		go serve(rand.New(rand.NewPCG(worker, 1)))
	}
	fmt.Println("ready")
	_, _ = io.Copy(io.Discard, os.Stdin)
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

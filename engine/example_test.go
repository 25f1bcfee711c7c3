package engine_test

import (
	"errors"
	"fmt"
	"log"
	"os"
	"time"

	"github.com/branchd/branchd/engine"
	"github.com/branchd/branchd/engine/golang"
	"github.com/branchd/branchd/internal/process"
)

// This counts a process's calls for a second. The example's own has no counters.
func ExampleSet_Open() {
	p, err := process.Open(os.Getpid())
	if err != nil {
		log.Fatal(err)
	}
	defer p.Close()

	engines := engine.Set{golang.Options{}.Engine()}
	all, err := engines.Open(p, engine.Options{})
	if errors.Is(err, engine.ErrNotPrepared) {
		fmt.Printf("%v: %s\n", err, engines.HowToPrepare())
	} else if err != nil {
		log.Print(err) // other engines may still have given counters
	}
	for _, counters := range all {
		if err := printCalls(counters, time.Second); err != nil {
			log.Print(err)
		}
		counters.Close()
	}
	// Output: the process has no counters: build a Go program with `branchd go build`
}

func printCalls(counters *engine.Counters, window time.Duration) error {
	lease, err := counters.Lease()
	if err != nil {
		return err
	}
	time.Sleep(window)
	lease.End()
	counts, err := lease.Counts()
	for _, file := range counts.Files {
		for _, f := range file.Functions {
			fmt.Println(f.Name, f.Calls, f.Evidence)
		}
	}
	return err
}

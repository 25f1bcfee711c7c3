package merge_test

import (
	"fmt"
	"time"

	"github.com/branchd/branchd/branch"
	"github.com/branchd/branchd/merge"
)

// counted returns what an engine reads of this code:
//
//	10 func get(key string) []byte {
//	11	if !cached(key) {
//	12		load(key)
//	13	}
//	14	return cache[key]
//	15 }
func counted(misses, hits uint64) []branch.File {
	return []branch.File{{
		Name: "shop/cache.go", Path: "/src/cache.go", Hash: "5e1f", Watched: 10 * time.Second,
		Functions: []branch.Function{{
			Name: "shop.get", Lines: branch.LineRange{First: 10, Last: 15}, Calls: misses + hits, Evidence: branch.Exact,
			Decisions: []branch.Decision{{
				Line: 11, Column: 2, Kind: "if", Text: "!cached(key)", Evidence: branch.Exact,
				Outcomes: []branch.Outcome{
					{Name: "true", Count: misses, Encloses: []branch.LineRange{{First: 12, Last: 12}}},
					{Name: "false", Count: hits},
				},
			}},
		}},
	}}
}

// Samples on line 12 give their time to the outcome that encloses it.
func ExampleJoin() {
	at := func(line int, cpu time.Duration) branch.Stack {
		frame := branch.Frame{Function: "shop.get", File: "/src/cache.go", Line: line, StartLine: 10}
		return branch.Stack{Locations: []*branch.Location{{Frames: []branch.Frame{frame}}}, CPU: cpu}
	}
	samples := branch.Samples{Stacks: []branch.Stack{at(12, 900*time.Millisecond), at(14, 100*time.Millisecond)}}

	p := merge.Join(samples, []branch.Counts{{Files: counted(30, 970)}})

	get := p.Files[0].Functions[0]
	miss := get.Decisions[0].Outcomes[0]
	fmt.Printf("%d of %d calls took %v of %v\n", miss.Count, get.Calls, miss.CPU, get.CPU)
	// Output: 30 of 1000 calls took 900ms of 1s
}

func ExampleSum() {
	var sum merge.Sum
	sum.Add(&branch.Profile{Target: "shop", Files: counted(30, 970)})
	sum.Add(&branch.Profile{Target: "shop", Files: counted(5, 495)})

	p := sum.Profile()
	fmt.Println(p.Target, "over", p.Files[0].Watched)
	for _, o := range p.Files[0].Functions[0].Decisions[0].Outcomes {
		fmt.Println(o.Name, o.Count)
	}
	// Output:
	// 2 profiles of shop over 20s
	// true 35
	// false 1465
}

package pprofexport_test

import (
	"bytes"
	"fmt"
	"log"
	"os"

	"github.com/google/pprof/profile"

	"github.com/branchd/branchd/branch"
	"github.com/branchd/branchd/pprofexport"
)

// This lists the outcomes that a stored profile did not see.
func ExampleRead() {
	file, err := os.Open("testdata/version1.pb.gz")
	if err != nil {
		log.Fatal(err)
	}
	defer file.Close()
	p, err := pprofexport.Read(file)
	if err != nil {
		log.Fatal(err)
	}
	for _, source := range p.Files {
		for _, function := range source.Functions {
			for _, d := range function.Decisions {
				for _, o := range d.Outcomes {
					if o.Count == 0 && d.Evidence == branch.Exact {
						fmt.Printf("%s:%d: %s %s\n", source.Name, d.Line, d.Kind, o.Name)
					}
				}
			}
		}
	}
	// Output:
	// example.com/app/main.go:6: range exhausted
	// example.com/app/main.go:22: and evaluated
	// example.com/app/main.go:22: and skipped
}

// Any reader of pprof sees an outcome as a frame of its own.
func ExampleWrite() {
	p := &branch.Profile{Files: []branch.File{{
		Name: "shop/cache.go",
		Functions: []branch.Function{{Name: "shop.get", Decisions: []branch.Decision{{
			Line: 11, Column: 2, Kind: "if", Evidence: branch.Exact,
			Outcomes: []branch.Outcome{{Name: "true", Count: 30}, {Name: "false", Count: 970}},
		}}}},
	}}}
	var file bytes.Buffer
	if err := pprofexport.Write(&file, p); err != nil {
		log.Fatal(err)
	}

	stored, err := profile.Parse(&file)
	if err != nil {
		log.Fatal(err)
	}
	branches, _ := stored.SampleIndexByName("branches")
	for _, s := range stored.Sample {
		fmt.Println(s.Value[branches], s.Location[0].Line[0].Function.Name)
	}
	// Output:
	// 30 [if true] shop/cache.go:11:2
	// 970 [if false] shop/cache.go:11:2
}

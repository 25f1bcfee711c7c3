package html

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/branchd/branchd/branch"
)

const (
	hotFile  = "example.com/shop/checkout/cart.js"
	longFile = "example.com/shop/generated/a_table_of_prices_with_a_long_name.js"
)

// A variant is one kind of report, which figures, addresses and layout are all tested on.
type variant struct {
	name     string
	evidence branch.Evidence
	noSource bool
}

var variants = []variant{
	{name: "exact", evidence: branch.Exact}, {name: "derived", evidence: branch.Derived},
	{name: "burst", evidence: branch.Burst}, {name: "partial", evidence: branch.Partial},
	{name: "lbr", evidence: branch.LBR}, {name: "missing source", evidence: branch.Exact, noSource: true},
}

// store returns a program of many files, two of them named cart.js, whose functions call each other in a ring.
func (v variant) store(t *testing.T) *branch.Profile {
	hot := cart(t, hotFile)
	clauses := hot.Functions[1].Decisions[0].Outcomes
	clauses[0].Text, clauses[1].Text = "'half'", `"…"`
	files := []branch.File{hot, cart(t, "example.com/shop/old/cart.js"), long(t)}
	for i := range 7 {
		files = append(files, saved(t, t.TempDir(), fmt.Sprintf("example.com/shop/part%d.js", i), []byte("// nothing\n")))
	}
	samples := ringSamples(hot)
	for i := range files {
		switch file := &files[i]; v.evidence {
		case branch.LBR:
			samples.Branches = machineCode("sort")
		case branch.Derived:
			*file = withBound(withEvidence(*file, v.evidence), 10)
		default:
			*file = withEvidence(*file, v.evidence)
		}
		if v.noSource {
			must(t, os.Remove(files[i].Path))
		}
	}
	return joined(samples, files...)
}

// long returns a file of 1,200 lines, whose only decision is on line 1,101.
func long(t *testing.T) branch.File {
	file := saved(t, t.TempDir(), longFile, []byte(strings.Repeat("\n", 1099)+"function late(a, b) {\n  return a && b;\n}"+strings.Repeat("\n", 99)))
	file.Functions = []branch.Function{function("late", 1100, 1102, 9_000_000,
		decision(1101, 12, "and", "a && b", way("evaluated", 7_470_000), way("skipped", 1_530_000)))}
	file.Lines = []branch.LineCount{{Line: 1101, Count: 9_000_000}}
	return file
}

// ringSamples returns 10 s of them. Folding drops refund from most of its stacks, and
// starting at counted code drops main from all but 2%.
func ringSamples(file branch.File) branch.Samples {
	in := func(function, line int) branch.Frame {
		f := file.Functions[function]
		return branch.Frame{Function: f.Name, File: file.Path, StartLine: f.Lines.First, Line: line}
	}
	const total, price, refund = 0, 1, 2
	main := branch.Frame{Function: "main.main", File: "/app/main.js", StartLine: 1, Line: 5}
	cached := branch.Frame{Function: "priceCache", File: "/app/cache.js", StartLine: 1, Line: 2}
	ring := []branch.Frame{main, in(total, 9), in(price, 18), in(refund, 29), in(total, 9)}
	return branch.Samples{Event: "cpu-clock (eBPF)", Period: period, Stacks: []branch.Stack{
		stackOf(280, slices.Concat(ring, []branch.Frame{in(price, 22)})...),
		stackOf(30, main, in(total, 9), in(price, 18), in(refund, 26)),
		stackOf(400, main, in(total, 9), in(price, 18)),
		stackOf(170, main, in(total, 8)),
		stackOf(100, main, in(total, 8), cached),
		stackOf(20, main),
	}}
}

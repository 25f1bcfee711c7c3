package main

import (
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"strings"
)

// The programs for probes are made up, in C and in Go alike, so that each jump's bias is
// known: every decision is `if (VALUE < LIMIT)` on a line of its own, and counts its two
// ways for itself. A step of the program is one call of each function.
//
// For each line "NAME THREADS STEPS" on its input, a program prints the nanoseconds of
// wall time that this took and a checksum. NAME is "steps". With "truth" it prints its
// counts instead, and with "stall" the longest that 256 steps took since it was last asked.
// "steady" gives what the first thread's last steps would have taken at their median pace.

const (
	knownFunctions = 20
	// Of a function's decisions, the last two are inside the first.
	knownDecisions = 8
)

// A knownProgram is a built program, with the decision on each line of its source.
type knownProgram struct {
	name, path string
	decisions  map[int]int
}

// condition gives a decision's VALUE, of 16 bits, and its LIMIT.
func condition(random *rand.Rand) (value string, limit int) {
	// Half are nearly one-way, as in real code, and the rest anywhere.
	limit = 1000 + random.IntN(63000)
	if random.IntN(2) == 0 {
		limit = 10 + random.IntN(3000)
		if random.IntN(2) == 0 {
			limit = 1<<16 - limit
		}
	}
	odd := random.Uint32() | 1
	switch random.IntN(5) {
	case 0: // a fixed pattern
		return fmt.Sprintf("(step * %d >> 8) & 0xffff", odd), limit
	case 1: // runs of four steps that go the same way
		return fmt.Sprintf("mix((step >> 2) + %d)", odd), limit
	}
	return fmt.Sprintf("mix(step * %d)", odd), limit
}

func (b *bench) buildKnown(language string, seed uint64) knownProgram {
	random := rand.New(rand.NewPCG(seed, 0))
	lines := strings.Split(string(must(os.ReadFile("probe/known."+language+".txt"))), "\n")
	p := knownProgram{path: b.path(fmt.Sprint("known-", language, seed)), decisions: map[int]int{}}
	p.name = map[string]string{"c": "C", "go": "Go"}[language]
	function := map[string]string{
		"c":  "__attribute__((noinline)) static void %s(uint64_t step, volatile uint64_t *n) {",
		"go": "func %s(step uint64, n *counts) {",
	}[language]
	calls := []string{fmt.Sprintf(function, "all")}
	for f := range knownFunctions {
		calls = append(calls, fmt.Sprintf("f%d(step, n);", f))
		lines = append(lines, fmt.Sprintf(function, fmt.Sprint("f", f)))
		// decide writes a decision, with others inside its first way.
		var decide func(d int, inside ...int)
		decide = func(d int, inside ...int) {
			id := f*knownDecisions + d
			value, limit := condition(random)
			lines = append(lines, fmt.Sprintf("if ((%s) < %d) {", value, limit))
			p.decisions[len(lines)] = id
			lines = append(lines, fmt.Sprintf("n[%d]++;", 2*id))
			for _, inner := range inside {
				decide(inner)
			}
			lines = append(lines, "} else {", fmt.Sprintf("n[%d]++;", 2*id+1), "}")
		}
		decide(0, knownDecisions-2, knownDecisions-1)
		for d := 1; d < knownDecisions-2; d++ {
			decide(d)
		}
		lines = append(lines, "}")
	}
	source := p.path + "." + language
	must(0, os.WriteFile(source, []byte(strings.Join(append(append(lines, calls...), "}\n"), "\n")), 0o644))
	if language == "c" {
		output(exec.Command("gcc", "-O2", "-g", "-pthread", "-o", p.path, source))
	} else {
		output(exec.Command("go", "build", "-o", p.path, source))
	}
	return p
}

package merge

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/branchd/branchd/branch"
)

func lines(first, last int) branch.LineRange { return branch.LineRange{First: first, Last: last} }

func outcome(name string, count uint64, encloses ...branch.LineRange) branch.Outcome {
	return branch.Outcome{Name: name, Count: count, Encloses: encloses}
}

func decision(line int, kind branch.Kind, outcomes ...branch.Outcome) branch.Decision {
	return branch.Decision{Line: line, Column: 2, Kind: kind, Evidence: branch.Exact, Outcomes: outcomes}
}

// exampleFile has the counts of this code:
//
//	 1 var hook = func() { work() }
//	10 func walk(n *node) {
//	11     if n == nil {
//	12         return
//	13     }
//	14     for c := range n.children {
//	15         visit(func() {
//	16             if c.leaf {
//	17                 work()
//	18             }
//	19         })
//	20         walk(c)
//	21     }
//	22     work()
//	23 }
func exampleFile() branch.File {
	return branch.File{
		Name: "app/a.go", Path: "/src/a.go", Hash: "aa", Watched: time.Second,
		Functions: []branch.Function{
			{Name: "init", TopLevel: true, Lines: lines(1, 23), Evidence: branch.Exact},
			{Name: "hook", Lines: lines(1, 1), Column: 12, Evidence: branch.Exact},
			{Name: "walk", Lines: lines(10, 23), Column: 1, Calls: 10, Evidence: branch.Exact, Decisions: []branch.Decision{
				decision(11, "if", outcome("true", 6, lines(12, 12)), outcome("false", 4, lines(14, 22))),
				decision(14, "range", outcome("body", 9, lines(15, 20)), outcome("exhausted", 4)),
			}},
			{Name: "walk.func1", Lines: lines(15, 19), Column: 9, Calls: 9, Evidence: branch.Exact, Decisions: []branch.Decision{
				decision(16, "if", outcome("true", 9, lines(17, 17)), outcome("false", 0)),
			}},
		},
		Lines: []branch.LineCount{{Line: 11, Count: 10}, {Line: 12, Count: 6}},
	}
}

func countsOf(files ...branch.File) []branch.Counts { return []branch.Counts{{Files: files}} }

func frame(function string, startLine, line int) branch.Frame {
	return branch.Frame{Function: function, File: "/src/a.go", StartLine: startLine, Line: line}
}

// stack takes frames root first.
func stack(cpu time.Duration, frames ...branch.Frame) branch.Stack {
	s := branch.Stack{Count: 1, CPU: cpu}
	for _, f := range slices.Backward(frames) {
		s.Locations = append(s.Locations, &branch.Location{Frames: []branch.Frame{f}})
	}
	return s
}

func samplesOf(stacks ...branch.Stack) branch.Samples { return branch.Samples{Stacks: stacks} }

// times returns the time of each function and outcome that has any.
func times(p *branch.Profile) map[string]time.Duration {
	found := map[string]time.Duration{}
	for _, file := range p.Files {
		for _, f := range file.Functions {
			found[f.Name] += f.CPU
			for _, d := range f.Decisions {
				for _, o := range d.Outcomes {
					found[fmt.Sprint(d.Line, " ", o.Name)] += o.CPU
				}
			}
		}
	}
	maps.DeleteFunc(found, func(_ string, cpu time.Duration) bool { return cpu == 0 })
	return found
}

func spell(steps []branch.Step) string {
	var words []string
	for _, s := range steps {
		words = append(words, fmt.Sprint(s.Line, " ", s.Outcome))
	}
	return strings.Join(words, ", ")
}

func TestJoinPlacesFrames(t *testing.T) {
	for _, c := range []struct {
		name            string
		frame           branch.Frame
		function, steps string
	}{
		{"a condition", frame("walk", 10, 11), "walk", ""},
		{"a block", frame("walk", 10, 12), "walk", "11 true"},
		{"after a guard", frame("walk", 10, 22), "walk", "11 false"},
		{"nested outcomes", frame("walk", 10, 20), "walk", "11 false, 14 body"},
		{"a closure", frame("x", 15, 17), "walk.func1", "16 true"},
		{"a closure's first line", frame("x", 15, 15), "walk.func1", ""},
		{"the call that takes the closure", frame("x", 10, 15), "walk", "11 false, 14 body"},
		{"no start line, inside a closure", frame("x", 0, 17), "walk.func1", "16 true"},
		{"no start line, on a shared line", frame("x", 0, 15), "walk", "11 false, 14 body"},
		{"no start line, but a name", frame("walk.func1", 0, 15), "walk.func1", ""},
		{"a range-over-func body", frame("walk-range1", 14, 20), "walk", "14 body"},
		{"that body on the closure's line", frame("walk-range1", 14, 15), "walk", "14 body"},
		{"a function on the file's first line", frame("x", 1, 1), "hook", ""},
		{"outside any function", frame("init", 3, 5), "init", ""},
		{"no line", frame("walk", 10, 0), "", ""},
		{"another file", branch.Frame{Function: "walk", File: "/other/a.go", StartLine: 10, Line: 12}, "", ""},
	} {
		t.Run(c.name, func(t *testing.T) {
			p := Join(samplesOf(stack(1, c.frame)), countsOf(exampleFile()))
			steps, counted := p.Enclosing[c.frame]
			if spell(steps) != c.steps || counted != (c.function != "") {
				t.Errorf("enclosed by %q (counted: %v), want %q", spell(steps), counted, c.steps)
			}
			for _, f := range p.Files[0].Functions {
				if (f.CPU > 0) != (f.Name == c.function) {
					t.Errorf("%s has %v, and the frame is in %q", f.Name, f.CPU, c.function)
				}
			}
		})
	}
}

func TestJoinChargesEachSampleOnce(t *testing.T) {
	inlined := stack(1000, frame("walk", 10, 15))
	inlined.Locations[0].Frames = []branch.Frame{frame("walk.func1", 15, 17), frame("walk", 10, 15)}
	p := Join(samplesOf(
		stack(1, frame("walk", 10, 20), frame("walk", 10, 20), frame("walk", 10, 12)),
		stack(10, frame("walk", 10, 14), branch.Frame{Function: "iterator"}, frame("walk-range1", 14, 20)),
		stack(100, frame("walk.func1", 15, 17)), // on a goroutine of its own
		inlined,
	), countsOf(exampleFile()))
	want := map[string]time.Duration{"walk": 1011, "11 true": 1, "11 false": 1011, "14 body": 1011, "walk.func1": 1100, "16 true": 1100}
	if got := times(p); !maps.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestHotPath(t *testing.T) {
	for _, c := range []struct {
		cpuByLine map[int]time.Duration
		want      string
	}{
		{map[int]time.Duration{20: 5, 22: 2, 12: 3}, "11 false, 14 body"},
		{map[int]time.Duration{20: 2, 22: 5}, "11 false"},
		{map[int]time.Duration{12: 5, 20: 2}, "11 true"},
		{map[int]time.Duration{11: 9, 20: 2}, ""},
	} {
		var samples branch.Samples
		for line, cpu := range c.cpuByLine {
			samples.Stacks = append(samples.Stacks, stack(cpu, frame("walk", 10, line)))
		}
		if got := spell(Join(samples, countsOf(exampleFile())).Files[0].Functions[2].HotPath); got != c.want {
			t.Errorf("%v: got %q, want %q", c.cpuByLine, got, c.want)
		}
	}
}

func TestJoinMatchesEveryPathOfAFile(t *testing.T) {
	trimmed := exampleFile()
	trimmed.Path = "app/a.go"
	other := frame("walk", 10, 12)
	other.File = trimmed.Path
	var total Total
	total.Add(countsOf(exampleFile())[0])
	total.Add(countsOf(trimmed)[0])
	p := Join(samplesOf(stack(1, frame("walk", 10, 12)), stack(10, other)), []branch.Counts{total.Counts()})
	if len(p.Files) != 1 || times(p)["11 true"] != 11 || p.Files[0].Functions[2].Calls != 20 {
		t.Errorf("got %d files with times %v", len(p.Files), times(p))
	}
}

func TestJoinKeepsVersionsApart(t *testing.T) {
	edited := exampleFile()
	edited.Hash = "00"
	p := Join(samplesOf(stack(1, frame("walk", 10, 12))), countsOf(exampleFile(), edited))
	if want := []branch.File{edited, exampleFile()}; !reflect.DeepEqual(p.Files, want) || len(times(p)) > 0 {
		t.Errorf("got %+v, want both versions, and no guess at their times", p.Files)
	}
	if notes := p.Notes.String(); !strings.Contains(notes, "no time") || !strings.Contains(notes, "kept apart") {
		t.Errorf("notes: %s", notes)
	}
}

func TestJoinGathersNotesOnce(t *testing.T) {
	c := branch.Counts{Notes: branch.Notes{{Cause: "b"}}, Skipped: []branch.SkippedFile{{Name: "big.go", Reason: "too large"}}}
	p := Join(branch.Samples{Notes: branch.Notes{{Cause: "a"}}}, []branch.Counts{c, c})
	if !slices.Equal(p.Notes.Lines(), []string{"a", "b"}) || !slices.Equal(p.Skipped, c.Skipped) {
		t.Errorf("got %v and %v", p.Notes, p.Skipped)
	}
}

// Functions that share a line overlap without nesting, so the ranges here are arbitrary.
func TestNestAgreesWithSearch(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 300 {
		n := make(nest[int], random.IntN(12))
		for i := range n {
			first := random.IntN(20)
			n[i] = span[int]{lines: lines(first, first+random.IntN(10)), item: i}
		}
		n = n.link()
		for line := range 31 {
			want := slices.DeleteFunc(slices.Clone(n), func(s span[int]) bool { return !holds(s.lines, line) })
			if got := n.around(line); !slices.Equal(got, want) {
				t.Fatalf("line %d of %v: got %v, want %v", line, n, got, want)
			}
		}
	}
}

// BenchmarkJoin adds up two processes of 200,000 decisions, and places 10,000 stacks 20 deep.
func BenchmarkJoin(b *testing.B) {
	const files, functions = 2000, 50 // of two decisions
	for b.Loop() {
		b.StopTimer()
		counts := make([]branch.Counts, 2)
		for i := range 2 * files {
			file := branch.File{Name: fmt.Sprint(i / 2), Path: fmt.Sprint(i / 2)}
			for j := range functions {
				line := 10 * j
				file.Functions = append(file.Functions, branch.Function{Lines: lines(line+1, line+9), Decisions: []branch.Decision{
					decision(line+2, "if", outcome("true", 1, lines(line+3, line+7)), outcome("false", 1)),
					decision(line+4, "if", outcome("true", 1, lines(line+5, line+5)), outcome("false", 1)),
				}})
			}
			counts[i%2].Files = append(counts[i%2].Files, file)
		}
		locations := make([]*branch.Location, 5*files)
		for i := range locations {
			locations[i] = &branch.Location{Frames: []branch.Frame{{File: fmt.Sprint(i / 5), StartLine: i%5*10 + 1, Line: i%5*10 + 5}}}
		}
		var samples branch.Samples
		for i := range 10_000 {
			samples.Stacks = append(samples.Stacks, branch.Stack{CPU: 1, Locations: locations[i%9_980:][:20]})
		}
		b.StartTimer()
		Join(samples, counts)
	}
}

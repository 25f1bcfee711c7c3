package html

import (
	"bytes"
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"syscall"
	"testing"
	"time"

	"github.com/branchd/branchd/branch"
	"github.com/branchd/branchd/internal/report"
)

var measure = flag.Int("measure", 5000, "time the report of this many decisions")

// large makes up a program with its source. A tenth of the decisions are in one file, and
// the rest in files of 200. There is a stack of 20 frames for every five decisions.
func large(t testing.TB, decisions int) *branch.Profile {
	const perFunction = 10
	var (
		random  = rand.New(rand.NewPCG(1, 2))
		words   = []string{"node", "token", "scope", "count", "index", "flags", "parent", "length", "kind", "value", "next", "limit"}
		word    = func() string { return words[random.IntN(len(words))] + strconv.Itoa(random.IntN(50)) }
		dir     = t.TempDir()
		files   []branch.File
		callers [][]*branch.Location
	)
	for made := 0; made < decisions; {
		var (
			text      bytes.Buffer
			functions []branch.Function
			lines     []branch.LineCount
			line      = 1
			name      = fmt.Sprintf("app/part%d/file%d.js", len(files)/20, len(files))
		)
		for end := min(max(made+200, decisions/10), decisions); made < end; line += 3*perFunction + 2 {
			calls := uint64(random.IntN(3)) << random.IntN(24)
			f := function(fmt.Sprintf("visit%d_%s", made, word()), line, line+3*perFunction+1, calls)
			fmt.Fprintf(&text, "function %s() {\n", f.Name)
			var places []*branch.Location
			for i := range perFunction {
				at, taken := line+1+3*i, random.Uint64N(calls+1)
				condition := fmt.Sprintf("%s.%s > %d", word(), word(), made)
				fmt.Fprintf(&text, "  if (%s) {\n    %s = %s(%s, '%s');\n  }\n", condition, word(), word(), word(), word())
				f.Decisions = append(f.Decisions, decision(at, 3, "if", condition, way("true", taken, at+1, at+1), way("false", calls-taken)))
				lines = append(lines, branch.LineCount{Line: at, Count: calls}, branch.LineCount{Line: at + 1, Count: taken})
				places = append(places, &branch.Location{Frames: []branch.Frame{{Function: f.Name, File: dir + "/" + name, StartLine: line, Line: at + 1}}})
				made++
			}
			text.WriteString("}\n")
			functions, callers = append(functions, f), append(callers, places)
		}
		file := saved(t, dir, name, text.Bytes())
		file.Functions, file.Lines = functions, lines
		files = append(files, file)
	}
	samples := branch.Samples{Event: "cpu-clock (eBPF)", Period: period}
	for range decisions / 5 {
		stack := branch.Stack{Count: 1, CPU: period}
		for f := 0; len(stack.Locations) < 20; {
			call := min(int(random.ExpFloat64()/2), perFunction-1)
			stack.Locations = append(stack.Locations, callers[f][call])
			f = (f*31 + call + 1) % len(callers)
		}
		slices.Reverse(stack.Locations)
		samples.Stacks = append(samples.Stacks, stack)
	}
	return joined(samples, files...)
}

// TestSpeed asserts only that each step did its work. It prints the times in docs/performance.md.
func TestSpeed(t *testing.T) {
	p := large(t, *measure)
	before := ownCPU(t)
	written := page(t, p, report.Options{})
	t.Logf("%d decisions in %d files: %.1f MB, written with %.1f s of CPU", *measure, len(p.Files), float64(len(written))/1e6, (ownCPU(t) - before).Seconds())

	const rounds = 3
	steps := []struct{ name, action, selector, want string }{
		{"open", "", ".tiles", "Decisions"},
		{"open the flame graph", "location.hash = '#flame'", ".frame.hot", "visit0_"},
		{"zoom", "document.querySelectorAll('.frame')[6].click()", ".frame.above", "All samples"},
		{"open the decisions", "location.hash = '#decisions'", ".table .window", "exact"},
		{"sort by bias", "document.querySelectorAll('.table .header button')[1].click()", "[aria-sort]", "Bias"},
		{"sort by place", "[...document.querySelectorAll('.table .header button')].at(-1).click()", "[aria-sort]", "Place"},
		{"search", "const box = document.querySelector('section:not([hidden]) input'); box.value = 'token7 scope'; box.dispatchEvent(new Event('input'))", "[role=status]", " of "},
		{"scroll", "document.querySelector('.table').scrollTop += 20000", ".table .window", "token7"},
		{"open the largest file", "location.hash = '#source?file=app/part0/file0.js'", ".code .window", "if ("},
	}
	// A step lasts until the frame after the one that shows its result.
	const drawn = "for (let i = 0; i < 2; i += document.querySelector('main').ariaBusy === 'false') await new Promise(requestAnimationFrame);"
	cpu, elapsed := make([][]time.Duration, len(steps)), make([][]time.Duration, len(steps))
	b := startBrowser(t, chromium)
	for range rounds {
		for i, step := range steps {
			start, before := time.Now(), b.busy()
			if step.action == "" {
				b.open(written, "")
				before = 0 // each page counts anew
			}
			b.eval("(async () => { " + step.action + "; " + drawn + " })()")
			cpu[i], elapsed[i] = append(cpu[i], b.busy()-before), append(elapsed[i], time.Since(start))
			b.sees(step.selector, step.want)
		}
	}
	for i, step := range steps {
		slices.Sort(cpu[i])
		slices.Sort(elapsed[i])
		t.Logf("%-22s %4d ms of the main thread (%d to %d), %d ms elapsed", step.name,
			cpu[i][rounds/2].Milliseconds(), cpu[i][0].Milliseconds(), cpu[i][rounds-1].Milliseconds(), elapsed[i][rounds/2].Milliseconds())
	}
}

func ownCPU(t *testing.T) time.Duration {
	var usage syscall.Rusage
	must(t, syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

// busy returns the CPU time of the page's main thread: parsing, scripts, style and layout.
func (b *browser) busy() time.Duration {
	seconds, err := strconv.ParseFloat(b.call("busy"), 64)
	must(b.t, err)
	return time.Duration(seconds * float64(time.Second))
}

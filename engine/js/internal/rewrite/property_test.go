package rewrite

import (
	"encoding/json"
	"flag"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/branchd/branchd/branch"
)

var (
	seed      = flag.Uint64("seed", 1, "of the random programs")
	decisions = flag.Int("decisions", 1200, "how many the random programs hold")
	rounds    = flag.Int("rounds", 100, "how often each random function is called")
)

func TestRandomProgramsAgreeWithTheirTwins(t *testing.T) {
	t.Parallel()
	t.Run("few sites", func(t *testing.T) { playTwins(t, Options{}) })
	t.Run("exact lines", func(t *testing.T) { playTwins(t, Options{ExactLines: EveryLine}) })
}

func playTwins(t *testing.T, options Options) {
	g := generator{Rand: rand.New(rand.NewPCG(*seed, 0))}
	program := g.program(*decisions)
	result := instrumentWith(t, program.plain, options)
	lines := strings.Split(program.plain, "\n")
	rewritten, twin := save(t, "rewritten.cjs", result.Code), save(t, "twin.cjs", []byte(program.twin))

	for _, runtime := range runtimes {
		t.Run(runtime, func(t *testing.T) {
			type report struct {
				Digest, Seed int
				Counts       map[string][]uint64
				Lines        map[string]uint64
			}
			play := func(counters int, file string, toggle ...string) (r report, values []uint64) {
				out, values := run(t, runtime, counters, append([]string{"testdata/twins.cjs", file, fmt.Sprint(*rounds)}, toggle...)...)
				if err := json.Unmarshal([]byte(out), &r); err != nil {
					t.Fatal(err)
				}
				return r, values
			}
			want, _ := play(0, twin)
			on, values := play(result.Unit.Counters, rewritten)
			off, _ := play(0, rewritten)
			switched, _ := play(result.Unit.Counters, rewritten, "toggle")
			for name, got := range map[string]report{"on": on, "off": off, "switched": switched} {
				if got.Digest != want.Digest || got.Seed != want.Seed {
					t.Errorf("with counters %s, the program does not do what its twin does", name)
				}
			}

			file := resolve(t, result.Unit, values)
			checkLines(t, lines, file, want.Lines, options.ExactLines != nil)
			all, derived := decisionsOf(file), 0
			if want := strings.Count(program.plain, "/*"); len(all) != want {
				t.Errorf("found %d decisions of %d", len(all), want)
			}
			for _, d := range all {
				before := strings.TrimSuffix(lines[d.Line-1][:d.Column-1], "*/")
				counts := append(want.Counts[before[strings.LastIndex(before, "*")+1:]], make([]uint64, 5)...)
				if d.Evidence == branch.Derived {
					derived++
				}
				for i, o := range d.Outcomes {
					if mayBeShort := d.Evidence == branch.Derived && o.Name == "unused"; o.Count > counts[i] || o.Count < counts[i] && !mayBeShort {
						t.Fatalf("%s %s at column %d counted %d, and its twin %d:\n%s", d.Kind, o.Name, d.Column, o.Count, counts[i], lines[d.Line-1])
					}
				}
			}
			t.Logf("%d decisions, %d of them reached and %d derived", len(all), len(want.Counts), derived)
		})
	}
}

// checkLines compares the count of each numbered line with its twin's.
func checkLines(t *testing.T, lines []string, file branch.File, twin map[string]uint64, exact bool) {
	counts := map[int]branch.LineCount{}
	for _, l := range file.Lines {
		counts[l.Line] = l
	}
	numbered, above := 0, 0
	for i, line := range lines {
		_, number, found := strings.Cut(line, "// line ")
		if !found {
			continue
		}
		got, known := counts[i+2]
		if numbered++; got.Count > twin[number] {
			above++
		}
		if !known || got.AtMost && exact || got.Count < twin[number] || got.Count > twin[number] && !got.AtMost {
			t.Fatalf("line %d has %+v, and its twin %d:\n%s", i+2, got, twin[number], strings.Join(lines[max(i-5, 0):i+2], "\n"))
		}
	}
	if numbered == 0 || !exact && above == 0 {
		t.Errorf("of %d lines, %d follow a throw", numbered, above)
	}
}

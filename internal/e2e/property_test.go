package e2e

import (
	"encoding/json"
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
)

var (
	randomDecisions = flag.Int("decisions", 800, "how many decisions the random programs have in all")
	randomWeights   = flag.Bool("weights", false, "also build each random Go program with weights")
)

type place struct{ line, column int }

var marker = regexp.MustCompile(`«(\d+)»|‹(\d+)›`)

// unmark removes the generator's markers, and returns where each stood.
func unmark(marked string) (source string, decisions map[place]int, lines map[int]int) {
	decisions, lines = map[place]int{}, map[int]int{}
	text := strings.Split(marked, "\n")
	for i := range text {
		for at := marker.FindStringSubmatchIndex(text[i]); at != nil; at = marker.FindStringSubmatchIndex(text[i]) {
			if at[2] >= 0 {
				decisions[place{i + 1, at[0] + 1}], _ = strconv.Atoi(text[i][at[2]:at[3]])
			} else {
				lines[i+1], _ = strconv.Atoi(text[i][at[4]:at[5]])
			}
			text[i] = text[i][:at[0]] + text[i][at[1]:]
		}
	}
	return strings.Join(text, "\n"), decisions, lines
}

type selfCounts struct {
	Sum          uint64
	Counts       [][]uint64
	Lines, Calls []uint64
}

func TestRandomGoProgramsAgreeWithTheirTwins(t *testing.T) {
	support := readFile(t, "testdata/programs/support.go")
	for seed, total := uint64(0), 0; total < *randomDecisions; seed++ {
		g := &goGenerator{Rand: rand.New(rand.NewPCG(seed, 0)), panics: seed%2 == 1}
		program := g.program(min(*randomDecisions/2, 1500))
		total += len(g.kinds)
		t.Run(fmt.Sprintf("seed %d, %d decisions", seed, len(g.kinds)), func(t *testing.T) {
			source, decisions, lines := unmark(program.plain)
			dir := newModule(t, map[string]string{"random.go": source, "support.go": support, "twin/random.go": program.twin, "twin/support.go": support})
			var want selfCounts
			check(t, json.Unmarshal([]byte(succeed(t, command(dir, "go", "run", "./twin"))), &want))
			placements := [][]string{{"--placement=direct"}, treeAndValues}
			if *randomWeights { // each set of weights builds the library anew
				placements = append(placements, []string{"--placement=tree", "--weights=branchd.pb.gz"})
			}
			for _, flags := range placements {
				var got selfCounts
				check(t, json.Unmarshal([]byte(succeed(t, command(dir, branchd, slices.Concat([]string{"run"}, flags, []string{"--", "go", "run", "."})...))), &got))
				if got.Sum != want.Sum {
					t.Errorf("%s: the program computes %d, and its twin %d", flags, got.Sum, want.Sum)
				}
				profile := filepath.Join(dir, "branchd.pb.gz")
				report := readReport(t, profile)
				derived := compareDecisions(t, g, report, maps.Clone(decisions), want)
				compareCalls(t, report, want)
				// Nothing is in flight at the end, so only a nil pointer's panics leave a bound.
				if bounded := flags[0] == "--placement=tree" && g.panics; !bounded && derived > 0 || bounded && derived < len(g.kinds)/4 {
					t.Errorf("%s: %d of %d decisions are derived", flags, derived, len(g.kinds))
				}
				compareLines(t, profile, lines, want, false)
			}
			for _, flags := range [][]string{nil, treeAndValues} {
				succeed(t, command(dir, branchd, slices.Concat([]string{"go"}, flags, []string{"build", "-o", "production", "."})...))
				succeed(t, command(dir, branchd, "run", "-o", "production.pb.gz", "--", "./production"))
				profile := filepath.Join(dir, "production.pb.gz")
				compareDecisions(t, g, readReport(t, profile), maps.Clone(decisions), want)
				compareLines(t, profile, lines, want, true)
			}
		})
	}
}

func compareDecisions(t *testing.T, g *goGenerator, report jsonReport, places map[place]int, want selfCounts) (derived int) {
	for _, d := range report.Decisions {
		if path.Base(d.File) != "random.go" {
			continue
		}
		id, known := places[place{d.Line, d.Column}]
		delete(places, place{d.Line, d.Column})
		expected := g.kinds[id] + " " + strings.Trim(fmt.Sprint(want.Counts[id][:g.outcomes[id]]), "[]")
		if d.Evidence == "derived" {
			derived++
		}
		if !known || d.String() != expected || d.Evidence != "exact" && d.Evidence != "derived" {
			t.Errorf("%d:%d: got %s %v, want %s (a decision there: %v)", d.Line, d.Column, d.Evidence, d, expected, known)
		}
	}
	if len(places) > 0 {
		t.Errorf("not reported: %v", places)
	}
	return derived
}

func compareCalls(t *testing.T, report jsonReport, want selfCounts) {
	calls := map[string]uint64{}
	for _, function := range report.Functions {
		calls[strings.TrimSuffix(function.Function, "[...]")] = function.Calls
	}
	for i, expected := range want.Calls[:len(want.Calls)-1] { // each list ends in a filler
		if got := calls[fmt.Sprint("main.f", i)]; got != expected {
			t.Errorf("f%d: got %d calls, want %d", i, got, expected)
		}
	}
}

// compareLines lets a production build give an upper bound, where it says so.
func compareLines(t *testing.T, profile string, lines map[int]int, want selfCounts, production bool) {
	counts := lineCounts(t, profile, "random.go")
	for line, id := range lines {
		got, known := counts[line]
		if !known || got.AtMost && !production || got.Count < want.Lines[id] || got.Count > want.Lines[id] && !got.AtMost {
			t.Errorf("%s: line %d has %+v, want %d", path.Base(profile), line, got, want.Lines[id])
		}
	}
}

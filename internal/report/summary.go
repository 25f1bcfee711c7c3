package report

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/branchd/branchd/branch"
)

// SummaryOptions shape a summary.
type SummaryOptions struct {
	// Path is where the profile was saved. Without it, no next command is suggested.
	Path string
	// Width is the terminal's, in columns. Zero means 80.
	Width int
	Color bool
	// CountersExplained leaves out the advice to build with counters, for when a
	// note says why there are none, or the user asked for none.
	CountersExplained bool
}

// Summary writes the one screen that ends a recording.
func Summary(w io.Writer, p *branch.Profile, o SummaryOptions) error {
	v := newView(p, newPage(o.Width, o.Color))
	v.headline()
	// Notes take their room from the tables.
	notes := v.briefRemarks()
	trial := view{page: newPage(o.Width, false)}
	trial.notes(notes)
	crowded := min(max(strings.Count(trial.out.String(), "\n")-1, 0), 6)
	switch c := totalCoverage(p); {
	case len(p.Files) == 0:
		v.hottestFunctions(8 - crowded/2)
		v.hotPath(8 - (crowded+1)/2)
		if !o.CountersExplained && p.Altered == "" {
			v.adviseCounters()
		}
	case p.Whole:
		v.coverageBars(c)
		// Fewer samples than this rank nothing.
		if v.samples >= 20 {
			v.hottestFunctions(3)
		}
		v.biases(3)
	default:
		v.hottestFunctions(4 - crowded/4)
		v.hotPath(7 - (crowded+1)/2)
		v.biases(5 - (crowded+2)/4)
		v.unseen(c)
	}
	v.notes(notes)
	v.next(o.Path)
	return v.writeTo(w)
}

// biases shows the hottest decisions, each with the way that it goes most.
func (v *view) biases(n int) {
	var rows [][]string
	for _, d := range v.onePerLine(n) {
		most := slices.MaxFunc(d.Outcomes, func(a, b branch.Outcome) int { return cmp.Compare(a.Count, b.Count) })
		rows = append(rows, []string{
			atLeast(abridged(d.decided), d.Evidence), condition(d.Decision),
			bar(most.Count, d.decided, v.width/10), fmt.Sprintf("%4s %s", share(most, d), cutEnd(Escape(most.Name), 12)), v.at(d.file.Name, d.Line),
		})
	}
	v.table([]column{{"times", figure, plain}, {"Hottest decisions", prose, plain}, {"bias", word, accent}, {"", word, plain}, {"", place, faint}}, rows)
}

// onePerLine returns the n hottest decisions, but one of each line. Else one hot `if`
// would fill the table with its operators.
func (v *view) onePerLine(n int) []located {
	var chosen []located
	for _, d := range v.hottest {
		if len(chosen) == n {
			break
		}
		if !slices.ContainsFunc(chosen, func(c located) bool { return c.file == d.file && c.Line == d.Line }) {
			chosen = append(chosen, d)
		}
	}
	return chosen
}

// briefRemarks returns as many remarks as a screen has room for.
func (v *view) briefRemarks() []string {
	const most = 5
	notes := v.remarks()
	switch skipped := v.p.Skipped; {
	case len(skipped) == 1:
		notes = append(notes, explainSkip(v.p, skipped[0]))
	case slices.ContainsFunc(skipped, func(f branch.SkippedFile) bool { return countedInPart(v.p, f) }):
		notes = append(notes, plural(len(skipped), "file")+" lack some or all of their counters; the full report says why")
	case len(skipped) > 1:
		notes = append(notes, plural(len(skipped), "file")+" have no counters; the full report says why")
	}
	if len(notes) > most {
		notes = append(notes[:most-1], fmt.Sprintf("%d more notes are in the full report", len(notes)-most+1))
	}
	return notes
}

func (v *view) next(path string) {
	// What went to a device or a descriptor cannot be read again from there.
	if path == "" || strings.HasPrefix(path, "/dev/") && !strings.HasPrefix(path, "/dev/shm/") {
		return
	}
	file := shellWord(path)
	next := []suggestion{{"branchd report " + file, "the full report"}}
	switch counted := len(v.p.Files) > 0; {
	case counted && v.p.Whole:
		next = append(next, suggestion{"branchd report --format lcov -o lcov.info " + file, "for genhtml or CI"})
	case counted && v.cpu > 0:
		next = append(next, suggestion{"go tool pprof -http=: -sample_index=path " + file, "the flame graph"})
	case v.cpu > 0:
		next = append(next, suggestion{"go tool pprof -http=: " + file, "the flame graph"})
	}
	v.gap = true
	v.paragraph(plain, "Saved "+path+". Next:")
	v.suggest(next...)
}

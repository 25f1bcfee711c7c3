package report

import (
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

// screenLines is the most lines that a summary takes.
const screenLines = 30

// fewestRanked is the samples that a ranking needs to be worth the room of counts.
const fewestRanked = 20

// A part is a table of the summary, and how many rows it gets.
type part struct {
	draw func(v *view, rows int)
	rows int
}

// Summary writes the one screen that ends a recording.
func Summary(w io.Writer, p *branch.Profile, o SummaryOptions) error {
	p = shown(p)
	v := newView(p, newPage(o.Width, o.Color))
	c := totalCoverage(p)
	decisions := func(v *view, n int) { v.biases("times", "Hottest decisions", v.hottest, n) }
	jumps := func(v *view, n int) { v.biases("seen", "Hottest jumps", v.jumps, n) }
	var parts []part
	switch {
	case len(p.Files) == 0:
		parts = []part{{(*view).hottestFunctions, 8}, {(*view).hotPath, 8}, {jumps, 8}}
	case !p.Whole:
		parts = []part{{(*view).hottestFunctions, 4}, {(*view).hotPath, 7}, {decisions, 5}}
	case v.samples >= fewestRanked:
		parts = []part{{(*view).hottestFunctions, 3}, {decisions, 3}}
	default:
		parts = []part{{decisions, 3}}
	}
	parts = append(parts, part{(*view).mispredicted, 4}, part{(*view).misses, 4}, part{(*view).values, 3})
	switch several := countNamed(sharesOf(p, byProcess)) > 1; {
	case several && (len(p.Files) == 0 || v.samples >= fewestRanked):
		parts = slices.Insert(parts, 0, part{(*view).processes, 5})
	case len(p.Files) == 0 && v.system >= v.cpu/4:
		parts = append(parts, part{(*view).hottestInKernel, 3})
	}
	notes := v.briefRemarks()
	draw := func(v *view, parts []part) {
		v.headline()
		v.jumpSource(false)
		if len(p.Files) > 0 && p.Whole {
			v.coverageBars(c)
		}
		for _, part := range parts {
			part.draw(v, part.rows)
		}
		v.gap = true
		if len(p.Files) > 0 && !p.Whole {
			v.unseen(c)
		} else if len(p.Files) == 0 && !o.CountersExplained && p.Altered == "" {
			v.adviseCounters()
		}
		v.notes(notes)
		v.next(o.Path)
	}
	draw(v, v.squeeze(parts, screenLines-v.height(func(v *view) { draw(v, nil) })))
	return v.writeTo(w)
}

// height returns the lines that a drawing takes.
func (v *view) height(draw func(*view)) int {
	trial := *v
	trial.page = newPage(v.width, false)
	draw(&trial)
	return strings.Count(trial.out.String(), "\n")
}

// squeeze fits tables into so many lines. Each gives way in proportion to the rows that it
// asked for. If they are too many even so, the last are left to the full report.
func (v *view) squeeze(parts []part, room int) (kept []part) {
	const fewestRows, overhead = 2, 2 // a title, and an empty line
	var asked []int
	for _, p := range parts {
		if rows := v.height(func(v *view) { p.draw(v, p.rows) }) - 1; rows > 0 {
			kept, asked, room = append(kept, part{p.draw, rows}), append(asked, p.rows), room-rows-overhead
		}
	}
	for room < 0 && len(kept) > 1 {
		fullest := -1
		for i, p := range kept {
			if p.rows > fewestRows && (fullest < 0 || p.rows*asked[fullest] > kept[fullest].rows*asked[i]) {
				fullest = i
			}
		}
		if last := len(kept) - 1; fullest < 0 {
			kept, room = kept[:last], room+kept[last].rows+overhead
		} else {
			kept[fullest].rows, room = kept[fullest].rows-1, room+1
		}
	}
	return kept
}

// biases shows the hottest decisions, each with the way that it goes most.
func (v *view) biases(count, title string, hottest []located, n int) {
	var rows [][]string
	for _, d := range onePerLine(hottest, n) {
		rows = append(rows, []string{strings.TrimSuffix(d.spellTimes(), " "+count), d.title(), bar(d.likeliest().Count, d.decided, v.width/10), d.bias(), v.where(d)})
	}
	v.table([]column{{count, figure, plain}, {title, prose, plain}, {"bias", word, accent}, {"", biasLayout(rows, 3), plain}, {"", place, faint}}, rows)
}

// biasLayout lets a column of biases give way if it names a clause, which can be long.
func biasLayout(rows [][]string, column int) layout {
	if slices.ContainsFunc(rows, func(row []string) bool { return strings.Contains(row[column], " case ") && textWidth(row[column]) > 20 }) {
		return prose
	}
	return word
}

// onePerLine returns the n hottest decisions, but one of each line. Else one hot `if`
// would fill the table with its operators.
func onePerLine(hottest []located, n int) []located {
	var chosen []located
	for _, d := range hottest {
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
	if all, _ := leftOutOf(v.p); len(all) > 0 {
		notes = append(notes, "left out, so with no counts: "+plural(len(all), "function")+"; the full report says why")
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
	case v.p.Whole && slices.ContainsFunc(v.p.Files, func(f branch.File) bool { return f.Hash != "" || f.Build.Key == "" }):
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

package report

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/branchd/branchd/branch"
)

// TextOptions shape a text report.
type TextOptions struct {
	// Width is the terminal's, in columns. Zero means 100.
	Width int
	Color bool
	// Base, unless nil, is an earlier profile to compare with.
	Base *branch.Profile
	// Rows is the length of the main rankings. Zero means 20.
	Rows   int
	Filter Filter
}

const usualRows = 20

// Text writes the report for people.
func Text(w io.Writer, p *branch.Profile, o TextOptions) error {
	p = o.Filter.narrow(shown(p))
	v := newView(p, newPage(cmp.Or(o.Width, 100), o.Color))
	functions, kernel := v.matching(sampledFunctions(p), o.Filter), v.matching(kernelFunctions(p), o.Filter)
	if o.Filter.Active() && len(p.Files)+len(p.Skipped)+len(functions)+len(kernel)+len(v.jumps) == 0 {
		return errNoMatch
	}
	v.filtered = o.Filter.Active()
	listed := cmp.Or(o.Rows, usualRows)
	half, quarter := max(listed/2, 1), max(listed/4, 1)
	v.headline()
	v.gap = false
	v.origin()
	if o.Filter.Active() {
		v.paragraph(faint, "Only what matches "+strings.Join(slices.Concat(o.Filter.Functions, o.Filter.Files), ", ")+" is shown. Shares of CPU are of the whole profile.")
	}
	v.jumpSource(true)
	v.notes(v.remarks())
	if o.Base != nil {
		v.moved(shown(o.Base), listed)
	}
	if p.Whole {
		v.coverageBars(totalCoverage(p))
	}
	if !o.Filter.Active() {
		v.processes(max(half, 2))
		v.threads(half)
	}
	v.functionTimes(first(functions, listed))
	v.more(len(functions) - listed)
	v.kernelTimes(first(kernel, half))
	v.more(len(kernel) - half)
	if !o.Filter.Active() {
		v.hotPath(max(listed, usualRows))
	}
	v.functionPaths(quarter)
	v.jumpPaths(quarter)
	v.outcomes(listed)
	if len(o.Filter.Functions) > 0 {
		v.disassembly(quarter)
	}
	v.jumpOutcomes(listed)
	v.mispredicted(half)
	v.misses(half)
	v.indirectCalls(quarter)
	v.values(listed)
	v.more(len(v.sites) - listed)
	a := answersOf(p, v.hottest, v.jumps)
	v.balanced(a, half)
	v.oneWay(a, listed)
	if len(p.Files) > 0 {
		v.unseen(v.coverageByFile(listed))
		v.unseenFunctions(a, listed)
		v.unseenOutcomes(a, listed)
	} else if p.Altered == "" && !o.Filter.Active() {
		v.gap = true
		v.adviseCounters()
	}
	if !o.Filter.Active() {
		v.leftOut(half)
	}
	v.gap = true
	for _, f := range first(p.Skipped, listed) {
		if countedInPart(p, f) {
			v.paragraph(warning, explainSkip(p, f))
		} else {
			v.paragraph(warning, "No counters in "+f.Name+": "+f.Reason)
		}
	}
	v.more(len(p.Skipped) - listed)
	return v.writeTo(w)
}

func (v *view) origin() {
	var facts []string
	if !v.p.Start.IsZero() {
		facts = append(facts, "Recorded "+v.p.Start.UTC().Format(time.DateTime)+" UTC")
	}
	if s := v.p.Samples; s.Event != "" {
		facts = append(facts, "Sampled by "+s.Event+" every "+formatDuration(s.Period))
	}
	if len(facts) > 0 {
		v.paragraph(faint, strings.Join(facts, ". ")+".")
	}
	// With a bound, each such count is marked.
	if largestBound(v.p) == 0 && slices.ContainsFunc(v.hottest, func(d located) bool { return d.Evidence == branch.Derived && d.times().exact() }) {
		v.paragraph(faint, "Some counts are derived from others. Nothing was in flight, so they are off by 0.")
	}
	if v.root != "" {
		v.paragraph(faint, "Counted files are in "+strings.TrimSuffix(v.root, "/")+".")
	}
}

// functionPaths shows the hot path inside the functions that spend most time themselves.
func (v *view) functionPaths(n int) {
	type start struct {
		file string
		line int
	}
	self := map[start]time.Duration{}
	for _, f := range sampledFunctions(v.p) {
		self[start{f.first.File, f.first.StartLine}] += f.own()
	}
	var hot []locatedFunction
	for f := range eachFunction(v.p) {
		if f.CPU > 0 && len(f.HotPath) > 0 {
			hot = append(hot, f)
		}
	}
	slices.SortStableFunc(hot, func(a, b locatedFunction) int {
		return cmp.Or(cmp.Compare(self[start{b.file.Path, b.Lines.First}], self[start{a.file.Path, a.Lines.First}]), cmp.Compare(b.CPU, a.CPU))
	})
	var rows [][]string
	for _, f := range first(hot, n) {
		rows = append(rows, []string{percent(f.CPU, v.cpu), callsOf(f.Function).spell(abridged), shortName(f.Name), v.at(f.file.Name, f.Lines.First)})
		if f.TopLevel {
			rows[len(rows)-1][1] = ""
		}
		// A long path is mostly guards that were passed. Its end is where the time goes.
		const mostSteps = 6
		steps := f.HotPath[max(len(f.HotPath)-mostSteps, 0):]
		if before := len(f.HotPath) - len(steps); before > 0 {
			rows = append(rows, []string{"", "", "  after " + plural(before, "outer step"), ""})
		}
		for _, step := range steps {
			if d, o := findStep(f.Function, step); o != nil {
				rows = append(rows, []string{percent(o.CPU, v.cpu), countOf(f.Function, d, *o).spell(abridged), describe(d, step), v.at(step.File, step.Line)})
			}
		}
	}
	v.table([]column{{"  CPU", figure, plain}, {"times", figure, plain}, {"Hot path of each hot function", prose, plain}, {"", place, faint}}, rows)
}

// outcomes shows the hottest decisions with their outcomes' counts and times.
func (v *view) outcomes(n int) {
	mostOutcomes := max(6, n/3)
	var rows [][]string
	for _, d := range first(v.hottest, n) {
		rows = append(rows, []string{d.title(), "", "", "", "", "", v.at(d.file.Name, d.Line)})
		shown := d.Outcomes
		if len(shown) > mostOutcomes {
			shown = slices.Clone(shown)
			slices.SortStableFunc(shown, func(a, b branch.Outcome) int { return cmp.Compare(b.Count, a.Count) })
			shown = shown[:mostOutcomes-1]
		}
		for _, o := range shown {
			var cpu, each, where string
			if o.CPU > 0 {
				cpu = formatDuration(o.CPU)
			}
			// A handful of samples would make it a figure of chance.
			if ns := timeEach(d, o); ns > 0 && o.CPU >= 5*v.p.Samples.Period {
				each = formatNanoseconds(ns)
			}
			if len(d.Outcomes) > 2 && len(o.Encloses) > 0 {
				where = v.at(d.file.Name, o.Encloses[0].First)
			}
			rows = append(rows, []string{"  " + label(o), d.count(o).spell(grouped), d.spellShare(o), bar(o.Count, d.decided, v.width/12), cpu, each, where})
		}
		if more := len(d.Outcomes) - len(shown); more > 0 {
			rows = append(rows, []string{fmt.Sprintf("  and %d rarer", more), "", "", "", "", "", ""})
		}
		for _, o := range d.Observed {
			rows = append(rows, []string{"  " + spellObserved(d, o), "", "", "", "", "", ""})
		}
	}
	cpuTitle, eachTitle := "CPU", "each"
	if v.cpu == 0 {
		cpuTitle, eachTitle = "", ""
	}
	v.table([]column{
		{"Hottest decisions", prose, plain}, {"times", figure, plain}, {"share", figure, plain}, {"", word, accent},
		{cpuTitle, figure, plain}, {eachTitle, figure, plain}, {"", place, faint},
	}, rows)
	v.more(len(v.hottest) - n)
	if slices.ContainsFunc(first(v.hottest, n), func(d located) bool { return byAddress(d.file) }) && !v.filtered {
		v.footnote("--function NAME shows a function's jumps in its disassembly")
	}
}

// spellObserved says what sampled evidence saw of a decision.
func spellObserved(d located, o branch.Observations) string {
	text := fmt.Sprintf("(%s: %s seen", o.Evidence, abridged(totalOf(o.Counts)))
	if rate := spellMispredictions(d.Decision); o.Evidence == branch.LBR && rate != "" {
		text += ", " + rate + " mispredicted"
	}
	if o.Evidence == branch.Burst && d.Margin > 0 {
		text += ", total ±" + abridged(d.Margin)
	}
	return text + ")"
}

// timeEach returns an outcome's nanoseconds per execution, or 0 if they are not known.
func timeEach(d located, o branch.Outcome) float64 {
	// A bound of a thousandth is lost in the rounding.
	if r := d.count(o); !r.ran() || r.short || !watchedThroughout(r.evidence) || r.bound > r.count/1000 {
		return 0
	}
	return float64(o.CPU) / float64(o.Count)
}

// A coveredFile is a row of the coverage by file.
type coveredFile struct {
	name string
	coverage
}

// left is the lines that are not known to have run, or the outcomes in a binary, which has no lines.
func (f coveredFile) left() int {
	t := cmp.Or(f.lines, f.outcomes)
	return t.total() - t.seen
}

func (f coveredFile) idle() bool { return f.lines.seen+f.functions.seen+f.outcomes.seen == 0 }

// coverageByFile shows up to n files, and returns the total of all. If there are more, it
// shows those that ran and have the most lines left, and only counts those that did not run.
func (v *view) coverageByFile(n int) (total coverage) {
	var files []coveredFile
	for i := range v.p.Files {
		file := &v.p.Files[i]
		c := fileCoverage(file, v.p.Whole)
		if total = total.plus(c); c.lines.total()+c.functions.total() == 0 {
			continue
		}
		name := strings.TrimPrefix(file.Name, v.root)
		if hasVersions(v.p.Files, i) {
			name += " (" + head(cmp.Or(file.Build.Key, file.Hash), 8) + ")"
		}
		files = append(files, coveredFile{name, c})
	}
	shown, idle := files, 0
	if len(files) > n {
		shown = only(files, func(f coveredFile) bool { return !f.idle() })
		idle = len(files) - len(shown)
		slices.SortStableFunc(shown, func(a, b coveredFile) int {
			return cmp.Compare(b.left(), a.left())
		})
	}
	var rows [][]string
	for _, f := range first(shown, n) {
		rows = append(rows, []string{f.lines.percent(), f.functions.percent(), f.outcomes.percent(), f.name})
	}
	title := "Coverage by file"
	if !v.p.Whole {
		title = "Seen in " + formatDuration(watched(v.p)) + ", by file"
	}
	v.table([]column{{"lines", figure, plain}, {"functions", figure, plain}, {"branches", figure, plain}, {title, place, plain}}, rows)
	v.more(len(shown) - n)
	if idle > 0 {
		v.footnote("Nothing was seen to run in " + plural(idle, "file") + "; --top all lists them")
	}
	if reached := total.lines.reached; reached > 0 {
		v.footnote("The higher figure for lines includes " + grouped(reached) + " that ran if the calls before them returned.")
	}
	return total
}

// more ends a table that is cut short.
func (v *view) more(n int) {
	if n > 0 {
		v.footnote("and " + grouped(n) + " more; --top all lists them")
	}
}

func (v *view) footnote(text string) {
	v.gap = false
	v.paragraph(faint, text)
	v.gap = true
}

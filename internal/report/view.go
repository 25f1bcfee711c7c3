package report

import (
	"cmp"
	"fmt"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/branchd/branchd/branch"
)

// A view writes the parts that the summary and the text report share.
type view struct {
	*page
	p *branch.Profile
	usage
	// root is the folder that all counted files' names begin with. It is not shown.
	root   string
	byPath map[string]*branch.File
	// binaries has the paths of the files whose lines are addresses.
	binaries map[string]bool
	// hottest holds the decisions that were decided, most often first.
	hottest  []located
	jumps    []located
	sites    []locatedSite
	filtered bool
}

func newView(p *branch.Profile, g *page) *view {
	v := &view{page: g, p: p, byPath: map[string]*branch.File{}, hottest: hottestDecisions(p), jumps: hottestJumps(p), sites: hottestSites(p)}
	v.usage = usageOf(p)
	v.binaries = map[string]bool{}
	rooted := false
	for i := range p.Files {
		file := &p.Files[i]
		if v.byPath[file.Path] = file; byAddress(file) {
			v.binaries[file.Path] = true
		}
		if byAddress(file) || file.Binary != nil && len(file.Functions) == 0 {
			continue
		}
		if !rooted {
			v.root, _ = path.Split(file.Name)
			rooted = true
		}
		for !strings.HasPrefix(file.Name, v.root) {
			v.root, _ = path.Split(v.root[:len(v.root)-1])
		}
	}
	if v.root == "/" {
		v.root = ""
	}
	return v
}

func first[T any](items []T, n int) []T { return items[:min(n, len(items))] }

func (v *view) at(name string, line int) string {
	if v.binaries[name] {
		return spellAddress(name, uint64(line))
	}
	return strings.TrimPrefix(name, v.root) + ":" + strconv.Itoa(line)
}

// startOf returns where a frame's function begins, as far as that is known.
func (v *view) startOf(frame branch.Frame) string {
	if frame.File == "" || v.binaries[frame.File] && isStandIn(frame.Function) {
		return ""
	}
	if v.binaries[frame.File] {
		return v.at(frame.File, frame.StartLine)
	}
	name := path.Join(path.Base(path.Dir(frame.File)), path.Base(frame.File))
	if file := v.byPath[frame.File]; file != nil {
		name = strings.TrimPrefix(file.Name, v.root)
	}
	if frame.StartLine == 0 {
		return name
	}
	return name + ":" + strconv.Itoa(frame.StartLine)
}

// shortName drops the folders of an import path: "http.(*conn).serve".
func shortName(function string) string {
	qualifier := function
	if end := strings.IndexAny(function, "([< "); end >= 0 {
		qualifier = function[:end]
	}
	if slash := strings.LastIndexByte(qualifier, '/'); slash >= 0 && strings.Contains(qualifier[slash:], ".") {
		return function[slash+1:]
	}
	return function
}

// condition returns a decision much as it reads in the source.
func condition(d *branch.Decision) string {
	if d.Text == "" {
		return string(d.Kind)
	}
	switch d.Kind {
	case "if", "switch", "select", "range":
		return string(d.Kind) + " " + d.Text
	case "loop":
		return "for " + d.Text
	default:
		return d.Text // it holds its operator
	}
}

// findStep returns the decision and outcome that a step names in f, or nil for both.
func findStep(f *branch.Function, step branch.Step) (*branch.Decision, *branch.Outcome) {
	for i := range f.Decisions {
		d := &f.Decisions[i]
		if d.Line != step.Line || d.Column != step.Column {
			continue
		}
		for j, o := range d.Outcomes {
			if o.Name == step.Outcome {
				return d, &d.Outcomes[j]
			}
		}
	}
	return nil, nil
}

// decisionOf returns the decision of a stop, without text if its file is not known.
func (v *view) decisionOf(s stop) *branch.Decision {
	if file := v.byPath[s.function.File]; file != nil {
		for i := range file.Functions {
			if d, _ := findStep(&file.Functions[i], s.step); d != nil {
				return d
			}
		}
	}
	return &branch.Decision{Kind: s.step.Kind}
}

// describe returns an outcome as a row beneath its function.
func describe(d *branch.Decision, step branch.Step) string {
	outcome := branch.Outcome{Name: step.Outcome}
	if i := slices.IndexFunc(d.Outcomes, func(o branch.Outcome) bool { return o.Name == step.Outcome }); i >= 0 {
		outcome = d.Outcomes[i]
	}
	return "  [" + shortLabel(outcome) + "] " + condition(d)
}

func (v *view) headline() {
	facts := "ran for " + formatDuration(v.p.Duration)
	if !v.p.Whole {
		facts = "watched for " + formatDuration(v.p.Duration)
	}
	if v.cpu > 0 {
		facts += ", " + formatDuration(v.cpu) + " of CPU"
	}
	if v.samples > 0 {
		facts += " in " + plural(v.samples, "sample")
	}
	target := cutEnd(Escape(cmp.Or(v.p.Target, "Profile")), max(v.width-textWidth(facts)-len(": "), 20))
	if rest := v.width - textWidth(target) - len(": "); textWidth(facts) > rest {
		v.emit(v.paint(strong, target))
		v.paragraph(plain, facts)
	} else {
		v.emit(v.paint(strong, target) + ": " + facts)
	}
	// They share a line if they all fit.
	usage := v.spellUsage()
	if line := strings.Join(usage, " "); line != "" && textWidth(line) <= v.width {
		usage = []string{line}
	}
	for _, line := range usage {
		v.paragraph(plain, line)
	}
	v.gap = true
}

func (v *view) hottestFunctions(n int) {
	v.functionTimes(first(v.matching(sampledFunctions(v.p), Filter{}), n))
}

// matching returns the functions with time of their own, or all that a filter asks for.
func (v *view) matching(functions []*sampledFunction, filter Filter) []*sampledFunction {
	takes := filter.frames(v.p)
	return only(functions, func(f *sampledFunction) bool { return takes(f.first) && (f.own() > 0 || filter.Active()) })
}

func (v *view) functionTimes(functions []*sampledFunction) {
	var rows [][]string
	for _, f := range functions {
		var system string
		if f.system > 0 {
			system = percent(f.system, v.cpu)
		}
		rows = append(rows, []string{percent(f.self, v.cpu), system, percent(f.total, v.cpu), shortName(f.first.Function), v.startOf(f.first)})
	}
	v.table(withoutEmpty([]column{{" self", figure, plain}, {"system", figure, plain}, {"total", figure, plain}, {"Hottest functions", prose, plain}, {"", place, faint}}, rows), rows)
}

func (v *view) hotPath(n int) {
	full := hotPath(v.p)
	shown := abridgePath(full, n)
	var rows [][]string
	for _, s := range shown {
		text, where := shortName(s.function.Function), v.startOf(s.function)
		if s.isOutcome() {
			text, where = describe(v.decisionOf(s.stop), s.step), v.at(s.step.File, s.step.Line)
		}
		rows = append(rows, []string{percent(s.cpu, v.cpu), text, where})
	}
	title := "Hot path"
	if len(shown) < len(full) {
		title = fmt.Sprintf("Hot path (%d of %d steps)", len(shown), len(full))
	}
	v.table([]column{{"  CPU", figure, plain}, {title, prose, plain}, {"", place, faint}}, rows)
}

// coverageBars shows how much ran. Where zeros are in doubt, that is a lower bound.
func (v *view) coverageBars(c coverage) {
	var rows [][]string
	for _, r := range []struct {
		name string
		tally
	}{{"lines", c.lines}, {"functions", c.functions}, {"branches", c.outcomes}} {
		if r.total() > 0 {
			rows = append(rows, []string{r.name, bar(r.seen, r.total(), v.width/4), r.percent(), grouped(r.seen), "of " + grouped(r.total())})
		}
	}
	v.table([]column{{"Coverage", word, plain}, {"", word, accent}, {"", figure, plain}, {"", figure, faint}, {"", word, faint}}, rows)
}

func (t tally) percent() string {
	switch {
	case t.total() == 0:
		return "-"
	case t.reached > 0:
		return fmt.Sprintf("%d–%d%%", 100*t.seen/t.total(), (100*(t.seen+t.unknown)+t.total()-1)/t.total())
	case t.unknown > 0 && t.seen == 0:
		return "?"
	case t.unknown > 0 && 100*t.seen < t.total():
		return ">0%"
	case t.unknown > 0:
		return fmt.Sprintf("≥%d%%", 100*t.seen/t.total())
	default:
		return percent(t.seen, t.total())
	}
}

// unseen says how much of the code a window did not see.
func (v *view) unseen(c coverage) {
	if text := v.spellUnseen(c); text != "" {
		v.paragraph(plain, text)
	}
}

func (v *view) spellUnseen(c coverage) string {
	f, o := c.functions, c.outcomes
	switch bound := largestBound(v.p); {
	case bound > 0 && f.unknown+o.unknown > 0 && !v.holds(mayBeShort) && !v.holds(estimated):
		return fmt.Sprintf("%s, or too seldom to tell (±%s): %s of %s, %s of %s.", absence(v.p), grouped(bound),
			grouped(f.total()-f.seen), plural(f.total(), "function"), grouped(o.total()-o.seen), plural(o.total(), "outcome"))
	case f.unseen+o.unseen > 0:
		return fmt.Sprintf("%s: %s of %s, %s of %s.", absence(v.p),
			grouped(f.unseen), plural(f.total(), "function"), grouped(o.unseen), plural(o.total(), "outcome"))
	case f.unknown+o.unknown == 0:
		return "Every function and every outcome was seen."
	}
	return ""
}

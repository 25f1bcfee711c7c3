package report

import (
	"fmt"
	"strings"

	"github.com/branchd/branchd/branch"
)

func (v *view) balanced(a *answers, n int) {
	var rows [][]string
	for _, d := range first(a.balanced, n) {
		rows = append(rows, []string{d.spellTimes(), d.title(), d.bias(), spellMispredictions(d.Decision), v.where(d)})
	}
	v.table(withoutEmpty([]column{
		{"times", figure, plain}, {"Hot and close to 50/50", prose, plain}, {"bias", biasLayout(rows, 2), plain}, {"mispredicted", figure, accent}, {"", place, faint},
	}, rows), rows)
	v.more(len(a.balanced) - len(rows))
}

// watchedApart returns how long a file was watched, if that is not what the titles say.
func (v *view) watchedApart(file *branch.File) string {
	if own := formatDuration(file.Watched); !v.p.Whole && file.Watched > 0 && own != formatDuration(watched(v.p)) {
		return own
	}
	return ""
}

// oneWay shows the decisions that have only ever gone one way.
func (v *view) oneWay(a *answers, n int) {
	var rows [][]string
	for _, d := range first(a.oneWay, n) {
		only := d.likeliest()
		rows = append(rows, []string{
			d.count(only).spell(abridged), "[" + shortLabel(only) + "] " + d.title(), boundOnly(d.count(only)), v.watchedApart(d.file), v.where(d),
		})
	}
	title := "Only ever one way"
	if !v.p.Whole {
		title = "Only one way in " + formatDuration(watched(v.p))
	}
	v.table(withoutEmpty([]column{{"times", figure, plain}, {title, prose, plain}, {"other ways", figure, plain}, {"watched", figure, plain}, {"", place, faint}}, rows), rows)
	v.more(len(a.oneWay) - len(rows))
}

// boundOnly returns what a zero with r's bound stands for, or "" if it has none.
func boundOnly(r reading) string {
	if r.bound == 0 {
		return ""
	}
	return "0±" + grouped(r.bound)
}

func (v *view) unseenFunctions(a *answers, n int) {
	var rows [][]string
	unit := "lines"
	for _, f := range first(a.unseenFunctions, n) {
		length := grouped(f.length())
		if byAddress(f.file) {
			length, unit = length+" B", "size"
		}
		rows = append(rows, []string{
			length, shortName(f.Name), boundOnly(entryOf(f.Function, v.p.Whole)), v.watchedApart(f.file), v.at(f.file.Name, f.Lines.First),
		})
	}
	v.table(withoutEmpty([]column{
		{unit, figure, plain}, {absence(v.p) + ": functions", prose, plain}, {"calls", figure, plain}, {"watched", figure, plain}, {"", place, faint},
	}, rows), rows)
	v.more(len(a.unseenFunctions) - len(rows))
}

// unseenOutcomes leaves out the decisions that oneWay shows.
func (v *view) unseenOutcomes(a *answers, n int) {
	var rows [][]string
	for _, d := range a.unseenOutcomes {
		if len(rows) == n {
			break
		}
		if a.goesOneWay(d) {
			continue
		}
		names := a.unseen(d, shortLabel)
		if len(names) > 2 {
			names = []string{fmt.Sprintf("%d of %d outcomes", len(names), len(d.Outcomes))}
		}
		zero := d.count(branch.Outcome{}).spell(grouped)
		rows = append(rows, []string{zero + " of " + abridged(d.decided), "[" + strings.Join(names, ", ") + "] " + d.title(), v.watchedApart(d.file), v.where(d)})
	}
	v.table(withoutEmpty([]column{{"times", word, plain}, {absence(v.p) + ": outcomes", prose, plain}, {"watched", figure, plain}, {"", place, faint}}, rows), rows)
	v.more(len(a.unseenOutcomes) - len(a.oneWay) - len(rows))
}

// moved shows the decisions whose bias differs from that in the base.
func (v *view) moved(base *branch.Profile, n int) {
	c := compare(v.p, base)
	var rows [][]string
	for _, m := range first(c.moved, n) {
		now, before := m.now.Outcomes[m.outcome], m.before.Outcomes[m.outcome]
		var mark string
		if m.sourceChanged {
			mark = "changed"
		}
		rows = append(rows, []string{
			m.before.spellShare(before), m.now.spellShare(now), "[" + shortLabel(now) + "] " + m.now.title(),
			m.before.spellTimes(), m.now.spellTimes(), mark, v.where(m.now),
		})
	}
	v.table(withoutEmpty([]column{
		{"was", figure, plain}, {"now", figure, accent}, {"Bias that moved", prose, plain},
		{"of", figure, faint}, {"now of", figure, faint}, {"file", word, warning}, {"", place, faint},
	}, rows), rows)
	v.more(len(c.moved) - len(rows))

	v.gap = true
	text := fmt.Sprintf("Against the base, %s of %s moved by %.0f points or more, beyond chance.", grouped(len(c.moved)), plural(c.compared, "decision"), 100*leastMove)
	if c.compared == 0 {
		text = "No decision could be compared with the base."
	}
	if c.unsure > 0 {
		text += fmt.Sprintf(" For %s more, the base has no count, or one of the two may be short.", grouped(c.unsure))
	}
	if c.unmatched > 0 {
		text += fmt.Sprintf(" %s more cannot be matched: they are new, changed, or jumps that the base's build lacks.", grouped(c.unmatched))
	}
	if n := len(c.changedFiles); n > 0 {
		text += fmt.Sprintf(" In %s, decisions were matched by function and text.", plural(n, "changed file"))
	}
	v.paragraph(plain, text)
	v.gap = true
}

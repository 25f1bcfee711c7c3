package report

import (
	"fmt"
	"path"
	"slices"

	"github.com/branchd/branchd/branch"
)

// byAddress reports whether a file's lines are ELF addresses.
func byAddress(file *branch.File) bool { return file.Binary != nil && file.Binary.Listing == "" }

// shown returns a profile in which each count of machine code stands once: in its source file, if
// it has one. What was left out becomes a gap in its binary's coverage. It shares memory with p.
func shown(p *branch.Profile) *branch.Profile {
	if p == nil || !slices.ContainsFunc(p.Files, isBinary) {
		return p
	}
	part := *p
	part.Files = slices.Clone(p.Files)
	for i := range part.Files {
		file := &part.Files[i]
		if file.Binary == nil || file.Gaps != nil {
			continue
		}
		file.Functions = only(file.Functions, func(f branch.Function) bool { return !f.InSource })
		if len(file.Binary.LeftOut) == 0 {
			continue
		}
		counted := fileCoverage(file, p.Whole)
		file.Gaps = &branch.Gaps{Functions: counted.functions.total(), Outcomes: counted.outcomes.total()}
		for _, f := range file.Binary.LeftOut {
			// In a sum, another part may have counted it.
			if p.Files[i].FunctionAt(f.Address) == nil {
				file.Gaps.Functions, file.Gaps.Outcomes = file.Gaps.Functions+1, file.Gaps.Outcomes+2*f.Jumps
			}
		}
	}
	return &part
}

func isBinary(file branch.File) bool { return file.Binary != nil }

func spellAddress(binary string, address uint64) string {
	return fmt.Sprintf("%s:%#x", path.Base(binary), address)
}

// A leftOut is a function without counts, and its binary.
type leftOut struct {
	branch.LeftOut
	in *branch.File
}

// leftOutOf returns those with the most jumps first, and how many more nobody asked for.
func leftOutOf(p *branch.Profile) (all []leftOut, unchosen int) {
	for i := range p.Files {
		if b := p.Files[i].Binary; b != nil {
			for _, f := range b.LeftOut {
				all = append(all, leftOut{f, &p.Files[i]})
			}
			unchosen += b.Unchosen
		}
	}
	slices.SortStableFunc(all, func(a, b leftOut) int { return b.Jumps - a.Jumps })
	return all, unchosen
}

func (v *view) leftOut(n int) {
	all, unchosen := leftOutOf(v.p)
	var rows [][]string
	for _, f := range first(all, n) {
		rows = append(rows, []string{grouped(f.Jumps), shortName(f.Name), f.Reason, spellAddress(f.in.Name, f.Address)})
	}
	v.table([]column{{"jumps", figure, plain}, {"Left out, so with no counts", prose, plain}, {"because", prose, warning}, {"", place, faint}}, rows)
	v.more(len(all) - n)
	if unchosen > 0 {
		v.paragraph(faint, spellUnchosen(unchosen)+".")
	}
}

func spellUnchosen(n int) string {
	return "Not counted, being of a runtime or left out by a pattern: " + plural(n, "function")
}

// leftOutRemarks are for a page, which has no table of them.
func leftOutRemarks(p *branch.Profile) (remarks []string) {
	const most = 10
	all, unchosen := leftOutOf(p)
	for _, f := range first(all, most) {
		remarks = append(remarks, shortName(f.Name)+" is left out, so it has no counts: "+f.Reason)
	}
	if len(all) > most {
		remarks = append(remarks, "the text report lists "+grouped(len(all)-most)+" more that are left out")
	}
	if unchosen > 0 {
		remarks = append(remarks, spellUnchosen(unchosen))
	}
	return remarks
}

// disassembly shows the functions without line tables that ran, with the counts and times of their jumps.
func (v *view) disassembly(n int) {
	for i := range v.p.Files {
		file := &v.p.Files[i]
		if !byAddress(file) {
			continue
		}
		code := openCode(file)
		for _, f := range file.Functions {
			if n > 0 && entryOf(&f, v.p.Whole).ran() {
				v.instructions(&f, code.list(&f))
				n--
			}
		}
		code.close()
	}
}

func (v *view) instructions(f *branch.Function, code []instruction) {
	var rows [][]string
	for _, in := range code {
		row := []string{"", "", "", "", fmt.Sprintf("%#x", in.address), in.text}
		for side := 0; in.jump != nil && side < min(len(in.jump.Outcomes), 2); side++ {
			o := in.jump.Outcomes[side]
			if row[2*side] = countOf(f, in.jump, o).spell(grouped); o.CPU > 0 {
				row[2*side+1] = formatDuration(o.CPU)
			}
		}
		rows = append(rows, row)
	}
	title := shortName(f.Name) + ", calls: " + callsOf(f).spell(grouped)
	v.table(withoutEmpty([]column{
		{"taken", figure, plain}, {"CPU", figure, faint}, {"not taken", figure, plain}, {"CPU", figure, faint}, {"", word, faint}, {title, prose, plain},
	}, rows), rows)
}

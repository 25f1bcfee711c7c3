package table

import "github.com/branchd/branchd/branch"

func (e *encoder) aliases(aliases []branch.Alias) {
	e.number(len(aliases))
	for _, a := range aliases {
		e.number(a.Lines.First)
		e.number(a.Lines.Last - a.Lines.First)
		e.word(a.Path)
		e.number(a.First)
	}
}

func (d *decoder) aliases() []branch.Alias {
	return list(d, 4, func() branch.Alias { return branch.Alias{Lines: d.lineRange(0), Path: d.word(), First: d.number()} })
}

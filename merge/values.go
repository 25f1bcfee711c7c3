package merge

import (
	"cmp"
	"slices"

	"github.com/branchd/branchd/branch"
)

func compareSites(a, b *branch.ValueSite) int {
	return cmp.Or(cmp.Compare(a.Line, b.Line), cmp.Compare(a.Column, b.Column), cmp.Compare(a.Kind, b.Kind))
}

// addSite keeps every value. They are types of the program or ranges of trips, so their
// number grows with the code, not with the profiles.
func addSite(total, site *branch.ValueSite) {
	total.Other = addCounts(total.Other, site.Other)
	all := append(total.Values, site.Values...)
	slices.SortFunc(all, func(a, b branch.Value) int { return cmp.Compare(a.Name, b.Name) })
	values := all[:0]
	for _, v := range all {
		if last := len(values) - 1; last >= 0 && values[last].Name == v.Name {
			values[last].Count = addCounts(values[last].Count, v.Count)
		} else {
			values = append(values, v)
		}
	}
	slices.SortStableFunc(values, func(a, b branch.Value) int { return cmp.Compare(b.Count, a.Count) })
	total.Values = values
}

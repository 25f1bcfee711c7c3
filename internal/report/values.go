package report

import (
	"cmp"
	"slices"
	"strings"

	"github.com/branchd/branchd/branch"
)

// steadyShare is the least part of a site's executions that its steady value holds.
const steadyShare = 0.8

// A locatedSite knows its function, and how often it ran.
type locatedSite struct {
	*branch.ValueSite
	in    locatedFunction
	count uint64
}

func (s locatedSite) steady() bool {
	return len(s.Values) > 0 && s.count > 0 && float64(s.Values[0].Count) >= steadyShare*float64(s.count)
}

// hottestSites returns the value sites that ran, most often first.
func hottestSites(p *branch.Profile) (sites []locatedSite) {
	for f := range eachFunction(p) {
		for i, site := range f.Values {
			count := site.Other
			for _, v := range site.Values {
				count = plus(count, v.Count)
			}
			if count > 0 {
				sites = append(sites, locatedSite{&f.Values[i], f, count})
			}
		}
	}
	slices.SortStableFunc(sites, func(a, b locatedSite) int { return cmp.Compare(b.count, a.count) })
	return sites
}

// spell returns "97% *os.File", or says that there is no such value.
func (s locatedSite) spell() string {
	var shares []string
	for _, v := range first(s.Values, 2) {
		name := shortType(v.Name)
		if s.Kind == "trips" && name == "1" {
			name += " trip"
		} else if s.Kind == "trips" {
			name += " trips"
		}
		shares = append(shares, percent(v.Count, s.count)+" "+name)
	}
	switch {
	case s.steady():
		return shares[0]
	case len(shares) == 0:
		return "no steady value"
	default:
		return "no steady value: " + strings.Join(shares, ", ")
	}
}

// shortType drops the folders of an import path: "*http.response".
func shortType(name string) string {
	bare := strings.TrimLeft(name, "*[]")
	return name[:len(name)-len(bare)] + shortName(bare)
}

func (v *view) values(n int) {
	var rows [][]string
	for _, s := range first(v.sites, n) {
		rows = append(rows, []string{abridged(s.count), cmp.Or(s.Text, string(s.Kind)), s.spell(), v.at(s.in.file.Name, s.Line)})
	}
	v.table([]column{{"times", figure, plain}, {"Values", prose, plain}, {"", prose, accent}, {"", place, faint}}, rows)
}

package match

import (
	"slices"

	"github.com/branchd/branchd/engine/js/internal/syntax"
)

// top finds the one compiled function in which all of an original's top-level statements begin.
func (m *matcher) top(o *original) int {
	var common []int
	end := 0
	for _, statement := range o.Statements {
		if statement.Start < end {
			continue
		}
		end = statement.End
		// Bundlers hoist function declarations out of a module's wrapper.
		if len(o.heads[statement.Start]) > 0 {
			continue
		}
		switch hosts := m.hosts(o, statement); {
		case hosts == nil:
		case common == nil:
			common = hosts
		default:
			common = slices.DeleteFunc(common, func(host int) bool { return !slices.Contains(hosts, host) })
		}
	}
	if len(common) != 1 {
		return Unknown
	}
	return common[0]
}

// hosts returns the compiled functions that hold the first tokens of a statement. There
// can be several, as when a variable is declared outside a wrapper and set within.
func (m *matcher) hosts(o *original, statement syntax.Span) (hosts []int) {
	const mostTokens = 8
	// A module's wrapper is itself mapped to the start of the file.
	links := m.trace.forth[o.source].in(syntax.Span{Start: max(statement.Start, 1), End: statement.End})
	for _, l := range links[:min(len(links), mostTokens)] {
		if host := m.compiled.owner(int(l.to)); o.owner(l.from) == TopLevel && !slices.Contains(hosts, host) {
			hosts = append(hosts, host)
		}
	}
	return hosts
}

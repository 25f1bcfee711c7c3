package match

import (
	"bytes"
	"regexp"
	"slices"

	"github.com/branchd/branchd/engine/js/internal/syntax"
)

// pairStatements finds for each original statement the compiled one that begins just when it does.
// That is the first to open with a token of it, in the function that stands for its own. A statement
// that was joined to the one before has none.
func (m *matcher) pairStatements(pairs []Pairs) {
	tried := make([]map[int]bool, len(pairs))
	for i := range pairs {
		pairs[i].Statements, tried[i] = map[int]int{}, map[int]bool{}
	}
	opened := map[int]bool{}
	for _, l := range m.trace.back.links {
		source, offset := split(l.to)
		compiled, found := m.compiled.statements.around(l.from)
		if source < 0 || !found || opened[compiled.Start] || m.compiled.Code[compiled.Start] == '{' {
			continue
		}
		opened[compiled.Start] = true
		o := m.originals[source]
		statement, found := o.statements.around(offset)
		if !found || tried[source][statement.Start] || o.owner(offset) != o.owner(statement.Start) ||
			!alike(m.compiled.Code[compiled.Start:compiled.End], o.Code[statement.Start:statement.End]) ||
			!m.runsIn(compiled, o.owner(offset), pairs[source]) {
			continue
		}
		if tried[source][statement.Start] = true; !m.holdsEarlier(compiled, source, statement.Start) {
			pairs[source].Statements[statement.Start] = compiled.Start
		}
	}
}

var (
	clauseWord = regexp.MustCompile(`^(case|default)\b`)
	bareNames  = regexp.MustCompile(`^(var|let)\s[\w$,\s]+;?$`)
)

// alike rules out what compilers make up and map to the code nearby: the clauses of a
// lowered generator, and declarations of temporaries, which they hoist.
func alike(compiled, original []byte) bool {
	declares := bytes.HasPrefix(original, []byte("var")) || bytes.HasPrefix(original, []byte("let"))
	return clauseWord.Match(compiled) == clauseWord.Match(original) && (declares || !bareNames.Match(compiled))
}

// runsIn reports whether a compiled statement is in the partner of an original function.
// A lowered async function has its statements in a callback there.
func (m *matcher) runsIn(compiled syntax.Span, function int, pairs Pairs) bool {
	if function == TopLevel {
		return m.compiled.owner(compiled.Start) == pairs.Top
	}
	partner, paired := pairs.Partners[function]
	return paired && holds(m.compiled.byOffset[partner].Extent, compiled.Start)
}

// holdsEarlier reports whether a compiled statement starts with code from before an offset, as `return a(), b` does.
func (m *matcher) holdsEarlier(compiled syntax.Span, source, offset int) bool {
	const mostTokens = 16
	links := m.trace.back.in(compiled)
	return slices.ContainsFunc(links[:min(len(links), mostTokens)], func(l link) bool {
		return placeOf(source, 0) <= l.to && l.to < placeOf(source, offset)
	})
}

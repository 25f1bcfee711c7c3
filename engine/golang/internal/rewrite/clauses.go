package rewrite

import (
	"fmt"
	"go/ast"
	"go/token"
	"slices"

	"github.com/branchd/branchd/engine/internal/table"
)

// A clause is one case of a switch or a select.
type clause struct {
	keyword, colon token.Pos
	isDefault      bool
	body           []ast.Stmt
	// matches is an excerpt of its values, its types or its communication.
	matches string
}

// switchStatement rewrites both kinds of switch. subject is the tag or the type guard, if any.
func (fn *function) switchStatement(pos token.Pos, init ast.Stmt, subject ast.Node, body *ast.BlockStmt, flow *table.Flow, named *label) *table.Flow {
	fn.expressions(init)
	fn.expressions(subject)
	clauses := fn.clausesOf(body)
	if len(clauses) == 0 {
		return fn.past(flow, init, subject)
	}
	names := outcomeNames(clauses)
	if slices.Contains(names, "default") {
		return fn.clauses(clauses, fn.decide(pos, "switch", fn.text.excerpt(subject), names...), body, named)
	}
	outcomes := fn.decide(pos, "switch", fn.text.excerpt(subject), append(names, "no match")...)
	noMatch := outcomes[len(clauses)]
	if hasSite(noMatch) {
		// It goes first, where it cannot come between a fallthrough and its clause.
		fn.text.insert(body.Lbrace+1, "default:"+fn.siteOf(noMatch))
	}
	return table.Join(fn.clauses(clauses, outcomes, body, named), noMatch.Flow())
}

func (fn *function) selectStatement(s *ast.SelectStmt, named *label) *table.Flow {
	clauses := fn.clausesOf(s.Body)
	if len(clauses) == 0 {
		return nil
	}
	return fn.clauses(clauses, fn.decide(s.Select, "select", "", outcomeNames(clauses)...), s.Body, named)
}

// clausesOf lists a statement's clauses, and rewrites the expressions in their heads.
func (fn *function) clausesOf(body *ast.BlockStmt) []clause {
	var clauses []clause
	for _, s := range body.List {
		switch s := s.(type) {
		case *ast.CaseClause:
			for _, e := range s.List {
				fn.expressions(e)
			}
			matches := ""
			if s.List != nil {
				matches = table.Excerpt(fn.text.between(s.List[0].Pos(), s.List[len(s.List)-1].End()))
			}
			clauses = append(clauses, clause{s.Case, s.Colon, s.List == nil, s.Body, matches})
		case *ast.CommClause:
			fn.expressions(s.Comm)
			clauses = append(clauses, clause{s.Case, s.Colon, s.Comm == nil, s.Body, fn.text.excerpt(s.Comm)})
		}
	}
	return clauses
}

func outcomeNames(clauses []clause) []string {
	names := make([]string, len(clauses))
	cases := 0
	for i, c := range clauses {
		if c.isDefault {
			names[i] = "default"
			continue
		}
		cases++
		names[i] = fmt.Sprint("case ", cases)
	}
	return names
}

func (fn *function) clauses(clauses []clause, outcomes []*table.Outcome, body *ast.BlockStmt, named *label) *table.Flow {
	t := fn.enter(named)
	var ends []*table.Flow
	for i, c := range clauses {
		end := body.Rbrace
		if i+1 < len(clauses) {
			end, t.siteAhead = clauses[i+1].keyword, hasSite(outcomes[i+1])
		}
		matched, fallen := outcomes[i], t.fallen
		matched.Text, t.fallen = c.matches, nil
		fn.reach(c.keyword, table.Join(matched.Flow(), fallen))
		if fallen == nil {
			ends = append(ends, fn.arm(outcomes[i], c.colon, c.body, end))
			continue
		}
		// Two outcomes lead to these lines, so neither encloses them.
		if hasSite(matched) {
			fn.text.insert(c.colon+1, fmt.Sprintf("if %[1]s{%[1]s=%[2]s}else{%[3]s};", t.fallenFlag, alwaysFalse, fn.siteOf(matched)))
		}
		ends = append(ends, fn.statements(c.body, table.Join(matched.Flow(), fallen), end))
	}
	return table.Join(append(ends, fn.leave())...)
}

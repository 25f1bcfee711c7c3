package rewrite

import (
	"go/ast"
	"go/token"

	"github.com/branchd/branchd/engine/internal/table"
)

// Each method here takes the flow that reaches a statement, and returns the one
// that goes on to the next.

// statements rewrites a list, after which the next token stands at end.
func (fn *function) statements(list []ast.Stmt, flow *table.Flow, end token.Pos) *table.Flow {
	// A guard is an outcome by which alone control gets past its if. It encloses
	// what follows, up to a label, where other control may come in.
	type guard struct {
		outcome *table.Outcome
		from    int
	}
	var guards []guard
	closeGuards := func(before token.Pos) {
		for _, g := range guards {
			g.outcome.Enclose(g.from, fn.text.line(before)-1)
		}
		guards = nil
	}
	for i, s := range list {
		if _, empty := s.(*ast.EmptyStmt); empty {
			continue
		}
		flow = fn.settle(flow, s.Pos())
		switch s := s.(type) {
		case *ast.IfStmt:
			var sole []*table.Outcome
			if flow, sole = fn.ifStatement(s, flow); i < len(list)-1 {
				for _, outcome := range sole {
					guards = append(guards, guard{outcome, fn.text.line(s.End()) + 1})
				}
			}
			flow = fn.point(flow, s.End())
			continue
		case *ast.LabeledStmt:
			closeGuards(s.Pos())
		}
		flow = fn.point(fn.statement(s, flow, nil), s.End())
	}
	closeGuards(end)
	return flow
}

// statement rewrites one statement, which may bear a label.
func (fn *function) statement(s ast.Stmt, flow *table.Flow, named *label) *table.Flow {
	switch s := s.(type) {
	case *ast.EmptyStmt:
		return flow
	case *ast.BlockStmt:
		return fn.statements(s.List, flow, s.Rbrace)
	case *ast.LabeledStmt:
		return fn.labeledStatement(s, flow)
	case *ast.IfStmt:
		flow, _ = fn.ifStatement(s, flow)
		return flow
	}
	fn.reach(s.Pos(), flow)
	switch s := s.(type) {
	case *ast.ForStmt:
		return fn.forStatement(s, flow, named)
	case *ast.RangeStmt:
		return fn.rangeStatement(s, named)
	case *ast.SwitchStmt:
		return fn.switchStatement(s.Switch, s.Init, s.Tag, s.Body, flow, named)
	case *ast.TypeSwitchStmt:
		return fn.switchStatement(s.Switch, s.Init, s.Assign, s.Body, flow, named)
	case *ast.SelectStmt:
		return fn.selectStatement(s, named)
	case *ast.BranchStmt:
		fn.jump(s, flow)
		return nil
	case *ast.ReturnStmt:
		if fn.recordTrips(s, nil); !fn.lowerReturn(s) {
			fn.expressions(s)
		}
		return nil
	}
	fn.expressions(s)
	if s, ok := s.(*ast.ExprStmt); ok && fn.facts.NeverReturns(s.X) {
		return nil
	}
	return fn.past(flow, s)
}

func (fn *function) labeledStatement(s *ast.LabeledStmt, flow *table.Flow) *table.Flow {
	l := fn.label(s.Label.Name)
	l.statement = s
	l.flow.Add(flow)
	switch s.Stmt.(type) {
	case *ast.ForStmt, *ast.RangeStmt, *ast.SwitchStmt, *ast.TypeSwitchStmt, *ast.SelectStmt, *ast.EmptyStmt:
		// A site would part the label from what a break names by it.
		return fn.statement(s.Stmt, l.flow, l)
	}
	return fn.statement(s.Stmt, fn.settle(l.flow, s.Stmt.Pos()), l)
}

// arm rewrites the statements that an outcome leads to. They lie between the
// tokens at open and end, and the site goes just after the first of those.
func (fn *function) arm(o *table.Outcome, open token.Pos, list []ast.Stmt, end token.Pos) *table.Flow {
	fn.text.insert(open+1, fn.siteOf(o))
	o.Enclose(fn.text.line(open)+1, fn.text.line(end)-1)
	return fn.statements(list, o.Flow(), end)
}

// ifStatement also returns the outcomes that all of the onward flow has taken.
func (fn *function) ifStatement(s *ast.IfStmt, flow *table.Flow) (*table.Flow, []*table.Outcome) {
	fn.reach(s.If, flow)
	fn.expressions(s.Init)
	lowered := fn.lowerIf(s)
	outcomes := fn.decide(s.If, "if", fn.text.excerpt(s.Cond), "true", "false")
	yes, no := outcomes[0], outcomes[1]
	afterYes := fn.arm(yes, s.Body.Lbrace, s.Body.List, s.Body.Rbrace)

	afterNo, sole := no.Flow(), []*table.Outcome(nil)
	// A lowered if is a block, in which a label stands for the else. It must end as an if
	// whose arms both leave does, with no label.
	otherwise, closing := "else", ""
	if lowered != "" {
		otherwise, closing = ";"+lowered+":", "}"
		if afterYes != nil && (s.Else != nil || hasSite(no)) {
			end := fn.temporary()
			otherwise, closing = ";goto "+end+otherwise, ";"+end+":}"
		}
		if s.Else != nil {
			fn.text.replace(s.Body.End(), s.Else.Pos(), otherwise)
		}
	}
	switch other := s.Else.(type) {
	case nil:
		if hasSite(no) || lowered != "" {
			fn.text.insert(s.End(), otherwise+"{"+fn.siteOf(no)+"}")
		}
	case *ast.BlockStmt:
		afterNo = fn.arm(no, other.Lbrace, other.List, other.Rbrace)
	case *ast.IfStmt:
		first := fn.text.line(other.If)
		if first == fn.lastLineOf(s.Body) {
			first++
		}
		no.Enclose(first, fn.text.line(other.End())-1)
		fn.text.insert(other.If, "{"+fn.siteOf(no))
		afterNo, sole = fn.ifStatement(other, afterNo)
		fn.text.insert(other.End(), "}")
	}
	fn.text.insert(s.End(), closing)
	switch {
	case afterYes == nil && afterNo != nil:
		return afterNo, append(sole, no)
	case afterYes != nil && afterNo == nil:
		return afterYes, []*table.Outcome{yes}
	}
	return table.Join(afterYes, afterNo), nil
}

// lastLineOf returns the last line of a block that holds more than its closing brace.
func (fn *function) lastLineOf(block *ast.BlockStmt) int {
	if len(block.List) == 0 {
		return fn.text.line(block.Lbrace)
	}
	return fn.text.line(block.List[len(block.List)-1].End())
}

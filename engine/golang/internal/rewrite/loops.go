package rewrite

import (
	"fmt"
	"go/ast"

	"github.com/branchd/branchd/engine/internal/table"
)

func (fn *function) forStatement(s *ast.ForStmt, flow *table.Flow, named *label) *table.Flow {
	fn.expressions(s.Init)
	if s.Cond != nil {
		closing := map[bool]string{true: "}"}[fn.lowerFor(s)]
		outcomes, record := fn.decide(s.For, "loop", fn.text.excerpt(s.Cond), "true", "false"), fn.countTrips(s.For, s.Cond, s.Body)
		return fn.countedLoop(outcomes, s.Body, fn.enter(named), closing, record)
	}
	fn.expressions(s.Post)
	loop := fn.enter(named)
	loop.head = table.NewJunction()
	loop.head.Add(flow)
	top := fn.point(fn.past(loop.head, s.Init, s.Post), s.Body.Lbrace+1)
	if fn.exactLines && top.Includes(loop.head) { // what will come round may leak
		top = fn.recount(s.Body.Lbrace + 1)
	}
	loop.head.Add(fn.repeat(fn.statements(s.Body.List, top, s.Body.Rbrace), loop.head, s.Body.Rbrace))
	return fn.leave()
}

func (fn *function) rangeStatement(s *ast.RangeStmt, named *label) *table.Flow {
	fn.expressions(s.Key)
	fn.expressions(s.Value)
	if !fn.facts.SkipsOperand(s) {
		fn.expressions(s.X)
	}
	if fn.helperInlines && fn.facts.MayRangeOverFunc(s) {
		fn.helperInlines = false
		defer func() { fn.helperInlines = true }()
	}
	outcomes, record := fn.decide(s.For, "range", fn.text.excerpt(s.X), "body", "exhausted"), fn.countTrips(s.For, s.X, s.Body)
	if record == "" {
		fn.countClearing(s, outcomes[0])
	}
	loop := fn.enter(named)
	loop.yields = fn.facts.MayRangeOverFunc(s)
	return fn.countedLoop(outcomes, s.Body, loop, "", record)
}

// countedLoop counts the loop's end just after it, and has each break jump over that site:
//
//	for ... { site; ... goto done ... }; site; done:
//
// closing goes just after the body, and record after all that.
func (fn *function) countedLoop(outcomes []*table.Outcome, body *ast.BlockStmt, loop *target, closing, record string) *table.Flow {
	loop.head = table.NewJunction() // the decision absorbs it
	loop.record, loop.body = record, body
	if hasSite(outcomes[1]) {
		loop.done = fn.temporary()
	}
	fn.arm(outcomes[0], body.Lbrace, body.List, body.Rbrace)
	if fn.text.insert(body.End(), closing); hasSite(outcomes[1]) {
		fn.text.insert(body.End(), ";"+fn.siteOf(outcomes[1]))
		if len(loop.breaks) > 0 {
			fn.text.insert(body.End(), loop.done+":;")
		}
	}
	if record != "" {
		fn.text.insert(body.End(), ";"+record)
	}
	return table.Join(outcomes[1].Flow(), fn.leave())
}

// temporary returns a new name for a label or a variable.
func (f *fileState) temporary() string {
	f.temporaries++
	return fmt.Sprint("_branchd_t", f.temporaries)
}

package outline

import (
	"bytes"
	"go/ast"
	"go/parser"
	gotoken "go/token"
)

// A goParser makes spans of whole lines, since Go's tables have no columns. So it finds only
// the decisions whose parts have lines to themselves, as gofmt leaves nearly all.
type goParser struct {
	file   *gotoken.File
	source []byte
}

func parseGo(source []byte) block {
	set := gotoken.NewFileSet()
	tree, err := parser.ParseFile(set, "", source, parser.SkipObjectResolution)
	if err != nil || bytes.Contains(source, []byte("\n//line ")) || bytes.Contains(source, []byte("/*line ")) {
		return nil
	}
	p := goParser{set.File(tree.Package), source}
	return block{{others: p.functions(tree)}}
}

func (p goParser) line(at gotoken.Pos) int { return p.file.Line(at) }

func (p goParser) lines(from, to gotoken.Pos) Span {
	return Span{Pos{Line: p.line(from)}, Pos{Line: p.line(to) + 1}}
}

func (p goParser) tokens(from, to gotoken.Pos) []token {
	return scan(string(p.source[p.file.Offset(from):p.file.Offset(to)]), golang)
}

// functions returns the bodies of the outermost functions in a node, outside its blocks.
func (p goParser) functions(node ast.Node) (bodies []block) {
	ast.Inspect(node, func(n ast.Node) bool {
		var body *ast.BlockStmt
		switch n := n.(type) {
		case *ast.FuncDecl:
			body = n.Body
		case *ast.FuncLit:
			body = n.Body
		case *ast.BlockStmt:
			return false
		case *ast.IfStmt:
			return n == node
		}
		if body != nil {
			bodies = append(bodies, p.body(body))
		}
		return body == nil
	})
	return bodies
}

// block takes the token that opens it.
func (p goParser) block(opener gotoken.Pos, list []ast.Stmt) (b block) {
	for i, node := range list {
		s := p.statement(node)
		if p.line(opener) == s.From.Line || i+1 < len(list) && p.line(list[i+1].Pos()) < s.To.Line {
			s.decision = nil
		}
		b, opener = append(b, s), node.End()
	}
	return b
}

func (p goParser) statement(node ast.Stmt) (s statement) {
	switch n := node.(type) {
	case *ast.LabeledStmt:
		s = p.statement(n.Stmt)
		s.labeled = true
		return s
	case *ast.IfStmt:
		s = p.ifStatement(n)
	case *ast.ForStmt:
		var d *Decision
		if n.Cond != nil {
			d = p.decision(n, n.Cond, n.Body)
		}
		s = loopStatement(d, p.body(n.Body))
	case *ast.RangeStmt:
		d := p.decision(n, n.X, n.Body)
		d.Kind, d.Operands = "range", 0
		s = loopStatement(d, p.body(n.Body))
	case *ast.SwitchStmt:
		s = p.clauses(p.decision(n, n.Tag, n.Body), n.Body)
	case *ast.TypeSwitchStmt:
		s = p.clauses(p.decision(n, n.Assign, n.Body), n.Body)
	case *ast.SelectStmt:
		for _, clause := range n.Body.List {
			s.others = append(s.others, p.block(clause.(*ast.CommClause).Colon, clause.(*ast.CommClause).Body))
		}
		s.exits = exitsOf(s.others...) &^ byBreak
	case *ast.BlockStmt:
		b := p.body(n)
		s = statement{others: []block{b}, exits: exitsOf(b), leaves: b.leaves()}
	default:
		s.exits = exitsBy(node)
		s.leaves = s.exits != 0
	}
	s.Span, s.others = p.lines(node.Pos(), node.End()), append(s.others, p.functions(node)...)
	if s.decision != nil && !s.decision.apart(s.arms) {
		s.decision = nil
	}
	return s
}

// apart reports whether no arm shares a line with the head, or with another.
func (d *Decision) apart(arms []block) bool {
	var end Pos
	for _, arm := range arms {
		if s := arm.span(); len(arm) > 0 {
			if d.Head.Holds(s.From) || d.Head.Holds(Pos{Line: s.To.Line - 1}) || s.From.Line < end.Line {
				return false
			}
			end = s.To
		}
	}
	return true
}

func exitsBy(node ast.Stmt) exits {
	switch n := node.(type) {
	case *ast.ReturnStmt:
		return byReturn
	case *ast.BranchStmt:
		switch {
		case n.Label != nil:
			return byReturn | byBreak
		case n.Tok == gotoken.CONTINUE:
			return byContinue
		}
		return byBreak
	case *ast.ExprStmt:
		if call, ok := n.X.(*ast.CallExpr); ok {
			if name, ok := call.Fun.(*ast.Ident); ok && name.Name == "panic" {
				return byReturn
			}
		}
	}
	return 0
}

func (p goParser) body(b *ast.BlockStmt) block { return p.block(b.Lbrace, b.List) }

// decision takes nil for a switch that has no condition.
func (p goParser) decision(s ast.Stmt, condition ast.Node, body *ast.BlockStmt) *Decision {
	at := p.file.Position(s.Pos())
	d := &Decision{At: Pos{at.Line, at.Column}, Head: Spans{p.lines(s.Pos(), body.Lbrace)}}
	if condition != nil {
		tokens := p.tokens(condition.Pos(), condition.End())
		d.Text, d.Operands = spell(tokens), operands(tokens)
	}
	return d
}

func (p goParser) ifStatement(n *ast.IfStmt) statement {
	var otherwise block
	if b, ok := n.Else.(*ast.BlockStmt); ok {
		otherwise = p.body(b)
	} else if n.Else != nil {
		if otherwise = (block{p.statement(n.Else)}); len(n.Body.List) > 0 && p.line(n.Body.List[len(n.Body.List)-1].End()) == p.line(n.Else.Pos()) {
			otherwise[0].decision = nil
		}
	}
	return ifStatement(p.decision(n, n.Cond, n.Body), p.body(n.Body), otherwise)
}

func (p goParser) clauses(d *Decision, body *ast.BlockStmt) statement {
	var (
		clauses []block
		falls   bool
	)
	for _, node := range body.List {
		clause, arm := node.(*ast.CaseClause), Arm{Name: "default"}
		if n := len(clause.List); n > 0 {
			arm = Arm{Name: d.nextCase(), Text: spell(p.tokens(clause.List[0].Pos(), clause.List[n-1].End()))}
		}
		if n := len(clause.Body); n > 0 {
			last, ok := clause.Body[n-1].(*ast.BranchStmt)
			falls = falls || ok && last.Tok == gotoken.FALLTHROUGH
		}
		d.Head, d.Arms = append(d.Head, p.lines(clause.Case, clause.Colon)), append(d.Arms, arm)
		clauses = append(clauses, p.block(clause.Colon, clause.Body))
	}
	d.Operands = 0
	s := switchStatement(d, clauses)
	if falls {
		s.decision = nil
	}
	return s
}

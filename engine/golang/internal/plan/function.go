package plan

import (
	"go/ast"
	"go/token"
	"go/types"
	"slices"

	"github.com/branchd/branchd/engine/golang/internal/facts"
	"github.com/branchd/branchd/engine/internal/placement"
)

// function builds one function's graph.
type function struct {
	*file
	graph placement.Graph
	spots map[placement.EdgeID]Spot
	// panicking has the node of each edge that an exit counter can count.
	panicking map[placement.EdgeID]placement.Node
	// leaves has the nodes with such an edge, and obscured those with a hidden one.
	leaves, obscured map[placement.Node]bool

	labels  map[string]*label
	targets []*target
	// yielded is the innermost loop around the code whose body may be a closure.
	yielded *ast.RangeStmt
	defers  bool
	returns []*ast.ReturnStmt
	// unrated are the spare edges since the last decision. The next one tells their weight best.
	unrated []placement.EdgeID
}

// A point is control on its way through a function. Unreachable code has nil.
type point struct {
	node placement.Node
	// weight is how often it is thought to be reached.
	weight float64
	// known says that one edge leads here, and no hidden one away. A site would add nothing.
	known  bool
	proofs *proof
}

// A proof says that a pointer was gone through at a node on every way here, so is not nil.
type proof struct {
	pointer *types.Var
	node    placement.Node
	earlier *proof
}

func (p *proof) find(pointer *types.Var) *proof {
	for range 32 { // keeps the time linear
		if p == nil || p.pointer == pointer {
			return p
		}
		p = p.earlier
	}
	return nil
}

func (f *file) newFunction() *function {
	fn := &function{
		file: f, spots: map[placement.EdgeID]Spot{}, panicking: map[placement.EdgeID]placement.Node{},
		leaves: map[placement.Node]bool{}, obscured: map[placement.Node]bool{}, labels: map[string]*label{},
	}
	f.functions = append(f.functions, fn)
	return fn
}

func (f *file) function(whole ast.Node, body *ast.BlockStmt) {
	fn := f.newFunction()
	calls := 1.0
	if counts := f.Counts(whole.Pos()); len(counts) == 1 {
		calls += float64(counts[0])
	}
	p := fn.edge(&point{node: placement.Exit}, Spot{body.Lbrace, Entry}, calls, plainSite)
	fn.leave(fn.statements(body.List, p))
	if fn.defers { // deferred calls run on these lines
		fn.claimAll(body.Rbrace, body.Rbrace)
		for _, s := range fn.returns {
			fn.claimAll(s.Pos(), s.End())
		}
	}
}

// unplanned passes over code outside any function, whose outcomes all get sites.
func (fn *function) unplanned(n ast.Node) {
	e := fn.Facts.Evaluate(n)
	fn.claimAround(placement.Exit, facts.Opaque, n, e.Closures)
	for _, closure := range e.Closures {
		fn.function(closure, closure.Body)
	}
	for _, s := range e.ShortCircuits {
		fn.unplanned(s.X)
		fn.unplanned(s.Y)
	}
}

// edge leads from a point to a new one, through a spot whose count is wanted.
func (fn *function) edge(from *point, spot Spot, weight, cost float64) *point {
	to := &point{node: fn.graph.NewNode(), weight: weight, known: true, proofs: from.proofs}
	fn.spots[fn.graph.Connect(from.node, to.node, placement.Wanted, (weight+rarely)*cost)] = spot
	return to
}

// spare offers a site at a point, unless its count is known anyway.
func (fn *function) spare(from *point, pos token.Pos) *point {
	if from == nil || from.known {
		return from
	}
	to := &point{node: fn.graph.NewNode(), weight: from.weight, known: true, proofs: from.proofs}
	id := fn.graph.Connect(from.node, to.node, placement.Spare, (from.weight+rarely)*spareSite)
	fn.spots[id], fn.unrated = Spot{pos, Point}, append(fn.unrated, id)
	return to
}

// flow leads a point's control into a node.
func (fn *function) flow(from *point, to placement.Node) {
	if fn.unrated = nil; from != nil {
		fn.graph.Connect(from.node, to, placement.Hidden, 0)
	}
}

func (fn *function) leave(p *point) { fn.flow(p, placement.Exit) }

// join brings points together. proofs are those that hold at all of them.
func (fn *function) join(proofs *proof, points ...*point) *point {
	points = slices.DeleteFunc(slices.Clone(points), func(p *point) bool { return p == nil })
	switch len(points) {
	case 0:
		return nil
	case 1:
		return points[0]
	}
	joined := &point{node: fn.graph.NewNode(), proofs: proofs}
	for _, p := range points {
		fn.flow(p, joined.node)
		joined.weight += p.weight
	}
	return joined
}

// obscure gives a node a way out that nothing counts.
func (fn *function) obscure(node placement.Node) {
	if !fn.obscured[node] {
		fn.obscured[node] = true
		fn.graph.Connect(node, placement.Exit, placement.Hidden, 0)
	}
}

// endanger gives a point a hazard that lies in a statement, outside the closures.
func (fn *function) endanger(p *point, hazard facts.Hazard, statement ast.Node, closures []*ast.FuncLit) *point {
	if hazard == 0 {
		return p
	}
	fn.claimAround(p.node, hazard, statement, closures)
	if hazard&facts.Opaque != 0 || fn.Relocated {
		fn.obscure(p.node)
		return &point{node: p.node, weight: p.weight, proofs: p.proofs}
	}
	if !fn.leaves[p.node] {
		fn.leaves[p.node] = true
		fn.panicking[fn.graph.Connect(p.node, placement.Exit, placement.Spare, 0)] = p.node
	}
	return p
}

// between is text that no one node spans, in which the compiler may place a hazard's code.
type between struct{ from, to token.Pos }

func (b between) Pos() token.Pos { return b.from }
func (b between) End() token.Pos { return b.to }

func (f *file) line(pos token.Pos) int { return f.Tokens.PositionFor(pos, false).Line }

func (fn *function) claimAround(node placement.Node, hazard facts.Hazard, s ast.Node, closures []*ast.FuncLit) {
	first := fn.line(s.Pos())
	for _, closure := range closures {
		fn.claim(owner{fn, node}, hazard, first, fn.line(closure.Body.Lbrace))
		first = fn.line(closure.Body.Rbrace)
	}
	fn.claim(owner{fn, node}, hazard, first, fn.line(s.End()))
}

// claimAll keeps every exit counter off some lines, where the compiler adds calls.
func (fn *function) claimAll(from, to token.Pos) {
	fn.claimAround(placement.Exit, facts.Opaque, between{from, to}, nil)
}

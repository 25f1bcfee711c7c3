package rewrite

import (
	"fmt"
	"go/ast"
	"strings"
)

// names gives functions the names that the runtime shows for them.
type names struct {
	prefix   string
	inits    int
	closures map[string]int
}

func newNames(symbol string) *names {
	// The linker escapes dots in a path's last element.
	last := strings.LastIndexByte(symbol, '/') + 1
	return &names{prefix: symbol[:last] + strings.ReplaceAll(symbol[last:], ".", "%2e") + ".", closures: map[string]int{}}
}

// topLevel names the code that initialises a package's variables.
func (n *names) topLevel() string { return n.prefix + "init" }

func (n *names) declared(d *ast.FuncDecl) string {
	name := d.Name.Name
	if d.Type.TypeParams != nil {
		name += "[...]"
	}
	if d.Recv != nil && len(d.Recv.List) > 0 {
		return n.prefix + receiverName(d.Recv.List[0].Type) + "." + name
	}
	if name == "init" {
		name = fmt.Sprint("init.", n.inits)
		n.inits++
	}
	return n.prefix + name
}

// passOver keeps the numbering right across a file that gets no counters.
func (n *names) passOver(tree *ast.File) {
	for _, d := range tree.Decls {
		if d, ok := d.(*ast.FuncDecl); ok {
			n.declared(d)
		}
	}
}

func (n *names) closure(outer string, outerIsClosure bool) string {
	n.closures[outer]++
	if outerIsClosure {
		return fmt.Sprint(outer, ".", n.closures[outer])
	}
	return fmt.Sprint(outer, ".func", n.closures[outer])
}

func receiverName(e ast.Expr) string {
	switch e := ast.Unparen(e).(type) {
	case *ast.StarExpr:
		return "(*" + receiverName(e.X) + ")"
	case *ast.IndexExpr:
		return receiverName(e.X) + "[...]"
	case *ast.IndexListExpr:
		return receiverName(e.X) + "[...]"
	case *ast.Ident:
		return e.Name
	}
	return "?"
}

// Package rewrite puts sites in a Go package: on every outcome and function entry, or
// where package plan says. It works on source text, and knows nothing of the go command or of machine code.
//
// Text is only ever added within a line, so every line keeps its number. Value
// sites aside, what is added is Go 1.0. Nil is the only predeclared name in it.
package rewrite

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"go/ast"
	"go/parser"
	"go/scanner"
	"go/token"
	"go/types"
	"strings"

	"github.com/branchd/branchd/branch"
	"github.com/branchd/branchd/engine/golang/internal/facts"
	"github.com/branchd/branchd/engine/golang/internal/plan"
	"github.com/branchd/branchd/engine/internal/table"
)

// A Package is what the compiler was asked to compile.
type Package struct {
	// Symbol is the prefix of its symbols: the import path, or "main".
	Symbol string
	Files  []File
	// Importer gives the types of its imports. Without them the result is still
	// right, except that an imported constant is not known to be one.
	Importer types.Importer
	// NoInlining says that the compiler will inline nothing.
	NoInlining bool
	// Sanitized says that it checks memory accesses, as under -race.
	Sanitized bool

	// Tree asks for sites only where counts cannot be derived from others.
	Tree bool
	// Values asks for value sites.
	Values bool
	// ExactLines asks for a site after each statement that may not go on to the next.
	ExactLines bool
	// Weights, which may be nil, gives what an earlier profile saw in a file.
	Weights func(name string) Weights
	// Calm gives another package's Result.Calm, or nil. Tree needs it.
	Calm func(importPath string) map[string]facts.Risk
}

// A File is one of a package's source files.
type File struct {
	// Path is absolute, and Source is what the compiler would read there.
	Path   string
	Source []byte
	// Name and FramePath become branch.File's Name and Path. A file with no Name
	// gets no counters, and only lends its types.
	Name, FramePath string
	// ReadFrom becomes branch.File's Source.
	ReadFrom string
	// Trim, which may be nil, gives what frames call the file at an absolute path.
	Trim func(path string) string
	// Original is what the user wrote, if Source is cgo's translation of it.
	Original []byte
}

// A Result is a package with sites in it.
type Result struct {
	// Sources holds the new text of each of the package's files, or nil for one that is unchanged.
	Sources [][]byte
	// Support is one more file, which declares the counters.
	Support []byte
	// Symbol is the linker's name for the counters. It begins with CountersVar.
	Symbol string
	// ValuesSymbol is that of the variable that the link step defines for its value sites.
	ValuesSymbol string
	Unit         *table.Unit
	// Exits has the exit counters of each file, by its FramePath.
	Exits map[string][]plan.Exit
	// Calm has the exported functions that cannot block.
	Calm map[string]facts.Risk
}

// Instrument rewrites a package. A file that it cannot handle is listed in the
// unit as skipped; it is for the compiler to say whether that file is wrong.
func Instrument(p Package) *Result {
	result := &Result{Sources: make([][]byte, len(p.Files)), Symbol: countersSymbol(p.Symbol), Unit: &table.Unit{}, Exits: map[string][]plan.Exit{}}
	fset := token.NewFileSet()
	trees := make([]*ast.File, len(p.Files))
	var parsed []*ast.File
	for i, file := range p.Files {
		tree, err := parse(fset, file)
		if err == nil {
			trees[i] = tree
			parsed = append(parsed, tree)
		} else if file.Name != "" {
			result.Unit.Skipped = append(result.Unit.Skipped, branch.SkippedFile{Name: file.Name, Reason: err.Error()})
		}
	}
	if len(parsed) == 0 {
		return result
	}
	shared := &packageState{
		facts: facts.Check(fset, p.Symbol, p.Importer, parsed),
		sites: sites{unit: result.Unit, noInlining: p.NoInlining, sanitized: p.Sanitized},
		names: newNames(p.Symbol), exactLines: p.ExactLines,
		// Parts of syscall run where the stack must not grow.
		values: p.Values && p.Symbol != "syscall",
	}
	if p.Tree || p.Values {
		shared.facts.LookForHazards(parsed, p.Calm)
	}
	if p.Tree {
		result.Calm = shared.facts.Calm()
	}
	for i, file := range p.Files {
		if trees[i] == nil {
			continue
		}
		if file.Name == "" {
			shared.names.passOver(trees[i])
			continue
		}
		tokens, before, planned := fset.File(trees[i].FileStart), result.Unit.Counters, &plan.Plan{}
		if p.Tree && file.Original == nil { // cgo adds functions that the user did not write
			planned = shared.plan(file, trees[i], tokens, p.Weights)
		}
		if len(planned.Exits) > 0 {
			result.Exits[file.FramePath] = planned.Exits
		}
		f := shared.rewrite(file, trees[i], tokens, planned)
		if result.Unit.Counters > before {
			result.Unit.Files, result.Sources[i] = append(result.Unit.Files, f.file), f.source(file, trees[i])
		}
	}
	if result.Unit.ValueSites > 0 {
		result.Unit.NewCounter() // the last is for the site that switches values
		result.ValuesSymbol = strings.Replace(result.Symbol, CountersVar, "_branchd_values", 1)
		fmt.Fprintf(&shared.sites.helpers, valueHelpers, result.ValuesSymbol, CountersVar)
	}
	result.Support = shared.sites.support(parsed[0].Name.Name, result.Symbol)
	return result
}

// packageState is what the files of a package share.
type packageState struct {
	facts              *facts.Facts
	sites              sites
	names              *names
	values, exactLines bool
}

func (p *packageState) rewrite(file File, tree *ast.File, tokens *token.File, planned *plan.Plan) *fileState {
	text := newText(file, tokens)
	hash := sha256.Sum256(text.original)
	f := &fileState{packageState: p, text: text, planned: planned, file: &table.File{Name: file.Name, Path: file.FramePath, Source: file.ReadFrom, Hash: hex.EncodeToString(hash[:])}}
	f.declarations(tree)
	f.markLines()
	f.file.Aliases = aliases(file, text.original)
	return f
}

func (f *fileState) source(file File, tree *ast.File) []byte {
	if f.usesBarrier {
		f.text.insert(tree.Name.End(), ";"+barrierImport)
	}
	if bytes.HasPrefix(file.Source, byteOrderMark) {
		f.text.edits.Replace(0, len(byteOrderMark), "") // allowed only at the very start
	}
	return f.text.edits.Append(LineDirective(file.Path), file.Source)
}

var byteOrderMark = []byte("\xef\xbb\xbf")

// LineDirective returns the line that makes a copy of a file pass for the one at path.
func LineDirective(path string) []byte { return fmt.Appendf(nil, "//line %s:1:1\n", path) }

func parse(fset *token.FileSet, file File) (*ast.File, error) {
	if len(file.Source) > table.MaxFileSize {
		return nil, fmt.Errorf("it is over %d MiB", table.MaxFileSize>>20)
	}
	if strings.ContainsAny(file.Path, "\r\n") {
		return nil, errors.New("its path holds a line break")
	}
	tree, err := parser.ParseFile(fset, file.Path, file.Source, parser.SkipObjectResolution|parser.AllErrors)
	var list scanner.ErrorList
	if errors.As(err, &list) {
		for _, e := range list {
			// Go 1.27 has generic methods. An older parser objects, but reads them whole.
			if e.Msg != "method must have no type parameters" {
				return nil, fmt.Errorf("branchd cannot parse line %d: %s", e.Pos.Line, e.Msg)
			}
		}
	} else if err != nil {
		return nil, err
	}
	if tooDeep(tree) {
		return nil, fmt.Errorf("it is nested over %d deep", table.MaxNesting)
	}
	return tree, nil
}

// tooDeep counts brackets, not tree levels: a long sum or else-if chain is not nesting.
func tooDeep(tree *ast.File) bool {
	deep := false
	depths := []int{0}
	ast.Inspect(tree, func(n ast.Node) bool {
		depth := depths[len(depths)-1]
		switch n.(type) {
		case nil:
			depths = depths[:len(depths)-1]
			return true
		case *ast.BlockStmt, *ast.ParenExpr, *ast.CallExpr, *ast.CompositeLit, *ast.IndexExpr:
			depth++
		}
		if deep = deep || depth > table.MaxNesting; !deep {
			depths = append(depths, depth)
		}
		return !deep
	})
	return deep
}

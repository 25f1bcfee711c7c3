package main

import (
	"bytes"
	"compress/flate"
	"encoding/json"
	"go/ast"
	"go/parser"
	"go/token"
	"io"
	"log"
	"os"
	"path/filepath"
	"regexp"

	"github.com/yuin/goldmark"
	"github.com/yuin/goldmark/extension"
)

func must[T any](value T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return value
}

// load returns each workload by name. Their input comes from the Go distribution at goroot.
func load(goroot string, other bool) map[string]func() int {
	read := func(name string) []byte { return must(os.ReadFile(filepath.Join(goroot, "src", name))) }
	source := read("net/http/server.go")
	prose := read("testdata/Isaac.Newton-Opticks.txt")[:200<<10]
	markdown := append(read("cmd/compile/abi-internal.md"), read("runtime/HACKING.md")...)
	expressions := []string{`\b[A-Z]\w+\(`, `(?i)error|panic|timeout`, `"(?:[^"\\]|\\.)*"`}
	if other {
		source = read("go/types/expr.go")
		prose = read("compress/testdata/gettysburg.txt")
		prose = append(prose, read("../doc/go_spec.html")[:200<<10]...)
		markdown = append(read("cmd/compile/README.md"), read("../doc/godebug.md")...)
		expressions = []string{`\b[a-z]+\.\w+`, `(?i)invalid|constant`, `//[^\n]*`}
	}
	records := must(json.Marshal(tokenRecords(source)))
	var patterns []*regexp.Regexp
	for _, expression := range expressions {
		patterns = append(patterns, regexp.MustCompile(expression))
	}
	converter := goldmark.New(goldmark.WithExtensions(extension.GFM))

	return map[string]func() int{
		"flate": func() int {
			var packed bytes.Buffer
			w := must(flate.NewWriter(&packed, flate.DefaultCompression))
			must(w.Write(prose))
			must(0, w.Close())
			return packed.Len() + int(must(io.Copy(io.Discard, flate.NewReader(&packed))))
		},
		"json": func() int {
			var decoded []record
			must(0, json.Unmarshal(records, &decoded))
			return len(must(json.Marshal(decoded)))
		},
		"regexp": func() (matches int) {
			for _, pattern := range patterns {
				matches += len(pattern.FindAllIndex(source, -1))
			}
			return matches
		},
		"parser": func() int {
			return len(must(parser.ParseFile(token.NewFileSet(), "", source, parser.ParseComments)).Decls)
		},
		"goldmark": func() int {
			var html bytes.Buffer
			must(0, converter.Convert(markdown, &html))
			return html.Len()
		},
	}
}

type record struct {
	Name     string
	Exported bool
	Position token.Position
	Share    float64
}

func tokenRecords(source []byte) (records []record) {
	fset := token.NewFileSet()
	for node := range ast.Preorder(must(parser.ParseFile(fset, "server.go", source, 0))) {
		if name, ok := node.(*ast.Ident); ok {
			at := fset.Position(name.Pos())
			records = append(records, record{name.Name, name.IsExported(), at, float64(at.Offset) / float64(len(source))})
		}
	}
	return records
}

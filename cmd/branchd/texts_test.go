package main

import (
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/branchd/branchd/branch"
)

// The profile has no texts for its clauses, as none has before version 3.
func TestTextsComeFromTheSource(t *testing.T) {
	const source = "package p\n\nfunc f(c chan int) {\n\tselect {\n\tdefault:\n\tcase v := <-c:\n\t\tg(\"key\").Use(v)\n\t}\n}\n"
	dir := t.TempDir()
	if err := os.WriteFile(filepath.Join(dir, "p.go"), []byte(source), 0o600); err != nil {
		t.Fatal(err)
	}
	f := branch.Function{
		Name: "p.f", Values: []branch.ValueSite{{Line: 7, Column: 12, Kind: "call", Text: `g("…").Use`}},
		Decisions: []branch.Decision{{Line: 4, Column: 2, Kind: "select", Outcomes: []branch.Outcome{{Name: "default"}, {Name: "case 1"}}}},
	}
	restoreTexts(&branch.Profile{Files: []branch.File{{Name: "example.com/p/p.go", Hash: fmt.Sprintf("%x", sha256.Sum256([]byte(source))), Functions: []branch.Function{f}}}}, dir)
	if o := f.Decisions[0].Outcomes; o[0].Text != "" || o[1].Text != "v := <-c" || f.Values[0].Text != `g("key").Use` {
		t.Errorf("got %+v", f)
	}
}

package table

import (
	"testing"

	"github.com/branchd/branchd/branch"
)

func TestEarlierTablesGiveNoLiterals(t *testing.T) {
	files := []branch.File{{Name: "a.js", Functions: []branch.Function{{
		Name:      "GET /secret",
		Values:    []branch.ValueSite{{Text: `f("secret").g`}},
		Decisions: []branch.Decision{{Kind: "or", Text: `…secret" || a == "secret"`}, {Kind: "if", Text: `a == "secret…`}},
	}}}}
	hideLiterals(files, 3)
	f := files[0].Functions[0]
	if got, want := [...]string{f.Name, f.Values[0].Text, f.Decisions[0].Text, f.Decisions[1].Text}, [...]string{`"…"`, `f("…").g`, `… || …`, `a == "…"…`}; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

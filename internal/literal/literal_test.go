package literal

import (
	"strings"
	"testing"
)

var pieces = []struct{ file, text, want string }{
	{"a.go", `key == "SECRET" && n/2 < m`, `key == "…" && n/2 < m`},
	{"a.go", `s != "" && f("a\"SECRET", 'S', '\'')`, `s != "" && f("…", '…', '…')`},
	{"a.go", "f(`SECRET\\`, `${\"SECRET`) > 0", "f(`…`, `…`) > 0"},
	{"a.go", `a /* SECRET " */ && b == "SECRET"`, `a && b == "…"`},
	{"a.go", `a && // it's SECRET b == 'S'`, `a && …`},
	{"a.go", `u == "http://SECRET" || v`, `u == "…" || v`},
	{"a.js", `process.env.KEY || 'SECRET'`, `process.env.KEY || '…'`},
	{"a.js", `!/^SECRET['"/]\/SECRET$/i.test(s) && a / b / c`, `!/…/i.test(s) && a / b / c`},
	{"a.js", `i++ / 2 > f('/SECRET')`, `i++ / 2 > f('…')`},
	{"a.ts", `a! / (b + 1.) / f("/SECRET") << 2 < 3`, `a! / (b + 1.) / f("…") << 2 < 3`},
	{"a.js", "a === `SECRET${b}SECRET\\`` && c", "a === `…` && c"},
	{"a.js", "a === `${b ? `SECRET` : '}'}SECRET` && c", "a === `…`…"},
	{"a.js", `l.some(s => { if (s) /SECRET/.test(s) })`, `l.some(s => { if (s) …`},
	{"a.js", `typeof /SECRET/`, `typeof …`},
	{"a.js", `a.in / 2 + '/SECRET'`, `a.in …`},
	{"a.jsx", `ok && <p id="SECRET">don't SECRET</p> || 'SECRET'`, `ok && <p…`},
	{"a.js", `… || /SECRET/.test(a)`, `… || /…/.test(a)`},
}

func TestHide(t *testing.T) {
	for _, p := range pieces {
		if got := Hide(p.file, p.text); got != p.want {
			t.Errorf("%s\n got %s\nwant %s", p.text, got, p.want)
		}
		for end := range len(p.text) {
			got := Hide(p.file, strings.ToValidUTF8(p.text[:end], "")+Gap)
			if strings.Contains(got, "S") || Hide(p.file, got) != got {
				t.Errorf("cut to %s, it is %s, and hidden again %s", p.text[:end], got, Hide(p.file, got))
			}
		}
	}
}

func TestHideName(t *testing.T) {
	for name, want := range map[string]string{
		"exports.größe": "exports.größe", "get #size": "get #size", "(anonymous)": "(anonymous)", "[Symbol.iterator]": "[Symbol.iterator]",
		"'SECRET'": `"…"`, `get "SECRET"`: `get "…"`, "routes['SECRET']": "routes['…']", "GET /SECRET": `"…"`, "sk-SECRET": `"…"`, `"…"`: `"…"`,
	} {
		if got := HideName("a.js", name); got != want {
			t.Errorf("%s is %s, want %s", name, got, want)
		}
	}
}

func TestHideQuoted(t *testing.T) {
	for message, want := range map[string]string{
		"its map isn't one: run `tsc`":         "its map isn't one: run `tsc`",
		`unexpected "'SECRET'": check it`:      `unexpected "…": check it`,
		`Expected ";" but found "\"SECRET\""`:  `Expected "…"`,
		`unexpected "a\"SECRET`:                `unexpected "…"`,
		"expected ';', found `SECRET\"SECRET`": "expected ';', found …",
	} {
		if got := HideQuoted(message); got != want {
			t.Errorf("%s is %s, want %s", message, got, want)
		}
	}
}

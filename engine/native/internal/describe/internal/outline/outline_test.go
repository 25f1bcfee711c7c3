package outline

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
)

var examples = []struct{ name, source, want string }{
	{"a.c", "void f() {\nif (a) x();\nelse if (b || c)\ny();\n}", "2 if a: true false[{4 4}]; 3 if b || c: true[{4 4}] false"},
	{"a.c", "int f() {\nif (p == \"}\" /* { */) {\nreturn 1;\n}\ng('}');\nout:\nh();\n}", `2 if p == "…": true[{3 3}] false[{5 5}]`},
	{"a.c", "void f() {\nfor (i = 0; i < 1'000; i++)\ng();\nfor (;;) {}\ndo {} while (a);\n}", "2 loop i < 1'000: true[{3 3}] false"},
	{"a.c", "void f() {\nswitch (k) {\ncase 1: case 'x':\ng();\nbreak;\ncase 3: h();\n}\n}", "2 switch k: case 1(1, '…')[{3 5}] case 2(3)[{6 6}] no match"},
	{"a.c", "void f() {\nswitch (k) {\ncase 1: g();\ncase 2: h();\n}\n}", ""},
	{"a.c", "void f() {\nif (a) {\n#ifdef X\ng();\n#endif\n}\n}", ""},
	{"a.c", "void f() {\n#if X\nif (a) {\n#else\nif (b) {\n#endif\n}\n}", ""},
	{"a.c", "#line 7 \"a.y\"\nvoid f() { if (a) g(); }", ""},
	{"a.cc", "void f() {\nfor (auto x : all) g(R\"x()\")x\", [] { if (a) h(); });\n}", "2 range auto x : all: body exhausted; 2 if a: true false"},
	{"a.rs", "fn f<'a>(s: &'a str) {\n'x: while let P { a } = g(r#\"\"}\"#) {\nh('{');\n}\n}", `2 loop let P { a } = g("…"): true[{3 3}] false`},
	{"a.go", "package a\nfunc f() {\nif x := g(); x == `s` {\nreturn\n}\nif y { g() }\n}", `3 if x == "…": true[{4 4}] false[{6 6}]`},
	{"a.go", "package a\nfunc f() {\nswitch {\ndefault:\nh()\ncase a, b:\ng()\n}\n}", "3 switch : default[{5 5}] case 1(a, b)[{7 7}]"},
}

func TestParse(t *testing.T) {
	for _, c := range examples {
		var got []string
		for _, d := range Parse(c.name, []byte(c.source)).Decisions {
			text := fmt.Sprintf("%d %s %s:", d.At.Line, d.Kind, d.Text)
			for _, arm := range d.Arms {
				text += strings.NewReplacer("()", "", "[]", "").Replace(fmt.Sprintf(" %s(%s)%v", arm.Name, arm.Text, arm.Encloses))
			}
			got = append(got, text)
		}
		if got := strings.Join(got, "; "); got != c.want {
			t.Errorf("%s\n got %s\nwant %s", c.source, got, c.want)
		}
	}
}

func TestDamagedSourceIsHarmless(*testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 30_000 {
		c, other := examples[random.IntN(len(examples))], examples[random.IntN(len(examples))].source
		at, from := random.IntN(len(c.source)), random.IntN(len(other))
		Parse(c.name, []byte(c.source[:at]+other[from:min(from+random.IntN(9), len(other))]+c.source[min(at+random.IntN(9), len(c.source)):]))
	}
}

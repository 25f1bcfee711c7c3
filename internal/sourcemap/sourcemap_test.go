package sourcemap

import (
	"reflect"
	"strings"
	"testing"
)

func TestParse(t *testing.T) {
	const index = `{"version": 3, "sections": [
		{"offset": {"line": 0, "column": 0}, "map": {"version": 3, "sourceRoot": "src", "sources": ["a.ts"], "names": ["x"], "mappings": "AAAAA,I;gBACE"}},
		{"offset": {"line": 1, "column": 40}, "map": {"version": 3, "sources": ["b.ts"], "sourcesContent": ["b"], "ignoreList": [0], "names": ["y"], "mappings": "EAEIA;EAAF"}}]}`
	want := &Map{
		Sources: []Source{{URL: "src/a.ts"}, {URL: "b.ts", Content: new("b"), Ignored: true}},
		Names:   []string{"x", "y"},
		Segments: []Segment{
			{Position{0, 0}, Position{0, 0}, 0, 0},
			{Position{0, 4}, Position{}, None, None},
			{Position{1, 16}, Position{1, 2}, 0, None},
			{Position{1, 42}, Position{2, 4}, 1, 1},
			{Position{2, 2}, Position{2, 2}, 1, None},
		},
	}
	got, err := Parse([]byte(index))
	if err != nil || !reflect.DeepEqual(got, want) {
		t.Fatalf("got %+v, %v", got, err)
	}
	data, err := Link{URL: got.DataURL()}.Data()
	if err != nil {
		t.Fatal(err)
	}
	if again, err := Parse(data); err != nil || !reflect.DeepEqual(again, want) {
		t.Errorf("after encoding, got %+v, %v", again, err)
	}
}

func TestDamagedMaps(t *testing.T) {
	for _, mappings := range []string{"AA", "AAAAAA", "g", "A!AA", "ACAA", "AADA", "ggggggggggggggggA"} {
		if _, err := Parse([]byte(`{"version": 3, "sources": ["a"], "mappings": "` + mappings + `"}`)); err == nil {
			t.Errorf("%q was taken", mappings)
		}
	}
	for _, text := range []string{"", "[]", `{"version": 2}`, `{"version": 3, "sections": [{"url": "b.map"}]}`} {
		if _, err := Parse([]byte(text)); err == nil {
			t.Errorf("%q was taken", text)
		}
	}
}

func TestIndex(t *testing.T) {
	const text = "aé😀b\r\nc\rd\u2028€e"
	x := NewIndex([]byte(text))
	for letter, want := range map[string]Position{"a": {0, 0}, "b": {0, 4}, "c": {1, 0}, "d": {2, 0}, "e": {3, 1}} {
		offset := strings.Index(text, letter)
		if back, ok := x.Offset(want); x.Position(offset) != want || back != offset || !ok {
			t.Errorf("%s is at %v and %d, want %v and %d", letter, x.Position(offset), back, want, offset)
		}
	}
	for _, outside := range []Position{{1, 2}, {3, 3}, {4, 0}, {-1, 0}} {
		if offset, ok := x.Offset(outside); ok {
			t.Errorf("%v is at %d", outside, offset)
		}
	}
}

func TestFindLink(t *testing.T) {
	for code, want := range map[string]string{
		"f()\n//# sourceMappingURL=a.map":                        "a.map",
		"f()\r\n//# sourceMappingURL=a.map\r\n//# debugId=1\n":   "a.map",
		"f()/*# sourceMappingURL=a.map */":                       "a.map",
		"(()=>{f()\n//# sourceMappingURL=a.map\n});":             "a.map",
		"//# sourceMappingURL=a.map\n//# sourceMappingURL=b.map": "b.map",
		"//# sourceMappingURL=a.map\nf()":                        "",
		"s = '//# sourceMappingURL=a.map'":                       "",
		"s = `\n//# sourceMappingURL=${url}\n`":                  "",
	} {
		if link, _ := FindLink([]byte(code)); link.URL != want {
			t.Errorf("%q links to %q, want %q", code, link.URL, want)
		}
	}
}

func TestSourcesCannotMultiplyALongRoot(t *testing.T) {
	for _, c := range []struct{ root, sources int }{{1 << 20, 10_000}, {4000, 100_000}} {
		text := `{"version": 3, "sourceRoot": "` + strings.Repeat("r", c.root) + `", "sources": [` + strings.Repeat(`"a",`, c.sources) + `"a"]}`
		if _, err := Parse([]byte(text)); err == nil {
			t.Errorf("took a map of %+v", c)
		}
	}
}

func FuzzParse(f *testing.F) {
	f.Add([]byte(`{"version": 3, "sections": [{"offset": {"line": 1}, "map": {"version": 3, "sources": ["a"], "names": ["x"], "mappings": "AAAAA,I;gBACE"}}]}`))
	f.Fuzz(func(t *testing.T, data []byte) {
		m, err := Parse(data)
		if err != nil {
			return
		}
		for _, s := range m.Segments {
			if len(m.Segments) > len(data) || int(s.Source) >= len(m.Sources) || int(s.Name) >= len(m.Names) {
				t.Fatalf("got %+v", m)
			}
		}
	})
}

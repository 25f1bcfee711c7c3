package table

import (
	"fmt"
	"reflect"
	"strings"
	"testing"

	"github.com/branchd/branchd/branch"
)

// example is a function whose if leads on to line 5 both ways, and then to a loop with no decision.
func example() *Unit {
	u := &Unit{Skipped: []branch.SkippedFile{{Name: "big.go", Reason: "too big"}}}
	entry, yes, no := u.NewCounter(), u.NewCounter(), u.NewCounter()
	taken := &Outcome{Name: "true", Counter: yes}
	taken.Enclose(3, 3)
	taken.Enclose(9, 8)
	file := &File{Name: "m/a.go", Path: "/m/a.go", Hash: "beef", Functions: []*Function{{
		Name: "m.f", Lines: branch.LineRange{First: 1, Last: 9}, Column: 1, Entry: entry,
		Decisions: []*Decision{{Line: 2, Column: 2, Kind: "if", Text: "a", Outcomes: []*Outcome{taken, {Name: "false", Counter: no}}}},
	}}}
	after, head := Join(yes.Flow(), nil, no.Flow()), NewJunction()
	head.Add(after)
	head.Add(head)
	for line, flow := range map[int]*Flow{2: entry.Flow(), 3: yes.Flow(), 5: after, 6: head, 8: nil} {
		file.MarkLine(line, flow)
	}
	file.MarkLine(2, no.Flow())
	u.Files = []*File{file}
	return u
}

func TestResolve(t *testing.T) {
	r := Resolver{Evidence: branch.Exact}
	if err := r.Add(example().Encode(), []uint64{10, 3, 1 << 40}); err != nil {
		t.Fatal(err)
	}
	want := branch.Counts{
		Skipped: []branch.SkippedFile{{Name: "big.go", Reason: "too big"}},
		Files: []branch.File{{
			Name: "m/a.go", Path: "/m/a.go", Hash: "beef",
			Functions: []branch.Function{{
				Name: "m.f", Lines: branch.LineRange{First: 1, Last: 9}, Column: 1, Calls: 10, Evidence: branch.Exact,
				Decisions: []branch.Decision{{Line: 2, Column: 2, Kind: "if", Text: "a", Evidence: branch.Exact, Outcomes: []branch.Outcome{
					{Name: "true", Count: 3, Encloses: []branch.LineRange{{First: 3, Last: 3}}}, {Name: "false", Count: 1 << 40},
				}}},
			}},
			Lines: []branch.LineCount{{Line: 2, Count: 10}, {Line: 3, Count: 3}, {Line: 5, Count: 1<<40 + 3}, {Line: 6, Count: 1<<40 + 3}, {Line: 8}},
		}},
	}
	if !reflect.DeepEqual(r.Counts, want) {
		t.Errorf("got  %+v\nwant %+v", r.Counts, want)
	}
}

func TestDifferencesAndUnknownLines(t *testing.T) {
	u := &Unit{}
	a, b, c := u.NewCounter(), u.NewCounter(), u.NewCounter()
	file := &File{Functions: []*Function{{TopLevel: true, Decisions: []*Decision{
		{Line: 1, Outcomes: []*Outcome{{Sum: Join(a.Flow(), b.Flow())}, {Sum: c.Flow(), Less: a.Flow()}}},
		{Line: 2, Derived: true, Outcomes: []*Outcome{{Counter: b}, {Sum: a.Flow(), Less: c.Flow()}}},
	}}}}
	file.MarkLine(1, Unknown)
	file.MarkLine(2, Join(a.Flow(), Join(b.Flow(), Unknown)))
	file.MarkLine(3, c.Flow())
	file.MarkLine(1, c.Flow())
	u.Files = []*File{file}
	for evidence, want := range map[branch.Evidence]string{
		branch.Exact:   "exact 3 9; derived 2 0; line 3: 10",
		branch.Partial: "partial 3 9; partial 2 0; line 3: 10",
	} {
		r := Resolver{Evidence: evidence}
		if err := r.Add(u.Encode(), []uint64{1, 2, 10}); err != nil {
			t.Fatal(err)
		}
		got := ""
		for _, d := range r.Counts.Files[0].Functions[0].Decisions {
			got += fmt.Sprintf("%s %d %d; ", d.Evidence, d.Outcomes[0].Count, d.Outcomes[1].Count)
		}
		for _, l := range r.Counts.Files[0].Lines {
			got += fmt.Sprintf("line %d: %d", l.Line, l.Count)
		}
		if got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestResolveRefuses(t *testing.T) {
	encoded := example().Encode()
	for _, test := range []struct {
		encoded []byte
		values  []uint64
		want    string
	}{
		{nil, nil, "damaged"},
		{encoded[:len(encoded)/2], nil, "damaged"},
		{encoded, []uint64{1}, "damaged"},
		{append([]byte{version + 1}, encoded[1:]...), nil, "upgrade branchd"},
	} {
		if err := new(Resolver).Add(test.encoded, test.values); err == nil || !strings.Contains(err.Error(), test.want) {
			t.Errorf("got %v, want %q", err, test.want)
		}
	}
}

func TestExcerpt(t *testing.T) {
	long := strings.Repeat("é", 200)
	for got, want := range map[string]string{
		Excerpt([]byte("a &&\r\n\t\tb")):                          "a && b",
		Excerpt([]byte("x" + long)):                               "x" + long[:118] + "…",
		ExcerptAround([]byte(long+"&& b"), 0, 400):                "…" + long[:60] + "&& b",
		ExcerptAround([]byte(`a == "`+long+`" && b`), 0, 408):     "…&& b",
		ExcerptAround([]byte(long+` || a == "x" && b`), 404, 413): `…a == "x" && b`,
	} {
		if got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

// FuzzDecoder works below the compression, which would hide the decoder from the fuzzer.
func FuzzDecoder(f *testing.F) {
	e := encoder{words: map[string]int{}}
	e.file(example().Files[0])
	f.Add(e.out)
	f.Fuzz(func(t *testing.T, data []byte) {
		d := decoder{version: version, room: maxDecoded, in: data, counters: 3, values: make([]uint64, 3), bounds: &bounds{}}
		if file := d.file(); len(file.Functions)+len(file.Lines) > len(data) {
			t.Errorf("%d bytes gave %d functions and %d lines", len(data), len(file.Functions), len(file.Lines))
		}
	})
}

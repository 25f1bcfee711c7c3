package describe

import (
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/branchd/branchd/branch"
	"github.com/branchd/branchd/internal/testenv"
)

const source = `#include <string.h>
volatile int sunk;
__attribute__((noinline)) void sink(int v) { sunk = v; }
static inline __attribute__((always_inline)) void odd(int n) {
  if (n & 1) sink(n);
  sink(0);
}
void both(int n) { sink(n); }
void unused(int n) { if (n) sink(n); }
void first(int n) { odd(n); }
void second(int n) { odd(n); }
int main(int argc, char **argv) {
  for (int i = 0; i < 10; i++) {
    if (strcmp(argv[0], "secret") /* remark */ != 0 &&
        i < 7) {
      first(i);
    } else {
      second(i);
    }
  }
  return 0;
}`

const counted = `^(main|first|second|unused|both)$`

func find(t *testing.T, counts branch.Counts, name string) (*branch.File, *branch.Function) {
	t.Helper()
	for i := len(counts.Files) - 1; i >= 0; i-- {
		file := &counts.Files[i]
		if j := slices.IndexFunc(file.Functions, func(f branch.Function) bool { return f.Name == name }); j >= 0 {
			return file, &file.Functions[j]
		}
	}
	t.Fatalf("%s is missing from %+v", name, counts)
	return nil, nil
}

func kinds(f *branch.Function) (all string) {
	for _, d := range f.Decisions {
		all += string(d.Kind) + " "
	}
	return strings.TrimSpace(all)
}

func TestAProgramWithItsSource(t *testing.T) {
	path := build(t, "gcc -g -O0", "a.c", source)
	p := load(t, path, counted)
	tally := p.trace(t)

	t.Run("decisions have their sense, text and lines", func(t *testing.T) {
		_, main := find(t, New(p.Binary).Counts(tally), "main")
		want := branch.Decision{Line: 14, Column: 5, Kind: "if", Text: `strcmp(argv[0], "…") != 0 && i < 7`, Evidence: branch.Exact, Outcomes: []branch.Outcome{
			{Name: "true", Count: 7, Encloses: []branch.LineRange{{First: 16, Last: 16}}},
			{Name: "false", Count: 3, Encloses: []branch.LineRange{{First: 18, Last: 18}}},
		}}
		if kinds(main) != "loop if" || !reflect.DeepEqual(main.Decisions[1], want) || main.Calls != 1 {
			t.Errorf("got %+v", main)
		}
		if d := Texts("a.c", []byte(source))[0].Decisions; d[len(d)-1].Text != `strcmp(argv[0], "secret") != 0 && i < 7` {
			t.Errorf("as written: %+v", d)
		}
	})
	t.Run("inlined copies add up", func(t *testing.T) {
		tally := tally
		tally.Evidence, tally.Bound = branch.Derived, 1
		_, odd := find(t, New(p.Binary).Counts(tally), "odd")
		if kinds(odd) != "if" || odd.Decisions[0].Outcomes[0].Count != 5 || !odd.CallsUnknown || odd.Bound != 2 {
			t.Errorf("got %+v", odd)
		}
	})
	t.Run("a copy that is left out leaves jumps", func(t *testing.T) {
		partial := load(t, path, counted)
		second := &partial.Functions[3]
		second.LeftOut, second.Uncounted, second.Jumps = "it is odd", 1, nil
		partial.jumps = partial.jumps[1:]
		counts := New(partial.Binary).Counts(partial.zeros())
		want := []branch.LeftOut{{Name: "second", Reason: "it is odd", Address: uint64(second.Start), Jumps: 1}}
		if _, odd := find(t, counts, "odd"); kinds(odd) != "jump" || !odd.CallsUnknown || !reflect.DeepEqual(counts.Files[0].Binary.LeftOut, want) {
			t.Errorf("got %+v, and %+v", odd, counts.Files[0].Binary)
		}
	})
	t.Run("the binary has every jump that ran", func(t *testing.T) {
		binary := New(p.Binary).Only(tally).Counts(tally).Files[0]
		for i, in := range p.jumps {
			f := binary.FunctionAt(uint64(in.Address))
			j := slices.IndexFunc(f.Decisions, func(d branch.Decision) bool { return d.Address == uint64(in.Address) })
			if f.Name == "unused" && f.Unlisted == 2 && j < 0 {
				continue
			}
			if o := f.Decisions[j].Outcomes; [2]uint64{o[0].Count, o[1].Count} != tally.Jumps[i] || !f.InSource {
				t.Errorf("%#x has %+v", in.Address, o)
			}
		}
	})
	for name, c := range map[string]struct {
		text string
		age  time.Duration
	}{
		"newer":   {source, -time.Hour},
		"shifted": {"\n" + source, time.Hour},
		"renamed": {strings.ReplaceAll(source, "second", "another"), time.Hour},
	} {
		t.Run("source that is "+name+" is not used", func(t *testing.T) {
			other, b := filepath.Join(t.TempDir(), "a.c"), p.Binary
			check(t, os.WriteFile(other, []byte(c.text), 0o644))
			check(t, os.Chtimes(other, time.Time{}, time.Now().Add(-c.age)))
			b.OpenSource = func(string) (*os.File, error) { return os.Open(other) }
			if file, main := find(t, New(b).Counts(tally), "main"); kinds(main) != "jump jump jump" || file.Hash != "" || main.Decisions[0].Line != 13 {
				t.Errorf("got %+v", main)
			}
		})
	}
}

func TestAStrippedProgram(t *testing.T) {
	path := build(t, "gcc -O0", "a.c", source)
	p := load(t, path, counted)
	check(t, exec.Command(testenv.NeedProgram(t, "strip"), "-o", path+".stripped", path).Run())
	stripped, err := os.Open(path + ".stripped")
	check(t, err)
	defer stripped.Close()
	p.File = stripped
	counts := New(p.Binary).Counts(p.trace(t))
	file, main := find(t, counts, branch.StandIn(path, uint64(p.Functions[4].Start)).Function)
	if len(counts.Files) != 1 || file.Build.ID == "" || main.InSource || kinds(main) != "jump jump jump" {
		t.Fatalf("got %+v", counts)
	}
	loop := main.Decisions[2]
	if body := loop.Outcomes[0]; !strings.HasPrefix(loop.Text, "cmpl $0x9,") || body.Count != 10 || body.Encloses[0].First > main.Decisions[0].Line || body.Encloses[0].Last < main.Decisions[1].Line {
		t.Errorf("the loop is %+v", loop)
	}
}

package plan_test

import (
	"flag"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/branchd/branchd/engine/native/internal/check"
	"github.com/branchd/branchd/engine/native/internal/code"
	"github.com/branchd/branchd/engine/native/internal/plan"
	"github.com/branchd/branchd/internal/object/symbol"
	"github.com/branchd/branchd/internal/testenv"
)

var files = flag.String("files", "", "also plan and prove every file under these `folders`, separated by colons")

func claimFor(path string, tree bool) (claim check.Claim, err error) {
	file, err := os.Open(path)
	if err != nil {
		return claim, err
	}
	defer file.Close()
	info, _ := file.Stat()
	symbols, err := symbol.Open(file, info.Size())
	if err != nil {
		return claim, err
	}
	text, err := code.ReadText(symbols.File)
	if err != nil {
		return claim, err
	}
	program, err := code.Read(symbols, text)
	if err != nil {
		return claim, err
	}
	p := plan.New(program, plan.Options{Tree: tree, Restorer: 0x1234, OnSignal: -64})
	return check.Claim{Text: text, Copy: p.Place(-1<<29, 7), Table: &p.Table, OnSignal: -64, Entries: program.Entries()}, nil
}

func claimForProgram(t *testing.T, name string, tree bool) check.Claim {
	t.Helper()
	claim, err := claimFor(testenv.NeedProgram(t, name), tree)
	if err == nil {
		err = check.Prove(claim)
	}
	if err != nil {
		t.Fatalf("%s: %v", name, err)
	}
	return claim
}

// jumps adds up those that are counted, and by reason those that somebody would want and are not.
type jumps struct {
	counted int
	leftOut map[string]int
}

func (j *jumps) add(functions []plan.Function) {
	for _, f := range functions {
		if j.counted += len(f.Jumps); f.Uncounted > 0 && !f.Unchosen {
			j.leftOut[f.LeftOut] += f.Uncounted
		}
	}
}

func (j *jumps) wantNearlyAll(t *testing.T) {
	all := j.counted
	for _, n := range j.leftOut {
		all += n
	}
	if t.Logf("%d of %d jumps are counted; the rest: %v", j.counted, all, j.leftOut); j.counted < all*99/100 || all == 0 {
		t.Fail()
	}
}

func TestNearlyAllJumpsAreCounted(t *testing.T) {
	j, proved := jumps{leftOut: map[string]int{}}, 0
	for _, name := range []string{"bash", "xz", "sort"} {
		j.add(claimForProgram(t, name, true).Functions)
	}
	for folder := range strings.SplitSeq(*files, ":") {
		_ = filepath.WalkDir(folder, func(path string, entry fs.DirEntry, err error) error {
			if err != nil || !entry.Type().IsRegular() {
				return nil
			}
			if claim, err := claimFor(path, true); err == nil {
				if err := check.Prove(claim); err != nil {
					t.Errorf("%s: %v", path, err)
				}
				j.add(claim.Functions)
				proved++
			}
			return nil
		})
	}
	t.Log(proved, "more files")
	j.wantNearlyAll(t)
}

// Threads walk the graph at random. Some are put into it midway, and some are taken out.
func TestATreeGivesEveryCount(t *testing.T) {
	g, random := claimForProgram(t, "sort", true).Graph, rand.New(rand.NewPCG(1, 2))
	if g.Counters > g.Wanted*3/4 {
		t.Errorf("%d of %d edges have counters", g.Counters, g.Wanted)
	}
	var entries []int
	for i, e := range g.Edges {
		if e.From == plan.Outside && (e.Counter >= 0 || e.To != plan.Outside) {
			entries = append(entries, i)
		}
	}
	cells, want := make([]uint64, g.Cells()), make([]uint64, len(g.Edges))
	pass := func(edge int) (node int32) {
		if want[edge]++; g.Edges[edge].Counter >= 0 {
			cells[g.Edges[edge].Counter]++
		}
		return g.Edges[edge].To
	}
	for range 50_000 {
		node := random.Int32N(int32(g.Nodes))
		if random.IntN(8) == 0 {
			cells[g.Counters+int(node)]++
		} else {
			node = pass(entries[random.IntN(len(entries))])
		}
		for node != plan.Outside && random.IntN(50) != 0 {
			node = pass(2*int(node-1) + random.IntN(2))
		}
		cells[g.Counters+int(node)]--
	}
	if !slices.Equal(g.Solve(cells), want[:g.Wanted]) {
		t.Error("the counts differ from the walks'")
	}
}

func TestTheCheckerFindsWhatIsWrong(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	for name, spoil := range map[string]func(c *check.Claim){
		"a byte of the copy": func(c *check.Claim) {
			for {
				// The first of each run that a thread can be moved out of.
				if run := c.Outward[random.IntN(len(c.Outward))]; run.Place(run.From).Kind <= plan.Counting {
					c.Copy.Bytes[run.From] ^= 0x10
					return
				}
			}
		},
		"a pad's distance": func(c *check.Claim) { c.Copy.Pads[random.IntN(len(c.Copy.Pads))].New[1] ^= 0x40 },
		"a pad's undoing":  func(c *check.Claim) { c.Copy.Pads[random.IntN(len(c.Copy.Pads))].Old = []byte{0xf4, 0xf4} },
		"two pads":         func(c *check.Claim) { c.Copy.Pads = append(c.Copy.Pads, c.Copy.Pads[random.IntN(len(c.Copy.Pads))]) },
		"an edge's end":    func(c *check.Claim) { c.Edges[random.IntN(2*(c.Nodes-1))].To ^= 1 },
		"a derivation":     func(c *check.Claim) { c.Derived = c.Derived[1:] },
		"the counters":     func(c *check.Claim) { c.Copy.FirstCell++ },
	} {
		for range 5 {
			claim := claimForProgram(t, "true", true)
			if spoil(&claim); check.Prove(claim) == nil {
				t.Errorf("%s is wrong, and the plan is proved", name)
			}
		}
	}
}

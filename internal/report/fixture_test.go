package report

import (
	"crypto/sha256"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/branchd/branchd/branch"
	"github.com/branchd/branchd/merge"
)

var update = flag.Bool("update", false, "rewrite the golden reports")

func golden(t *testing.T, name, got string) {
	t.Helper()
	path := filepath.Join("testdata", name)
	if *update {
		must(t, os.WriteFile(path, []byte(got), 0o644))
	}
	want, err := os.ReadFile(path)
	must(t, err)
	if got != string(want) {
		t.Errorf("%s differs; if that is meant, run with -update. Got:\n%s", path, got)
	}
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

const (
	shopPackage = "example.com/shop/cart."
	shopPath    = "/build/shop/cart/cart.go"
	shopSource  = "testdata/shop/cart/cart.go"
)

// shopFile returns counts for testdata/shop/cart/cart.go, as if built elsewhere.
func shopFile(t testing.TB) branch.File {
	source, err := os.ReadFile(shopSource)
	must(t, err)
	way := func(name string, count uint64, lines ...int) branch.Outcome {
		o := branch.Outcome{Name: name, Count: count}
		if lines != nil {
			o.Encloses = []branch.LineRange{{First: lines[0], Last: lines[1]}}
		}
		return o
	}
	decision := func(line, column int, kind branch.Kind, text string, outcomes ...branch.Outcome) branch.Decision {
		return branch.Decision{Line: line, Column: column, Kind: kind, Text: text, Evidence: branch.Exact, Outcomes: outcomes}
	}
	function := func(name string, first, last int, calls uint64, decisions ...branch.Decision) branch.Function {
		return branch.Function{Name: shopPackage + name, Lines: branch.LineRange{First: first, Last: last}, Column: 1, Calls: calls, Evidence: branch.Exact, Decisions: decisions}
	}
	file := branch.File{
		Name: "example.com/shop/cart/cart.go", Path: shopPath, Hash: fmt.Sprintf("%x", sha256.Sum256(source)), Watched: 30 * time.Second,
		Functions: []branch.Function{
			function("Total", 3, 13, 40_000,
				decision(4, 2, "if", "c == nil", way("true", 0, 5, 5), way("false", 40_000, 7, 12)),
				decision(7, 2, "range", "c.Items", way("body", 1_234_567, 8, 10), way("exhausted", 40_000)),
				decision(8, 3, "if", "item.InStock && item.Quantity > 0", way("true", 900_000, 9, 9), way("false", 334_567)),
				decision(8, 19, "and", "item.InStock && item.Quantity > 0", way("evaluated", 1_234_566), way("skipped", 1))),
			function("price", 15, 23, 900_000,
				decision(16, 2, "switch", "item.Offer", way("case 1", 500_000, 18, 18), way("case 2", 0, 20, 20), way("no match", 400_000, 22, 22))),
			function("Refund", 25, 30, 0,
				decision(26, 2, "if", "!c.Paid", way("true", 0, 27, 27), way("false", 0, 29, 29))),
		},
	}
	for _, l := range [][2]int{{4, 40_000}, {5, 0}, {7, 40_000}, {8, 1_234_567}, {9, 900_000}, {12, 40_000}, {16, 900_000}, {18, 500_000}, {20, 0}, {22, 400_000}, {26, 0}, {27, 0}, {29, 0}} {
		file.Lines = append(file.Lines, branch.LineCount{Line: l[0], Count: uint64(l[1])})
	}
	return file
}

// stackOf takes frames root first.
func stackOf(samples uint64, frames ...branch.Frame) branch.Stack {
	s := branch.Stack{Count: samples, CPU: time.Duration(samples) * 10 * time.Millisecond}
	for _, f := range slices.Backward(frames) {
		s.Locations = append(s.Locations, &branch.Location{Frames: []branch.Frame{f}})
	}
	return s
}

func shopSamples() branch.Samples {
	serve := branch.Frame{Function: "net/http.(*conn).serve", File: "/go/src/net/http/server.go", StartLine: 1900, Line: 2100}
	lookup := branch.Frame{Function: "runtime.mapaccess1_faststr", File: "/go/src/runtime/map.go", StartLine: 100, Line: 110}
	total := func(line int) branch.Frame {
		return branch.Frame{Function: shopPackage + "Total", File: shopPath, StartLine: 3, Line: line}
	}
	price := func(line int) branch.Frame {
		return branch.Frame{Function: shopPackage + "price", File: shopPath, StartLine: 15, Line: line}
	}
	return branch.Samples{Event: "cpu-clock (eBPF)", Period: 10 * time.Millisecond, Stacks: []branch.Stack{
		stackOf(500, serve, total(9), price(18), lookup),
		stackOf(100, serve, total(9), price(18)),
		stackOf(150, serve, total(9), price(22)),
		stackOf(130, serve, total(8)),
		stackOf(80, serve),
		{Count: 40, CPU: 400 * time.Millisecond, Locations: []*branch.Location{{Mapping: &branch.Mapping{File: "/lib/libc.so.6"}}}},
	}}
}

func shop(samples branch.Samples, files ...branch.File) *branch.Profile {
	p := merge.Join(samples, []branch.Counts{{Files: files}})
	p.Start, p.Duration, p.Target = time.Unix(1_700_000_000, 0), 30*time.Second, "shop (pid 12)"
	return p
}

// tree is a server with workers and short children, much of whose time is in the kernel.
func tree() *branch.Profile {
	s := branch.Samples{Event: "cpu-clock (eBPF)", Period: 10 * time.Millisecond, SystemKnown: true, Unsampled: 2500 * time.Millisecond}
	add := func(task branch.Task, samples uint64, user, kernel string) {
		var frames []branch.Frame
		for name := range strings.SplitSeq(user, ";") {
			frames = append(frames, branch.Frame{Function: name})
		}
		stack := stackOf(samples, frames...)
		stack.Task, stack.Kernel = &task, strings.Fields(kernel)
		s.Stacks = append(s.Stacks, stack)
	}
	add(branch.Task{PID: 13, Process: "server", Thread: "server"}, 300, "main;serve;writev", "copy_from_user tcp_sendmsg do_syscall_64")
	add(branch.Task{PID: 14, Process: "server", Thread: "server"}, 200, "main;serve;writev", "tcp_sendmsg do_syscall_64")
	add(branch.Task{PID: 14, Process: "server", Thread: "parser"}, 150, "main;serve;parse", "")
	add(branch.Task{PID: 14, Process: "server", Thread: "parser"}, 100, branch.TruncatedStack+";parse;parse", "")
	add(branch.Task{PID: 15, Process: "a\x1b[2J<b>", Thread: "\u202e"}, 50, branch.BrokenStack+";jitted", "")
	for pid := range 20 {
		add(branch.Task{PID: 100 + pid, Process: "convert", Thread: "convert"}, 10, branch.KernelFrame, "do_exit")
	}
	return shop(s)
}

func partial(file branch.File) branch.File {
	for i := range file.Functions {
		f := &file.Functions[i]
		f.Evidence = branch.Partial
		for j := range f.Decisions {
			f.Decisions[j].Evidence = branch.Partial
		}
	}
	return file
}

// examples returns a profile of each kind that reports treat differently.
func examples(t testing.TB) map[string]*branch.Profile {
	whole := shop(shopSamples(), shopFile(t))
	whole.Whole, whole.Target = true, "go test ./..."
	troubled := shop(shopSamples(), partial(shopFile(t)))
	troubled.Samples.Lost = 7
	troubled.Notes = branch.Notes{{Code: branch.CountsPartial, Cause: "counters were switched off in mid-window"}}
	troubled.Skipped = []branch.SkippedFile{{Name: "example.com/shop/tables.go", Reason: "over 64 MiB"}}
	return map[string]*branch.Profile{
		"window":      shop(shopSamples(), shopFile(t)),
		"whole":       whole,
		"partial":     troubled,
		"tree":        tree(),
		"no-counters": shop(shopSamples()),
		"idle":        shop(branch.Samples{Event: "cpu-clock (eBPF)", Period: 10 * time.Millisecond}),
		"no-samples":  shop(branch.Samples{}, shopFile(t)),
	}
}

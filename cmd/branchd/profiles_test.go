package main

import (
	"bytes"
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"testing"
	"time"

	"github.com/branchd/branchd/branch"
	"github.com/branchd/branchd/merge"
	"github.com/branchd/branchd/pprofexport"
)

var manyProfiles = flag.Int("profiles", 30, "measure the memory of a report on so many profiles")

// fleetWindow returns a window of a service with 5,000 decisions and 500 jumps. Its 1,000
// samples fall on 2,000 stacks, at any address within a line and of any load address.
func fleetWindow(random *rand.Rand) *branch.Profile {
	var counts branch.Counts
	for i := range 50 {
		file := branch.File{Name: fmt.Sprintf("example.com/shop/%d.go", i), Path: fmt.Sprintf("/src/%d.go", i), Hash: "aa", Watched: time.Minute}
		for j := range 20 {
			f := branch.Function{Name: fmt.Sprint("shop.f", i, "_", j), Lines: branch.LineRange{First: 10*j + 1, Last: 10*j + 9}, Calls: 1, Evidence: branch.Exact}
			for k := range 5 {
				outcomes := []branch.Outcome{{Name: "true", Count: random.Uint64N(1e6)}, {Name: "false", Count: random.Uint64N(1e4)}}
				f.Decisions = append(f.Decisions, branch.Decision{Line: f.Lines.First + 1 + k, Kind: "if", Text: "a < b", Evidence: branch.Exact, Outcomes: outcomes})
			}
			file.Functions = append(file.Functions, f)
		}
		counts.Files = append(counts.Files, file)
	}
	m := &branch.Mapping{Start: random.Uint64N(1<<20) << 20, File: "/srv/shop", BuildID: "f00d"}
	at := func(function int, offset uint64) *branch.Location {
		file := &counts.Files[function%50]
		f := &file.Functions[function/50%20]
		frame := branch.Frame{Function: f.Name, File: file.Path, StartLine: f.Lines.First, Line: f.Lines.First + 1 + function/1000%5}
		return &branch.Location{Mapping: m, Address: m.Start + 256*uint64(function) + offset, Frames: []branch.Frame{frame}}
	}
	samples := branch.Samples{Event: "cycles", Period: time.Millisecond, Notes: branch.Notes{{Cause: fmt.Sprint("process ", random.Int(), " exited")}}}
	for range 1000 {
		stack, leaf := branch.Stack{Count: 1, CPU: time.Millisecond}, random.IntN(2000)
		for function := leaf + 1; function > 0; function /= 2 {
			stack.Locations = append(stack.Locations, at(function, random.Uint64N(32)))
		}
		samples.Stacks = append(samples.Stacks, stack)
	}
	for i := range 500 {
		observed := branch.Observations{Evidence: branch.LBR, Counts: []uint64{random.Uint64N(100), 50}, Effective: 20}
		samples.Branches.Jumps = append(samples.Branches.Jumps, branch.Jump{At: branch.Instruction{Location: at(i, 1), Address: 256*uint64(i) + 1}, Observed: observed})
	}
	return merge.Join(samples, []branch.Counts{counts})
}

func TestManyProfilesTakeTheMemoryOfAFew(t *testing.T) {
	const variable = "BRANCHD_TEST_REPORT_ON"
	if folder := os.Getenv(variable); folder != "" {
		status := execute([]string{"report", "-o", os.DevNull, folder})
		text, _ := os.ReadFile("/proc/self/status")
		fmt.Print(string(text))
		os.Exit(status)
	}
	folder, random, written := t.TempDir(), rand.New(rand.NewPCG(1, 2)), 0
	peak := func(profiles int) (kilobytes int) {
		for ; written < profiles; written++ {
			var b bytes.Buffer
			host := filepath.Join(folder, fmt.Sprint("host", written%10))
			err := errors.Join(pprofexport.Write(&b, fleetWindow(random)), os.MkdirAll(host, 0o700))
			if err := errors.Join(err, os.WriteFile(filepath.Join(host, fmt.Sprint(written, ".pb.gz")), b.Bytes(), 0o600)); err != nil {
				t.Fatal(err)
			}
		}
		cmd := exec.Command(os.Args[0], "-test.run=^"+t.Name()+"$")
		cmd.Env = append(os.Environ(), variable+"="+folder)
		out, err := cmd.CombinedOutput()
		found := regexp.MustCompile(`VmHWM:\s+(\d+) kB`).FindSubmatch(out)
		if err != nil || found == nil {
			t.Fatalf("%v: %s", err, out)
		}
		kilobytes, _ = strconv.Atoi(string(found[1]))
		t.Logf("%d profiles: %d MB at the peak, %.2f s of CPU", profiles, kilobytes/1000, (cmd.ProcessState.UserTime() + cmd.ProcessState.SystemTime()).Seconds())
		return kilobytes
	}
	peak(1)
	if few, many := peak(5), peak(*manyProfiles); many > few*3/2 {
		t.Errorf("%d kB for five profiles, and %d kB for all", few, many)
	}
}

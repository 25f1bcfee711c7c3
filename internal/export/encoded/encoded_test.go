package encoded

import (
	"bytes"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/google/pprof/profile"

	"github.com/branchd/branchd/branch"
	"github.com/branchd/branchd/internal/wire"
	"github.com/branchd/branchd/pprofexport"
)

func portable(t *testing.T, p *branch.Profile) Profile {
	t.Helper()
	var data bytes.Buffer
	if err := pprofexport.WriteUncompressed(&data, p); err != nil {
		t.Fatal(err)
	}
	return Profile(data.Bytes()).Portable()
}

// taken parses a profile, and holds it to the rules of Pyroscope's validation.
func taken(t *testing.T, data Profile) *profile.Profile {
	t.Helper()
	p, err := profile.ParseData(data)
	if err != nil {
		t.Fatal(err)
	}
	if len(data) > maxScrapeBytes || len(p.Sample) > 16_000 || len(p.Comments) > 0 {
		t.Fatalf("%d bytes, %d samples and %d comments", len(data), len(p.Sample), len(p.Comments))
	}
	for f := range wire.Fields(data) {
		if f.Number == wire.ProfileString && (len(f.Content) > 65_535 || !utf8.Valid(f.Content)) {
			t.Fatalf("a string of %d bytes: %.40q", len(f.Content), f.Content)
		}
	}
	return p
}

func stackIn(function, file string) branch.Stack {
	return branch.Stack{Count: 1, CPU: time.Millisecond, Locations: []*branch.Location{{Frames: []branch.Frame{{Function: function, File: file}}}}}
}

func TestEveryFrameGetsAValidName(t *testing.T) {
	at := func(file string, address uint64) branch.Stack {
		m := &branch.Mapping{Start: 0x5000, Limit: 0x6000, Offset: 0x1000, File: file}
		return branch.Stack{Count: 1, CPU: 1, Locations: []*branch.Location{{Mapping: m, Address: address}}}
	}
	p := &branch.Profile{Target: "caf\xe9", Notes: branch.Notes{{Cause: "\xff"}}, Samples: branch.Samples{Stacks: []branch.Stack{
		at("/bin/spin", 0x5139), at("/lib/caf\xe9.so", 0x5001), at("", 0x5002), at("[vsyscall]", 0x5003),
		{Count: 1, CPU: 1, Locations: []*branch.Location{{Address: 7}}},
		stackIn("f\xfe", "/caf\xe9.c"), stackIn("f\xff", "a.c"), stackIn("größe", "a.c"), stackIn(strings.Repeat("€", 30_000), "a.c"),
	}}}
	var got []string
	for _, s := range taken(t, portable(t, p)).Sample {
		got = append(got, fmt.Sprintf("%.20s", s.Location[0].Line[0].Function.Name))
	}
	want := []string{"spin+0x1139", `caf\xe9.so+0x1001`, "[unknown]", "[vsyscall]", "[unknown]", `f\xfe`, `f\xff`, "größe", strings.Repeat("€", 20)}
	if !slices.Equal(got, want) {
		t.Errorf("got  %q\nwant %q", got, want)
	}
}

// busyWindow takes each outcome of its decisions, and has stacks of its own.
func busyWindow(number, decisions, stacks, nameLength int) *branch.Profile {
	p := &branch.Profile{Start: time.Unix(int64(1e9+15*number), 0), Duration: 15 * time.Second}
	f := branch.Function{Name: "f", Evidence: branch.Exact}
	for i := range decisions {
		f.Decisions = append(f.Decisions, branch.Decision{Line: i + 1, Column: 1, Kind: "if", Evidence: branch.Exact,
			Outcomes: []branch.Outcome{{Name: "true", Count: uint64(i + 1)}, {Name: "false", Count: uint64(number + 1)}}})
	}
	p.Files = []branch.File{{Name: strings.Repeat("n", nameLength), Functions: []branch.Function{f}}}
	for i := range stacks {
		p.Samples.Stacks = append(p.Samples.Stacks, stackIn(fmt.Sprintf("%0*d.%d", nameLength, i, number), "a.c"))
	}
	return p
}

// addUp adds the counts of outcomes to totals, and returns the CPU time.
func addUp(totals map[string]int64, p *profile.Profile) (cpu time.Duration) {
	cpuAt, _ := p.SampleIndexByName("cpu")
	branchesAt, _ := p.SampleIndexByName("branches")
	for _, s := range p.Sample {
		if cpu += time.Duration(s.Value[cpuAt]); s.Value[branchesAt] > 0 {
			totals[s.Location[0].Line[0].Function.Name] += s.Value[branchesAt]
		}
	}
	return cpu
}

func TestScrapesFitAndAddUp(t *testing.T) {
	for name, c := range map[string]struct{ decisions, stacks, nameLength int }{
		"small": {3, 3, 5}, "many outcomes": {9000, 100, 5}, "many stacks": {3000, 13_000, 5}, "long names": {200, 600, 3000},
	} {
		var b Backlog
		got, want, times := map[string]int64{}, map[string]int64{}, map[int64]bool{}
		const windows = 3
		for i := 0; i < windows || !b.Empty(); i++ {
			var wantCPU time.Duration
			if i < windows {
				window := portable(t, busyWindow(i, c.decisions, c.stacks, c.nameLength))
				parsed, _ := profile.ParseUncompressed(window)
				wantCPU = addUp(want, parsed)
				b.Add(window)
			}
			data, err := b.Take()
			if err != nil || i > 10 {
				t.Fatalf("%s: scrape %d: %v", name, i, err)
			}
			scrape := taken(t, data)
			if cpu := addUp(got, scrape); cpu != wantCPU || times[scrape.TimeNanos/1e6] {
				t.Errorf("%s: scrape %d has %v of CPU, not %v, or an earlier one's time", name, i, cpu, wantCPU)
			}
			times[scrape.TimeNanos/1e6] = true
			if i == windows-1 && len(got) != 2*c.decisions {
				t.Errorf("%s: only %d outcomes have had a turn", name, len(got))
			}
		}
		if len(want) != 2*c.decisions || !maps.Equal(got, want) {
			t.Errorf("%s: the scrapes do not add up to the windows", name)
		}
	}
}

func TestNoTaskBecomesALabel(t *testing.T) {
	p, stack := busyWindow(0, 1, 0, 5), stackIn("write", "a.c")
	for pid := range 1000 {
		stack.Kernel = []string{"vfs_write"}[:pid%2]
		stack.Task = &branch.Task{PID: pid + 1, Process: fmt.Sprint("caf\xe9", pid), Thread: fmt.Sprint(pid), Labels: []branch.Label{{Key: "evidence", Value: fmt.Sprint(pid)}}}
		p.Samples.Stacks = append(p.Samples.Stacks, stack)
	}
	var got []string
	for _, s := range taken(t, portable(t, p)).Sample {
		got = append(got, fmt.Sprintf("%.9s %v %v %v", s.Location[0].Line[0].Function.Name, s.Value[:4], s.Label, s.NumLabel))
	}
	want := []string{
		"[if true] [0 0 0 1] map[evidence:[exact]] map[]", "[if false [0 0 0 1] map[evidence:[exact]] map[]",
		"write [1000 500000000 500000000 0] map[] map[]", "vfs_write [0 500000000 500000000 0] map[] map[]",
	}
	if !slices.Equal(got, want) {
		t.Errorf("got  %q\nwant %q", got, want)
	}
}

func TestSamplesInTheKernelNeverWait(t *testing.T) {
	p := busyWindow(0, 0, MaxSamples+1, 5)
	for i := range p.Samples.Stacks {
		p.Samples.Stacks[i].Kernel = []string{"vfs_write"}
	}
	var b Backlog
	b.Add(portable(t, p))
	data, err := b.Take()
	if err != nil {
		t.Fatal(err)
	}
	var samples, cpu int64
	for _, s := range taken(t, data).Sample {
		samples, cpu = samples+s.Value[0], cpu+s.Value[1]
	}
	if samples != MaxSamples+1 || cpu != samples*1e6 || !b.Empty() {
		t.Errorf("got %d samples and %d ns; nothing waits: %v", samples, cpu, b.Empty())
	}
}

// described lists each sample with all that it refers to.
func described(t *testing.T, profiles ...Profile) (samples []string) {
	for _, data := range profiles {
		p := taken(t, data)
		for _, s := range p.Sample {
			text := fmt.Sprint(*p.SampleType[1], *p.PeriodType, p.DefaultSampleType, p.TimeNanos, p.DurationNanos, s.Value, s.Label)
			for _, l := range s.Location {
				if m := l.Mapping; m != nil {
					text += fmt.Sprint(l.Address, m.Start, m.Limit, m.Offset, m.File, m.BuildID, m.HasFunctions)
				}
				for _, line := range l.Line {
					f := line.Function
					text += fmt.Sprint(line.Line, f.Name, f.SystemName, f.Filename, f.StartLine)
				}
			}
			samples = append(samples, text)
		}
	}
	return samples
}

func TestPartsHoldTheSameSamples(t *testing.T) {
	p := busyWindow(0, 50, 20, 30)
	for i := range p.Samples.Stacks {
		stack := &p.Samples.Stacks[i]
		stack.Locations = append(stack.Locations, p.Samples.Stacks[i/2].Locations[0], &branch.Location{
			Address: uint64(0x1000*(i%3) + i), Mapping: &branch.Mapping{Start: uint64(0x1000 * (i % 3)), Limit: 0x9000, Offset: 8, File: fmt.Sprint("/lib", i%3), BuildID: "ab"},
			Frames: []branch.Frame{{Function: "inlined", Symbol: "_Z7inlined", File: "a.h", Line: i, StartLine: 1}, {Function: fmt.Sprint("outer", i%5)}}[:i%3],
		})
	}
	whole := portable(t, p)
	for _, size := range []int{1, 700, 3000} {
		parts := whole.Split(size)
		if len(parts) < 3 || !slices.Equal(described(t, parts...), described(t, whole)) {
			t.Errorf("%d parts of %d bytes differ from the whole", len(parts), size)
		}
		if slices.ContainsFunc(parts, func(part Profile) bool { return len(part) > size && part.Samples() > 1 }) {
			t.Errorf("a part has over %d bytes", size)
		}
	}
}

func TestCountsThatWaitDoNotPileUp(t *testing.T) {
	const decisions = 12_000
	var b Backlog
	for i := range 4 {
		b.Add(portable(t, busyWindow(i, decisions, 0, 5)))
		_, err := b.Take()
		held, unpackErr := Unpack(b.held)
		if err != nil || unpackErr != nil || held.Samples() != 2*decisions-MaxSamples {
			t.Fatalf("after scrape %d, %d samples wait: %v, %v", i, held.Samples(), err, unpackErr)
		}
	}
}

func BenchmarkFit(b *testing.B) {
	var data bytes.Buffer
	if err := pprofexport.WriteUncompressed(&data, busyWindow(0, 20_000, 2000, 30)); err != nil {
		b.Fatal(err)
	}
	for b.Loop() {
		Profile(data.Bytes()).WithLabels(map[string]string{"host": "a"})
		Profile(data.Bytes()).Portable().Split(1 << 20)
	}
}

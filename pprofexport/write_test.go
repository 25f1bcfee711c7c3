package pprofexport

import (
	"errors"
	"fmt"
	"io"
	"math"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/google/pprof/profile"

	"github.com/branchd/branchd/branch"
)

func parse(t testing.TB, data []byte) *profile.Profile {
	t.Helper()
	p, err := profile.ParseData(data)
	if err != nil {
		t.Fatal(err)
	}
	return p
}

// spellSamples returns a line for each value that is not zero, by sample type.
func spellSamples(stored *profile.Profile) (got []string) {
	for i, sampleType := range stored.SampleType {
		for _, s := range stored.Sample {
			if s.Value[i] == 0 {
				continue
			}
			var names []string
			for _, l := range slices.Backward(s.Location) {
				for _, line := range slices.Backward(l.Line) {
					names = append(names, strings.ReplaceAll(line.Function.Name, "example.com/", ""))
				}
			}
			got = append(got, fmt.Sprint(sampleType.Type, "/", sampleType.Unit, " ", s.Value[i], " ", strings.Join(names, "; "), " ", s.Label["kind"], s.Label["evidence"]))
		}
	}
	return got
}

func TestSamples(t *testing.T) {
	stored := parse(t, encode(t, example()))
	got := spellSamples(stored)
	want := []string{
		"samples/count 1 ns::work(int) [] []",
		"samples/count 60 main.main; main.parse; main.mix [] []",
		"samples/count 39 main.main; main.parse [] []",
		"cpu/nanoseconds 10000000 ns::work(int) [] []",
		"cpu/nanoseconds 600000000 main.main; main.parse; main.mix [] []",
		"cpu/nanoseconds 390000000 main.main; main.parse [] []",
		"path/nanoseconds 10000000 ns::work(int) [] []",
		"path/nanoseconds 600000000 main.main; [range body] app/main.go:6:2; [if true] app/main.go:7:3; main.parse; main.mix [] []",
		"path/nanoseconds 390000000 main.main; [range body] app/main.go:6:2; [if true] app/main.go:7:3; main.parse [] []",
		"branches/count 1000 main.main; [range body] app/main.go:6:2 [range] [exact]",
		"branches/count 900 main.main; [if true] app/main.go:7:3 [if] [partial]",
		"branches/count 100 main.main; [if false] app/main.go:7:3 [if] [partial]",
		"calls/count 1 main.main [] [exact]",
		"calls/count 900 main.parse [] [exact]",
		"calls/count 10800 main.mix [] [partial]",
	}
	if !slices.Equal(got, want) {
		t.Errorf("got:\n%s\nwant:\n%s", strings.Join(got, "\n"), strings.Join(want, "\n"))
	}
	if stored.DefaultSampleType != "cpu" || stored.Mapping[0].File != "/srv/app" {
		t.Errorf("default type %q, first mapping %q", stored.DefaultSampleType, stored.Mapping[0].File)
	}
}

func TestIDsAreSequential(t *testing.T) {
	stored := parse(t, encode(t, sampledExample()))
	check := func(kind string, i int, id uint64) {
		if id != uint64(i+1) {
			t.Errorf("%s %d has id %d", kind, i+1, id)
		}
	}
	for i, m := range stored.Mapping {
		check("mapping", i, m.ID)
	}
	for i, f := range stored.Function {
		check("function", i, f.ID)
	}
	for i, l := range stored.Location {
		check("location", i, l.ID)
	}
}

func TestCommentsAreSafeToPrint(t *testing.T) {
	p := example()
	p.Target = "app\x1b[2J\nforged"
	comments := parse(t, encode(t, p)).Comments
	want := []string{"Target: app\uFFFD[2J\uFFFDforged", "Event: cpu-clock (eBPF)", "Lost samples: 3", "Skipped: example.com/app/big.go: over 64 MiB", "Note: a note"}
	if last := len(comments) - 1; !slices.Equal(comments[:last], want) || !strings.HasPrefix(comments[last], "#branchd version=3 decisions=3 table=") {
		t.Errorf("got %q", comments)
	}
}

func TestRoundTrip(t *testing.T) {
	odd := example()
	d := &odd.Files[0].Functions[1].Decisions[0]
	d.Outcomes[0].Count, d.Outcomes[1].Count = math.MaxUint64, math.MaxInt64
	d.Outcomes[1].Encloses = []branch.LineRange{{First: 1, Last: 2}, {First: 9, Last: 9}} // as in do-while
	d.Text, d.Evidence = strings.Repeat("\xff\n", 20_000), "from a later version"
	for name, p := range map[string]*branch.Profile{"example": example(), "odd": odd, "empty": {}, "large": large(5000, 1)} {
		if got := decode(t, encode(t, p)); !reflect.DeepEqual(got, p) {
			t.Errorf("%s: got %.2000s", name, fmt.Sprintf("%+v", got))
		}
	}
}

func TestZerosTakeNoSamples(t *testing.T) {
	data := encode(t, large(20_000, 0))
	if stored := parse(t, data); len(stored.Sample)+len(stored.Function) > 0 || len(data) > 20*20_000 {
		t.Errorf("%d samples and %d functions in %d bytes", len(stored.Sample), len(stored.Function), len(data))
	}
}

type fullDisk struct{}

var errFull = errors.New("full")

func (fullDisk) Write([]byte) (int, error) { return 0, errFull }

func TestWriteFails(t *testing.T) {
	if err := Write(fullDisk{}, example()); !errors.Is(err, errFull) {
		t.Errorf("on a full disk: %v", err)
	}
	if err := Write(fullDisk{}, &branch.Profile{Altered: "merged"}); err == nil || errors.Is(err, errFull) {
		t.Errorf("of an altered profile: %v", err)
	}
}

// large returns a profile of so many decisions. With a scale of 0 none of them ran.
func large(decisions int, scale uint64) *branch.Profile {
	p := &branch.Profile{}
	for i := range decisions / 100 {
		name := fmt.Sprintf("example.com/large/package%d/file%d.go", i/10, i)
		file := branch.File{Name: name, Path: "/src/" + name, Hash: fmt.Sprintf("%064x", i)}
		for j := range 20 {
			f := branch.Function{Name: fmt.Sprintf("example.com/large/package%d.function%d", i/10, i*20+j), Calls: scale, Evidence: branch.Exact}
			f.Lines = branch.LineRange{First: 30*j + 1, Last: 30*j + 29}
			for line := f.Lines.First + 1; len(f.Decisions) < 5; line += 5 {
				count := scale * uint64(1+(i*7919+line*104729)%100_003)
				f.Decisions = append(f.Decisions, branch.Decision{
					Line: line, Column: 2, Kind: "if", Text: fmt.Sprintf("state.field%d > limit%d", i, line), Evidence: branch.Exact,
					Outcomes: []branch.Outcome{
						{Name: "true", Count: count, Encloses: []branch.LineRange{{First: line + 1, Last: line + 3}}},
						{Name: "false", Count: 3 * count},
					},
				})
				file.Lines = append(file.Lines, branch.LineCount{Line: line, Count: 4 * count}, branch.LineCount{Line: line + 1, Count: count})
			}
			file.Functions = append(file.Functions, f)
		}
		p.Files = append(p.Files, file)
	}
	return p
}

func BenchmarkStore(b *testing.B) {
	for scale, name := range []string{"zeros", "taken"} {
		p := large(200_000, uint64(scale))
		data := encode(b, p)
		b.Run("write/"+name, func(b *testing.B) {
			for b.Loop() {
				if err := Write(io.Discard, p); err != nil {
					b.Fatal(err)
				}
			}
			b.ReportMetric(float64(len(data)), "file-bytes")
		})
		b.Run("read/"+name, func(b *testing.B) {
			for b.Loop() {
				decode(b, data)
			}
		})
	}
}

package stacks

import (
	"debug/elf"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/branchd/branchd/branch"
	"github.com/branchd/branchd/internal/object/debuginfod"
	"github.com/branchd/branchd/internal/object/symbol"
	"github.com/branchd/branchd/internal/object/symfs"
	"github.com/branchd/branchd/internal/process"
	"github.com/branchd/branchd/internal/testenv"
)

// namesID is the build id of the fixture "names".
const namesID = "abcdef0123456789"

func execute(t *testing.T, program string, args ...string) {
	t.Helper()
	if out, err := exec.Command(testenv.NeedProgram(t, program), args...).CombinedOutput(); err != nil {
		t.Fatalf("%s: %v: %s", program, err, out)
	}
}

func stripped(t *testing.T, program string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "shipped")
	execute(t, "strip", "-o", path, program)
	return path
}

// wantNames checks a profile of the fixture "names".
func wantNames(t *testing.T, samples branch.Samples, notes branch.Notes) {
	t.Helper()
	wantTime(t, samples, "big", 200)
	wantTime(t, samples, "small", 70)
	wantTime(t, samples, "main", 270)
	for _, stack := range samples.Stacks {
		if frames := stack.Locations[0].Frames; len(frames) > 0 && frames[0].Function == "big" && frames[0].Line != 18 {
			t.Errorf("big is at %+v", frames)
		}
	}
	if notes.Has(branch.Stripped) || notes.Has(branch.NamesMissing) || notes.Has(branch.JITNamesMissing) {
		t.Errorf("the notes are %q", notes)
	}
}

func nameByAddress(t *testing.T, program, function string) string {
	t.Helper()
	file, err := elf.Open(program)
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	symbols, _ := file.Symbols()
	return branch.StandIn("shipped", symbols[slices.IndexFunc(symbols, func(s elf.Symbol) bool { return s.Name == function })].Value).Function
}

func TestStrippedFunctionsAreToldApart(t *testing.T) {
	full := fixture(t, "names")
	samples := start(t, exec.Command(stripped(t, full))).record(t)
	wantTime(t, samples, nameByAddress(t, full, "big"), 200)
	wantTime(t, samples, nameByAddress(t, full, "small"), 70)
	wantTime(t, samples, nameByAddress(t, full, "main"), 270)
	if !samples.Notes.Has(branch.Stripped) || !strings.Contains(samples.Notes.String(), `"shipped"`) {
		t.Errorf("the notes are %q", samples.Notes)
	}
}

func TestSymfsNamesALiveProcess(t *testing.T) {
	full, o := fixture(t, "names"), fast
	o.Symfs = symfs.New(filepath.Dir(full))
	samples := start(t, exec.Command(stripped(t, full))).recordWith(t, o)
	wantNames(t, samples, samples.Notes)
}

func TestSymfsNamesAStoredProfile(t *testing.T) {
	full := fixture(t, "names")
	shipped := stripped(t, full)
	samples := start(t, exec.Command(shipped)).record(t)
	execute(t, "rm", shipped)
	named := func(objcopy ...string) *branch.Profile {
		folder, p := t.TempDir(), (&branch.Profile{Samples: samples, Notes: samples.Notes}).Clone()
		for i := range p.Samples.Stacks {
			stack := &p.Samples.Stacks[i]
			stack.Locations = slices.Clone(stack.Locations)
			for j, l := range stack.Locations {
				stack.Locations[j] = new(*l)
			}
		}
		execute(t, "objcopy", append(objcopy, filepath.Join(folder, "shipped"))...)
		NameStored(p, symfs.New(folder))
		return p
	}
	for _, p := range []*branch.Profile{named(full), named("--only-keep-debug", full)} {
		wantNames(t, p.Samples, p.Notes)
	}
	p := named(fixture(t, "target"))
	wantTime(t, p.Samples, nameByAddress(t, full, "big"), 200)
	if text := p.Notes.String(); !strings.Contains(text, `"shipped" show by address, as --symfs has no symbols for its build`) || strings.Contains(text, "DEBUGINFOD") {
		t.Errorf("with another build, the notes are %q", p.Notes)
	}
}

// serveDebugFile has every builder ask a server, which answers with one file once proceed is closed.
func serveDebugFile(t *testing.T, path string, proceed chan struct{}) *debuginfod.Client {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if <-proceed; strings.Contains(r.URL.Path, namesID) {
			http.ServeFile(w, r, path)
		} else {
			http.NotFound(w, r)
		}
	}))
	variables := map[string]string{"DEBUGINFOD_URLS": server.URL, "DEBUGINFOD_CACHE_PATH": t.TempDir(), "DEBUGINFOD_TIMEOUT": "600", "DEBUGINFOD_MAXTIME": "600"}
	client, usual := debuginfod.New(func(name string) string { return variables[name] }), debuginfod.FromEnvironment
	debuginfod.FromEnvironment = func() *debuginfod.Client { return client }
	t.Cleanup(func() {
		debuginfod.FromEnvironment = usual
		client.Wait()
		server.Close()
	})
	return client
}

func TestTheLastWindowWaitsForDebuginfod(t *testing.T) {
	full, proceed := fixture(t, "names"), make(chan struct{})
	close(proceed)
	serveDebugFile(t, full, proceed)
	samples := start(t, exec.Command(stripped(t, full))).record(t)
	wantNames(t, samples, samples.Notes)
}

func TestSamplingNeverWaitsForDebuginfod(t *testing.T) {
	full, proceed, o := fixture(t, "names"), make(chan struct{}), fast
	client := serveDebugFile(t, full, proceed)
	release := sync.OnceFunc(func() { close(proceed) })
	defer release()
	o.Continuous, o.Library = true, &symbol.Library{}
	x := start(t, exec.Command(stripped(t, full), "forever"))
	b, err := Attach([]*process.Process{x.process}, o)
	if err != nil {
		t.Fatal(err)
	}
	defer b.Close()
	x.input.Close()
	window := func() branch.Samples {
		for until := b.Count() + 150; b.Count() < until; {
			time.Sleep(10 * time.Millisecond)
		}
		return b.Cut()()
	}
	standIn := nameByAddress(t, full, "main")
	if samples := window(); timeIn(samples, standIn) == 0 || !strings.Contains(samples.Notes.String(), "debuginfod is still sending") {
		t.Errorf("%v in %s, with the notes %q", timeIn(samples, standIn), standIn, samples.Notes)
	}
	release()
	client.Wait()
	if samples := window(); timeIn(samples, standIn) > 0 || timeIn(samples, "main") == 0 || strings.Contains(samples.Notes.String(), "debuginfod") {
		t.Errorf("later, %v in %s, with the notes %q", timeIn(samples, standIn), standIn, samples.Notes)
	}
}

func TestMovedTextIsNamedAndUnwound(t *testing.T) {
	for _, when := range []string{"early", "late"} {
		t.Run(when, func(t *testing.T) {
			samples := start(t, exec.Command(fixture(t, "names"), when)).record(t)
			wantNames(t, samples, samples.Notes)
		})
	}
}

package perfimport

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/branchd/branchd/branch"
	"github.com/branchd/branchd/internal/perfimport/perfdata/perftest"
	"github.com/branchd/branchd/internal/testenv"
)

func importFile(t *testing.T, path, symfs string) *branch.Profile {
	t.Helper()
	file, err := os.Open(path)
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	p, err := Import(file, Options{Symfs: symfs})
	if err != nil {
		t.Fatal(err)
	}
	return p
}

// importPiped reads what a command writes, as it writes it.
func importPiped(t *testing.T, program string, args ...string) *branch.Profile {
	t.Helper()
	cmd := exec.Command(testenv.NeedProgram(t, program), args...)
	pipe, err := cmd.StdoutPipe()
	if err != nil {
		t.Fatal(err)
	}
	testenv.Start(t, cmd)
	p, err := Import(pipe.(*os.File), Options{})
	if err != nil {
		t.Fatal(err)
	}
	return p
}

// under is the CPU time of the stacks that hold some functions in a row, leaf first.
func under(p *branch.Profile, functions string) (cpu time.Duration) {
	for _, stack := range p.Samples.Stacks {
		names := " "
		for _, location := range stack.Locations {
			for _, frame := range location.Frames {
				names += frame.Function + " "
			}
		}
		if strings.Contains(names, " "+functions+" ") {
			cpu += stack.CPU
		}
	}
	return cpu
}

func wantNote(t *testing.T, p *branch.Profile, part string) {
	t.Helper()
	if !slices.ContainsFunc(p.Notes.Lines(), func(note string) bool { return strings.Contains(note, part) }) {
		t.Errorf("no note has %q in %q", part, p.Notes)
	}
}

func wantWork(t *testing.T, p *branch.Profile) {
	t.Helper()
	for _, functions := range []string{"burn in_main main", "burn in_thread", "burn in_child main"} {
		// A busy host stretches the clock's ticks.
		if cpu := under(p, functions); cpu < 10*time.Millisecond || cpu > 120*time.Millisecond {
			t.Errorf("%s has %v, want about 40ms; notes %q", functions, cpu, p.Notes)
		}
	}
	if !strings.HasPrefix(p.Target, "work (pid ") || !strings.HasSuffix(p.Target, " and 1 other process") ||
		p.Samples.Event != "cpu-clock (perf record)" || p.Samples.Period != time.Millisecond || time.Since(p.Start).Abs() > time.Hour {
		t.Errorf("got %q by %q every %v from %v", p.Target, p.Samples.Event, p.Samples.Period, p.Start)
	}
}

func TestRecordingOfThreadsAndAChild(t *testing.T) {
	t.Setenv("PERF_BUILDID_DIR", t.TempDir())
	work := perftest.Work(t)
	recording := perftest.Record(t, "-e", "page-faults/period=1/", "-e", "cpu-clock", "-F", "1000", "-g", work, "40")
	p := importFile(t, recording, "")
	wantWork(t, p)
	wantNote(t, p, "the samples of page-faults/period=1/ were left out")
	wantWork(t, importPiped(t, "cat", recording))

	// Another build takes its path. Under symfs it has another name, beside its debug file.
	symfs := t.TempDir()
	moved := filepath.Join(symfs, "deep", "renamed")
	perftest.Run(t, "install", "-D", work, moved)
	perftest.Run(t, "objcopy", "--only-keep-debug", work, filepath.Join(symfs, "work"))
	perftest.Run(t, "mv", perftest.Work(t, "-O1"), work)
	p = importFile(t, recording, "")
	if cpu := under(p, "burn"); cpu != 0 {
		t.Errorf("%v were named from another build", cpu)
	}
	wantNote(t, p, "is another build): give --symfs")
	wantNote(t, p, "samples have no name")
	wantWork(t, importFile(t, recording, symfs))
}

func TestPipeWithCopiedStacks(t *testing.T) {
	testenv.NeedRoot(t)
	args := slices.Concat(perftest.RecordArgs, []string{"-o", "-", "-e", "cpu-clock", "-F", "1000", "--call-graph", "dwarf,1024", perftest.Work(t), "40"})
	p := importPiped(t, "perf", args...)
	wantWork(t, p)
	wantNote(t, p, "by frame pointers")
}

func TestWithoutBuildIDsOnlyTheSameFileIsTrusted(t *testing.T) {
	work := perftest.Work(t)
	recording := perftest.Record(t, "-B", "-e", "cpu-clock", "-F", "1000", "-g", work, "40")
	wantWork(t, importFile(t, recording, ""))

	perftest.Run(t, "cp", work, work+".new")
	perftest.Run(t, "mv", work+".new", work)
	p := importFile(t, recording, "")
	if cpu := under(p, "burn"); cpu != 0 {
		t.Errorf("%v were named from a file that cannot be checked", cpu)
	}
	wantNote(t, p, "the very file that ran is not here")
	p = importFile(t, recording, "/")
	wantWork(t, p)
	wantNote(t, p, "taken from --symfs unchecked")
}

func TestSuccessorThatNeverRanGivesNoNames(t *testing.T) {
	t.Setenv("PERF_BUILDID_DIR", t.TempDir())
	work, next := perftest.Work(t), perftest.Work(t, "-O1")
	recording := perftest.Record(t, "-e", "cpu-clock", "-F", "1000", "-g", "sh", "-c", `"$0" 40 && cp "$1" "$0.new" && mv "$0.new" "$0"`, work, next)
	p := importFile(t, recording, "")
	if cpu := under(p, "burn") + under(p, "main"); cpu != 0 {
		t.Errorf("%v were named from a build that never ran", cpu)
	}
	wantNote(t, p, "replaced while perf ran")
}

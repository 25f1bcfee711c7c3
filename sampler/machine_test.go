package sampler

import (
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/branchd/branchd/branch"
)

// These helpers make this machine look like another. Its events stay real: each hardware
// event is opened as a cpu-clock, so that the kernel samples and times it.

func replace[T any](t *testing.T, variable *T, value T) {
	old := *variable
	*variable = value
	t.Cleanup(func() { *variable = old })
}

// mockFolder stands in for a folder of the kernel's. The function that it returns writes a file there.
func mockFolder(t *testing.T, folder *string) func(name, text string) {
	dir := t.TempDir()
	replace(t, folder, dir)
	forget := func() {
		online.Lock()
		defer online.Unlock()
		online.readAt = time.Time{}
	}
	t.Cleanup(forget)
	return func(name, text string) {
		path := filepath.Join(dir, name)
		for _, err := range []error{os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path+".new", []byte(text+"\n"), 0o600), os.Rename(path+".new", path)} {
			if err != nil {
				t.Fatal(err)
			}
		}
		forget()
	}
}

// mockHardware passes each hardware event to a function, which may refuse it or bind it to another CPU.
func mockHardware(t *testing.T, decide func(attr unix.PerfEventAttr, cpu int) (onCPU int, err error)) {
	replace(t, &perfEventOpen, func(attr *unix.PerfEventAttr, thread, cpu, group, flags int) (int, error) {
		opened := *attr
		if attr.Type != unix.PERF_TYPE_SOFTWARE {
			if wantsRecords(*attr) {
				return -1, unix.EOPNOTSUPP
			}
			var err error
			if cpu, err = decide(*attr, cpu); err != nil {
				return -1, err
			}
			opened.Type, opened.Config = unix.PERF_TYPE_SOFTWARE, unix.PERF_COUNT_SW_CPU_CLOCK
			opened.Sample = standIn.period
		}
		return unix.PerfEventOpen(&opened, thread, cpu, group, flags)
	})
}

// needCPUs skips unless the test may run on CPUs 0 and 1.
func needCPUs(t *testing.T) {
	var allowed unix.CPUSet
	if unix.SchedGetaffinity(callingThread, &allowed) != nil || !allowed.IsSet(0) || !allowed.IsSet(1) {
		t.Skip("needs CPUs 0 and 1")
	}
}

// onCPU runs a function on a thread that stays on one CPU.
func onCPU(t *testing.T, cpu int, do func()) {
	var done sync.WaitGroup
	done.Go(func() {
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		restore, err := confine([]int{cpu})
		if err != nil {
			t.Error(err)
			return
		}
		defer restore()
		do()
	})
	done.Wait()
}

func burnOn(t *testing.T, cpu int, d time.Duration) { onCPU(t, cpu, func() { spin(d) }) }

// missedTime gives the time in the note that has some words, or 0 if there is no such note.
func missedTime(t *testing.T, result branch.Samples, words string) time.Duration {
	t.Helper()
	i := slices.IndexFunc(result.Notes.Lines(), func(note string) bool { return strings.Contains(note, words) })
	if i < 0 {
		return 0
	}
	found := regexp.MustCompile(`(\S+) of CPU time, of the \S+ that the kernel reports`).FindStringSubmatch(result.Notes[i].Cause)
	if found == nil {
		t.Fatalf("the note gives no time: %q", result.Notes[i])
	}
	missed, err := time.ParseDuration(found[1])
	if err != nil {
		t.Fatal(err)
	}
	return missed
}

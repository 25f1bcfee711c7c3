package sampler

import (
	"fmt"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/branchd/branchd/branch"
	"github.com/branchd/branchd/internal/process"
	"github.com/branchd/branchd/internal/testenv"
)

// await burns CPU time on CPU 1 until a sampler that is running meets a condition.
func await(t *testing.T, c *Sampler, condition func(*Sampler) bool) {
	t.Helper()
	for range 2000 {
		c.mu.Lock()
		met := condition(c)
		c.mu.Unlock()
		if met {
			return
		}
		burnOn(t, 1, 10*time.Millisecond)
	}
	t.Fatal("the sampler did not recover")
}

func followSelf(t *testing.T, frequency int, handler Handler) *Sampler {
	t.Helper()
	c, err := Attach([]*process.Process{openSelf(t)}, Options{Frequency: frequency, Continuous: true}, handler)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(c.Close)
	return c
}

// window cuts, and gives the time that the samples since the last cut stand for.
func window(c *Sampler, got *counter) (branch.Samples, time.Duration) {
	result := c.Cut()
	defer c.Resume()
	sampled := time.Duration(got.samples+result.Lost) * result.Period
	got.samples = 0
	return result, sampled
}

// wantAccounted checks that a window's CPU time is either in its samples or in a note.
func wantAccounted(t *testing.T, sampled, missed, used time.Duration) {
	t.Helper()
	if sum := sampled + missed; sum < used*8/10 || sum > used*16/10 {
		t.Errorf("%v were sampled and %v are said to be missing, of %v", sampled, missed, used)
	}
}

func ownTime() time.Duration {
	var now unix.Timespec
	_ = unix.ClockGettime(unix.CLOCK_PROCESS_CPUTIME_ID, &now) // cannot fail for this clock
	return time.Duration(now.Nano())
}

type mapCounter struct {
	counter
	maps int
}

func (m *mapCounter) Map(int, process.Mapping) { m.maps++ }

func TestCPUThatComesOnlineIsCovered(t *testing.T) {
	needCPUs(t)
	write := mockFolder(t, &cpuFolder)
	write("online", "0")
	got := new(mapCounter)
	c := followSelf(t, 1000, got)
	start := ownTime()
	burnOn(t, 1, 200*time.Millisecond) // as between its coming and branchd's seeing that
	write("online", "0-1")
	await(t, c, func(s *Sampler) bool { return len(s.rings) == 2 })
	result, sampled := window(c, &got.counter)
	wantAccounted(t, sampled, missedTime(t, result, "a CPU came online"), ownTime()-start)

	onCPU(t, 1, func() {
		code, err := unix.Mmap(-1, 0, 4096, unix.PROT_READ|unix.PROT_EXEC, unix.MAP_PRIVATE|unix.MAP_ANONYMOUS)
		if err == nil {
			defer unix.Munmap(code) //nolint:errcheck // it is a whole mapping
		}
		spin(200 * time.Millisecond)
	})
	result, sampled = window(c, &got.counter)
	wantAbout(t, sampled, 200*time.Millisecond)
	if got.maps == 0 || missedTime(t, result, "there are no samples") > 0 {
		t.Errorf("in the next window, %d mappings were heard of, and the notes are %q", got.maps, result.Notes)
	}
}

func TestAttachCoversANewCPUToo(t *testing.T) {
	needCPUs(t)
	write := mockFolder(t, &cpuFolder)
	write("online", "0")
	s, got := attachToSelf(t, Options{Frequency: 1000})
	write("online", "0-1")
	s.startPolling()
	for covered := false; !covered; time.Sleep(pollInterval / 4) {
		s.mu.Lock()
		covered = len(s.rings) == 2
		s.mu.Unlock()
	}
	burnOn(t, 1, 300*time.Millisecond)
	result := finish(s)
	if sampled := time.Duration(got.samples) * result.Period; sampled < 250*time.Millisecond {
		t.Errorf("%v of 300ms on the new CPU were sampled: %q", sampled, result.Notes)
	}
}

func TestListedCPUThatTheKernelLacksIsPassedOver(t *testing.T) {
	testenv.NeedRoot(t)
	needCPUs(t)
	cpus, err := onlineCPUs()
	if err != nil {
		t.Fatal(err)
	}
	mockFolder(t, &cpuFolder)("online", fmt.Sprintf("0-%d,9000", cpus[len(cpus)-1]))
	s, got := attachToSelf(t, Options{Frequency: 1000})
	s.startPolling()
	burn(300 * time.Millisecond)
	result := finish(s)
	wantAbout(t, time.Duration(got.samples)*result.Period, 300*time.Millisecond)
}

func TestRestartIsStatedThoughTheProcessEnds(t *testing.T) {
	cmd := exec.Command("sh", "-c", "while :; do :; done")
	testenv.Start(t, cmd)
	p, err := process.Open(cmd.Process.Pid)
	if err != nil {
		t.Fatal(err)
	}
	defer p.Close()
	s, err := newSampler(Options{Frequency: 1000, NoHardware: true}, new(counter))
	if err != nil || s.attachTo(p) != nil {
		t.Fatal("cannot attach: ", err)
	}
	used := func() time.Duration { d, _ := p.CPUTime(); return d }
	s.stopTimers() // as those of CPUs that have gone
	var slow sync.Once
	replace(t, &perfEventOpen, func(attr *unix.PerfEventAttr, thread, cpu, group, flags int) (int, error) {
		slow.Do(func() {
			for start := used(); used()-start < 100*time.Millisecond; {
				time.Sleep(time.Millisecond)
			}
		})
		return unix.PerfEventOpen(attr, thread, cpu, group, flags)
	})
	s.cpus.grew = true
	s.restart()
	_ = cmd.Process.Kill() // or the wait for its end fails
	<-p.Exited()
	s.startPolling()
	if result := finish(s); missedTime(t, result, "a CPU came online") < 80*time.Millisecond {
		t.Errorf("100ms had no events, and the notes are %q", result.Notes)
	}
}

// launchOn samples a busy shell on one CPU, and calls started once it runs.
func launchOn(t *testing.T, cpu string, started func(), noHardware bool) (got *counter, result branch.Samples, used time.Duration) {
	t.Helper()
	got = new(counter)
	cmd := exec.Command("taskset", "-c", cpu, "sh", "-c", "i=0; while [ $i -lt 150000 ]; do i=$((i+1)); done")
	var startErr error
	s, err := Launch(func() { startErr = cmd.Start() }, Options{Frequency: 1000, NoHardware: noHardware}, got)
	if err != nil || startErr != nil {
		t.Fatal(err, startErr)
	}
	started()
	if err := cmd.Wait(); err != nil {
		t.Fatal(err)
	}
	return got, finish(s), cmd.ProcessState.UserTime() + cmd.ProcessState.SystemTime()
}

func TestLaunchedCommandOnANewCPU(t *testing.T) {
	needCPUs(t)
	write := mockFolder(t, &cpuFolder)
	for present, recovers := range map[string]bool{"0-1": true, "0": false} {
		write("online", "0")
		write("present", present)
		got, result, used := launchOn(t, "1", func() { write("online", "0-1") }, false)
		missed := missedTime(t, result, ": a CPU ")
		wantAccounted(t, time.Duration(got.samples)*result.Period, missed, used)
		if strings.Contains(result.Event, "ring") && recovers != (missed == 0) {
			t.Errorf("with CPUs %s present, the notes are %q", present, result.Notes)
		}
	}
}

func TestTimeOutsideAllEventsIsStated(t *testing.T) {
	s, _ := attachToSelf(t, Options{Frequency: 1000})
	s.disable() // as the kernel does at the exec of a setuid program
	s.stopTimers()
	burn(300 * time.Millisecond)
	s.startPolling()
	wantAbout(t, missedTime(t, finish(s), "there are no samples"), 300*time.Millisecond)
}

func TestNoHardwareOpensNone(t *testing.T) {
	needCPUs(t)
	var opened atomic.Int64
	mockHardware(t, func(_ unix.PerfEventAttr, cpu int) (int, error) { opened.Add(1); return cpu, nil })
	s, _ := attachToSelf(t, Options{Frequency: 99, NoHardware: true})
	s.startPolling()
	c, err := Attach([]*process.Process{openSelf(t)}, Options{Frequency: 1000, NoHardware: true, Continuous: true}, new(counter))
	if err != nil {
		t.Fatal(err)
	}
	defer c.Close()
	burn(20 * time.Millisecond)
	_, launched, _ := launchOn(t, "0", func() {}, true)
	events := []string{finish(s).Event, c.Cut().Event, launched.Event}
	settle(c, new(Meter))
	if opened.Load() > 0 || slices.ContainsFunc(events, func(e string) bool { return !strings.HasPrefix(e, "cpu-clock") || strings.Contains(e, "+") }) {
		t.Errorf("%d hardware events were opened, and the profiles name %q", opened.Load(), events)
	}
}

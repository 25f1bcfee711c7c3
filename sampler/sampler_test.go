package sampler

import (
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/branchd/branchd/branch"
	"github.com/branchd/branchd/internal/process"
	"github.com/branchd/branchd/internal/testenv"
)

// These tests sample the test process itself, through eBPF as root and through the
// perf ring otherwise. internal/stacks has the tests on other processes.

type counter struct {
	samples uint64
	threads map[string]bool // by name
	others  []Sample        // which stand for no time
}

func (c *counter) Sample(sample Sample) {
	if sample.Trigger == ByTime {
		c.samples++
		if c.threads != nil {
			c.threads[sample.ThreadName] = true
		}
	} else {
		c.others = append(c.others, sample)
	}
}

func (*counter) Map(int, process.Mapping) {}
func (*counter) Fork(int, int)            {}
func (*counter) Exec(int)                 {}
func (*counter) Exit(int)                 {}
func (*counter) Gap()                     {}

func threadTime() time.Duration {
	var now unix.Timespec
	_ = unix.ClockGettime(unix.CLOCK_THREAD_CPUTIME_ID, &now) // cannot fail for this clock
	return time.Duration(now.Nano())
}

func spin(d time.Duration) {
	for end := threadTime() + d; threadTime() < end; {
		for range 200_000 {
		}
	}
}

// burn uses CPU time on a thread that then ends.
func burn(d time.Duration) {
	var done sync.WaitGroup
	done.Go(func() {
		runtime.LockOSThread()
		spin(d)
	})
	done.Wait()
}

func openSelf(t *testing.T) *process.Process {
	t.Helper()
	self, err := process.Open(os.Getpid())
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(self.Close)
	return self
}

// attachToSelf opens the events, but does not start to read.
func attachToSelf(t *testing.T, o Options) (*Sampler, *counter) {
	t.Helper()
	c := new(counter)
	s, err := newSampler(o, c)
	if err == nil {
		err = s.attachTo(openSelf(t))
	}
	if err != nil {
		t.Fatal(err)
	}
	return s, c
}

func finish(s *Sampler) branch.Samples {
	defer s.Close()
	s.Halt()
	return s.Cut()
}

func wantAbout(t *testing.T, got, want time.Duration) {
	t.Helper()
	if got < want*6/10 || got > want*16/10 {
		t.Errorf("samples stand for %v, want about %v", got, want)
	}
}

func TestThreadWithSeveralEventsCountsOnce(t *testing.T) {
	s, c := attachToSelf(t, Options{Frequency: 1000})
	// As if every thread had been born mid-round, twice over.
	for range 2 {
		clear(s.threads.seen)
		s.openRound(s.roots)
	}
	s.startPolling()
	burn(300 * time.Millisecond)
	result := finish(s)
	wantAbout(t, time.Duration(c.samples)*result.Period, 300*time.Millisecond)
}

func TestThreadsBornWhileAttachingAreCovered(t *testing.T) {
	const threads, each = 60, 10 * time.Millisecond
	var done sync.WaitGroup
	var turn sync.Mutex // all at once, they would starve the goroutine that empties the rings
	attached, ids := make(chan struct{}), make(chan string, threads)
	done.Go(func() {
		for range threads {
			done.Go(func() {
				runtime.LockOSThread()
				name := fmt.Sprint("born ", unix.Gettid())
				if err := os.WriteFile("/proc/thread-self/comm", []byte(name), 0); err != nil {
					t.Error(err)
				}
				ids <- name
				<-attached
				turn.Lock()
				defer turn.Unlock()
				spin(each)
			})
			time.Sleep(300 * time.Microsecond)
		}
	})
	s, c := attachToSelf(t, Options{Frequency: 1000})
	c.threads = map[string]bool{}
	s.startPolling()
	time.Sleep(3 * pollInterval) // for the late round
	close(attached)
	done.Wait()
	result := finish(s)
	for range threads {
		if id := <-ids; !c.threads[id] {
			t.Errorf("thread %q has no sample", id)
		}
	}
	wantAbout(t, time.Duration(c.samples)*result.Period, threads*each)
}

func TestReusedThreadIDIsHeardAgain(t *testing.T) {
	c := threadSet{owners: map[eventScope]owner{}, rounds: 2}
	var got []bool
	for _, round := range []int{0, 1, 0, 1, 1, 1, 1, 1, 1} {
		got = append(got, c.admit(eventScope{thread: 7}, round))
	}
	if want := []bool{true, false, true, false, false, false, false, true, true}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestLostSamplesAreCounted(t *testing.T) {
	s, c := attachToSelf(t, Options{Frequency: 99})
	// The rings were sized for a fiftieth of this rate, and nobody reads them yet.
	s.stopTimers()
	s.closeEvents(0)
	s.clock.interval /= 50
	if s.threads = newThreadSet(); s.inbox != nil {
		if s.timed = true; s.inbox.unwinder.startTimers(s.clock.interval, &s.cpus) != nil {
			t.Fatal("cannot start the timers")
		}
	}
	s.threads.maxEvents = maxChangeEvents
	s.openRound(s.roots)
	burn(time.Second)
	s.startPolling()
	result := finish(s)
	if result.Lost == 0 {
		t.Errorf("none lost, %d read", c.samples)
	}
	wantAbout(t, time.Duration(c.samples+result.Lost)*result.Period, time.Second)
}

func TestHaltStopsSamples(t *testing.T) {
	haltAndCut(t, Options{Frequency: 1000})
	haltAndCut(t, Options{Frequency: 1000, Continuous: true})
}

func haltAndCut(t *testing.T, o Options) {
	t.Helper()
	s, c := attachToSelf(t, o)
	burn(50 * time.Millisecond)
	s.Halt()
	burn(200 * time.Millisecond)
	s.startPolling()
	result := finish(s)
	if got := time.Duration(c.samples) * result.Period; got == 0 || got > 150*time.Millisecond {
		t.Errorf("samples stand for %v, of which 50ms came before Halt", got)
	}
	if missedTime(t, result, "there are no samples") > 0 {
		t.Errorf("time after Halt is said to be missing: %q", result.Notes)
	}
}

func TestFrequencyIsBounded(t *testing.T) {
	c, note, err := chooseClock(1_000_000)
	if err != nil || c.interval < time.Second/maxFrequency || !strings.Contains(note.Cause, "not 1000000") {
		t.Errorf("interval %v, note %q, error %v", c.interval, note, err)
	}
}

func TestParseCPUList(t *testing.T) {
	if got, err := parseCPUList("0-2,5"); err != nil || !slices.Equal(got, []int{0, 1, 2, 5}) {
		t.Errorf("got %v, %v", got, err)
	}
}

func TestAsOrdinaryUser(t *testing.T) {
	testenv.NeedRoot(t)
	// The folder of the test binary is closed to others, but its descriptor is not.
	program, err := os.Open(os.Args[0])
	if err != nil {
		t.Fatal(err)
	}
	defer program.Close()
	cmd := exec.Command("/proc/self/fd/3", "-test.skip=TestAsOrdinaryUser|TestTargetsShare|TestListedCPU") // the last two need eBPF
	cmd.Dir, cmd.ExtraFiles = "/", []*os.File{program}
	cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: 65534, Gid: 65534}}
	if out, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
}

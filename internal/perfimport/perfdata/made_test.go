package perfdata

import (
	"slices"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/branchd/branchd/internal/perfimport/perfdata/perftest"
	"github.com/branchd/branchd/internal/perfrecord"
	"github.com/branchd/branchd/internal/process"
)

var words, pair = perftest.Words, perftest.Pair

func TestRoundsAreReadInTimeOrder(t *testing.T) {
	made := perftest.Cycles(0).
		Map(1, 0, 0x1000, 0x1000, 0, 5, "/listed").Sample(1, 30, 0, 1).Sample(1, 10, 0, 1).Round().
		Sample(1, 50, 0, 1).Map(1, 20, 0x2000, 0x1000, 0, 6, "/late (deleted)").Round().
		Sample(1, 40, 0, 1).Sample(1, 25, 0, 1)
	for _, content := range [][]byte{made.File(), made.Pipe()} {
		l := mustRead(t, content)
		sameLines(t, l.lines, []string{"map 1 /listed", "sample 10", "map 1 /late", "sample 30", "sample 25", "sample 40", "sample 50"})
		if l.Late != 1 || l.Duration != 40 || !l.mappings[1].Deleted {
			t.Errorf("got %d late in %v, and %+v", l.Late, l.Duration, l.mappings)
		}
	}
}

func TestQueueIsBoundedWithoutRounds(t *testing.T) {
	var q queue
	delivered := 0
	for i := range 1000 {
		q.add(uint64(i+1), 1<<20, func() {
			if delivered++; delivered != i+1 {
				t.Fatalf("record %d came as number %d", i+1, delivered)
			}
		})
		if waiting := i + 1 - delivered; waiting > maxQueued>>20 {
			t.Fatalf("%d MiB wait", waiting)
		}
	}
}

func TestProcessEndsWithItsLastThread(t *testing.T) {
	name := func(m *perftest.Made, thread int) {
		m.Change(unix.PERF_RECORD_COMM, 0, 0, words(pair(5, thread)), []byte("old\x00\x00\x00\x00\x00"))
	}
	exit := func(m *perftest.Made, thread int, time uint64) {
		m.Change(unix.PERF_RECORD_EXIT, 0, time, words(pair(5, 1), pair(thread, 1), time))
	}
	// As under `perf record -p`, where threads are only listed. The main one ends first.
	m := perftest.Cycles(0).Change(unix.PERF_RECORD_FORK, unix.PERF_RECORD_MISC_FORK_EXEC, 0, words(pair(5, 1), pair(5, 1), 0))
	name(m, 5)
	name(m, 6)
	exit(m, 5, 10)
	m.Sample(5, 20, 0, 1)
	exit(m, 6, 30)
	sameLines(t, mustRead(t, m.Pipe()).lines, []string{"name 5 old", "sample 20", "exit 5"})
}

func TestStacks(t *testing.T) {
	const (
		kernel, user, deferred = 1<<64 + unix.PERF_CONTEXT_KERNEL, 1<<64 + unix.PERF_CONTEXT_USER, 1<<64 - 640
		chain, copied          = unix.PERF_SAMPLE_CALLCHAIN, unix.PERF_SAMPLE_REGS_USER | unix.PERF_SAMPLE_STACK_USER
	)
	for _, c := range []struct {
		name           string
		fields, filter uint64
		rest           []uint64
		want           []process.Address
	}{
		{"none", 0, 0, nil, []process.Address{0xa}},
		{"the user's part", chain, 0, []uint64{5, kernel, 1 << 63, user, 0xb, 0xc}, []process.Address{0xb, 0xc}},
		{"deferred", chain, 0, []uint64{2, deferred, 99}, []process.Address{0xa}},
		{"after a group's values", chain | unix.PERF_SAMPLE_READ, 0, []uint64{2, 0, 1, 1, 2, 2, 2, user, 0xb}, []process.Address{0xb}},
		{"LBR's", 0, unix.PERF_SAMPLE_BRANCH_CALL_STACK, []uint64{2, 0x10, 0, 0, 0x20, 0, 0}, []process.Address{0xa, 0x11, 0x21}},
		{"a copy, with a frame that points to itself", copied, 0,
			[]uint64{unix.PERF_SAMPLE_REGS_ABI_64, 0x108, 0x100, 0xa, 40, 0, 0x118, 0xb, 0x118, 0xc, 40}, []process.Address{0xa, 0xb, 0xc}},
	} {
		m := perftest.Cycles(c.filter)
		m.Attr.Sample_type |= c.fields
		m.Attr.Read_format = unix.PERF_FORMAT_GROUP | unix.PERF_FORMAT_ID | unix.PERF_FORMAT_TOTAL_TIME_RUNNING
		m.Attr.Sample_regs_user = perfrecord.BP | perfrecord.SP | perfrecord.IP
		if s := mustRead(t, m.Sample(1, 1, 0xa, 1, c.rest...).Pipe()).samples[0]; !slices.Equal(s.Stack, c.want) || len(s.Branches) > 0 {
			t.Errorf("%s: got %x and %v, want %x", c.name, s.Stack, s.Branches, c.want)
		}
	}
}

func TestBranchesOnAWrongPathAreDropped(t *testing.T) {
	const wrongPath, rightPath = 1 << 24, 3 << 24
	m := perftest.Cycles(unix.PERF_SAMPLE_BRANCH_ANY).Sample(1, 1, 0, 1, 2, 0x10, 0x20, wrongPath, 0x30, 0x40, rightPath)
	if got := mustRead(t, m.Pipe()).samples[0].Branches; len(got) != 1 || got[0].From != 0x30 {
		t.Errorf("got %+v", got)
	}
}

func sound() *perftest.Made {
	return perftest.Cycles(unix.PERF_SAMPLE_BRANCH_ANY).BuildID("/bin/x", "0123").
		Map(1, 5, 0x1000, 0x1000, 0, 5, "/bin/x").Round().Sample(1, 10, 0x1010, 1, 1, 0x1000, 0x1008, 2)
}

func TestEveryCutOfAFileIsRefused(t *testing.T) {
	whole := sound().File()
	for n := 1; n < len(whole); n++ {
		if _, err := read(whole[:n]); err == nil || !strings.Contains(err.Error(), "truncated") {
			t.Fatalf("cut at %d of %d: got %v", n, len(whole), err)
		}
	}
}

func TestRefusals(t *testing.T) {
	future := sound()
	future.Attr.Sample_type |= 1 << 40
	pipe := sound().Pipe()
	for want, content := range map[string][]byte{
		"it is empty":                       nil,
		"not a perf.data file":              []byte("work 12 cycles: main\n"),
		"packed with gzip":                  {0x1f, 0x8b, 8},
		"big-endian":                        []byte("2ELIFREP"),
		"still running or was killed":       perftest.Cycles(0).File(),
		"truncated in the record at byte":   pipe[:len(pipe)-1],
		"text is mixed into it":             slices.Concat(pipe, []byte("Hello, world\n")),
		"has type 0 and size 0":             slices.Concat(pipe, make([]byte, 64)),
		"too short for its fields":          sound().Sample(1, 1, 0, 1, 1<<61).File(),
		"hardware trace":                    sound().Add(recordAuxtraceInfo, 0, words(0)).Pipe(),
		"fields that this branchd does not": future.File(),
		"cannot be told apart":              slices.Concat(pipe, pipe[pipeHeaderSize:]),
		"describes no event":                pipe[:pipeHeaderSize],
	} {
		if _, err := read(content); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func FuzzRead(f *testing.F) {
	f.Add(sound().File())
	f.Add(sound().Pipe())
	rich := perftest.Cycles(unix.PERF_SAMPLE_BRANCH_CALL_STACK)
	rich.Attr.Sample_type |= unix.PERF_SAMPLE_READ | unix.PERF_SAMPLE_CALLCHAIN | unix.PERF_SAMPLE_REGS_USER | unix.PERF_SAMPLE_STACK_USER
	rich.Attr.Sample_regs_user = perfrecord.BP | perfrecord.SP | perfrecord.IP
	f.Add(rich.Sample(1, 1, 1, 1, 9, 0, 0, unix.PERF_SAMPLE_REGS_ABI_64, 8, 0, 1, 24, 0, 8, 8, 24).Add(recordFeature, 0, words(featureEventDesc, 1, 0)).Pipe())
	two := perftest.Cycles(0)
	two.Attr.Sample_type |= unix.PERF_SAMPLE_IDENTIFIER
	f.Add(slices.Concat(two.Pipe(), two.Change(unix.PERF_RECORD_FORK, 0, 1, words(1, 2, 3, 4)).Sample(1, 1, 1, 1, 1).Pipe()[pipeHeaderSize:]))
	f.Fuzz(func(t *testing.T, content []byte) {
		l, err := read(content)
		if err != nil {
			return
		}
		var last uint64
		for _, s := range l.samples {
			if s.Time == 0 || s.Time == ^uint64(0) {
				continue
			}
			if s.Time < last && l.Late == 0 {
				t.Fatalf("a sample at %d follows one at %d", s.Time, last)
			}
			last = s.Time
		}
	})
}

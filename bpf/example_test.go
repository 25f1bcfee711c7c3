package bpf_test

import (
	"fmt"
	"log"
	"os"
	"runtime"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/branchd/branchd/bpf"
)

// This copies the stacks of its own thread, 100 times a second. It needs CAP_BPF and CAP_PERFMON.
func ExampleLoadUnwinder() {
	const period = 10 * time.Millisecond
	unwinder, err := bpf.LoadUnwinder(runtime.NumCPU(), 4<<20)
	if err != nil {
		log.Fatal(err)
	}
	defer unwinder.Close()
	if err := unwinder.Add(bpf.Member{PID: os.Getpid(), Period: period}); err != nil {
		log.Fatal(err)
	}

	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	clock := unix.PerfEventAttr{Type: unix.PERF_TYPE_SOFTWARE, Config: unix.PERF_COUNT_SW_CPU_CLOCK, Sample: uint64(period)}
	clock.Size = uint32(unsafe.Sizeof(clock))
	event, err := unix.PerfEventOpen(&clock, unix.Gettid(), -1, -1, unix.PERF_FLAG_FD_CLOEXEC)
	if err != nil {
		log.Fatal(err)
	}
	defer unix.Close(event)
	if err := unwinder.Attach(event); err != nil {
		log.Fatal(err)
	}

	for start := time.Now(); time.Since(start) < 200*time.Millisecond; {
	}
	// It has been taught no rules, so each walk is handed over at the leaf.
	if err := unwinder.Drain(func(s *bpf.Stack) { fmt.Printf("%#x %#x\n", s.User, s.Chain) }); err != nil {
		log.Fatal(err)
	}
}

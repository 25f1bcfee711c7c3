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
func ExampleLoad() {
	var namespace unix.Stat_t
	if err := unix.Stat("/proc/self/ns/pid", &namespace); err != nil {
		log.Fatal(err)
	}
	collector, err := bpf.Load(bpf.Target{Device: namespace.Dev, Inode: namespace.Ino, PID: os.Getpid()}, 100)
	if err != nil {
		log.Fatal(err)
	}
	defer collector.Close()

	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	clock := unix.PerfEventAttr{Type: unix.PERF_TYPE_SOFTWARE, Config: unix.PERF_COUNT_SW_CPU_CLOCK, Sample: uint64(10 * time.Millisecond)}
	clock.Size = uint32(unsafe.Sizeof(clock))
	event, err := unix.PerfEventOpen(&clock, unix.Gettid(), -1, -1, unix.PERF_FLAG_FD_CLOEXEC)
	if err != nil {
		log.Fatal(err)
	}
	defer unix.Close(event)
	if err := collector.Attach(event, 0); err != nil {
		log.Fatal(err)
	}

	for start := time.Now(); time.Since(start) < 200*time.Millisecond; {
	}
	if err := collector.Drain(func(r bpf.Record) { fmt.Printf("%#x\n", r.Stack) }); err != nil {
		log.Fatal(err)
	}
}

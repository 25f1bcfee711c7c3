package process

import (
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"runtime"
	"testing"
	"time"

	"golang.org/x/sys/unix"
)

func TestEverySuspensionIsUndone(t *testing.T) {
	const inChild = "BRANCHD_TEST_SUSPEND"
	if os.Getenv(inChild) != "" {
		runtime.LockOSThread()
		defer ForbidSuspension()()
		for range 3 {
			time.Sleep(continueEvery * 3 / 2)
			if err := unix.Tgkill(os.Getpid(), unix.Gettid(), unix.SIGSTOP); err != nil {
				t.Fatal(err)
			}
		}
		return
	}
	ctx, cancel := context.WithTimeout(t.Context(), 20*time.Second)
	defer cancel()
	child := exec.CommandContext(ctx, os.Args[0], "-test.run="+t.Name())
	child.Env = append(os.Environ(), inChild+"=1")
	if output, err := child.CombinedOutput(); err != nil {
		t.Fatalf("it stayed suspended: %v\n%s", err, output)
	}
}

// A stop discards a SIGCONT that is yet to be taken, and the kernel restarts a timer only as its signal is taken.
func TestSuspensionThatDiscardsTheTimersSignalIsUndone(t *testing.T) {
	const inChild = "BRANCHD_TEST_SUSPEND"
	if os.Getenv(inChild) != "" {
		defer ForbidSuspension()()
		fmt.Println("ready")
		_, _ = io.Copy(io.Discard, os.Stdin) // until the stops are over
		return
	}
	ctx, cancel := context.WithTimeout(t.Context(), 20*time.Second)
	defer cancel()
	child := exec.CommandContext(ctx, os.Args[0], "-test.run="+t.Name())
	child.Env = append(os.Environ(), inChild+"=1")
	input, _ := child.StdinPipe() // these fail only if Start does
	output, _ := child.StdoutPipe()
	if err := child.Start(); err != nil {
		t.Fatal(err)
	}
	_, _ = output.Read(make([]byte, 1))
	for start := time.Now(); time.Since(start) < continueEvery*3/2; {
		_ = child.Process.Signal(unix.SIGSTOP)
	}
	input.Close()
	if err := child.Wait(); err != nil {
		t.Fatalf("it stayed suspended: %v", err)
	}
}

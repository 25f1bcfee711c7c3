package process

import (
	"context"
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

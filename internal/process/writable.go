package process

import (
	"errors"
	"fmt"
	"os"

	"golang.org/x/sys/unix"
)

// CodeRemedy says how to get a kernel to let a tracer write to code.
const CodeRemedy = "boot with proc_mem.force_override=ptrace, or use `branchd run`"

// KernelForbidsWritingCode reports whether not even a process's tracer may write to its
// code. It tries with a child that never runs, and gives false if it cannot tell.
func KernelForbidsWritingCode() (forbids bool) {
	_ = withTracedChild(func(pid int) { // without one it cannot tell
		if unix.Waitid(unix.P_PID, pid, nil, unix.WSTOPPED|unix.WEXITED|unix.WNOWAIT, nil) != nil {
			return
		}
		thread, stopped := stoppedThread(pid)
		memory, err := os.OpenFile(fmt.Sprintf("/proc/%d/mem", pid), os.O_WRONLY, 0)
		if err != nil {
			return
		}
		defer memory.Close()
		_, err = memory.WriteAt([]byte{0}, int64(thread.PC))
		forbids = stopped && errors.Is(err, unix.EIO)
	})
	return forbids
}

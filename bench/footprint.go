package main

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"syscall"
	"time"
)

// large is a real program, of over 100 MB with counters everywhere and its debug data uncompressed.
const large = "github.com/golangci/golangci-lint/v2/cmd/golangci-lint@v2.15.0"

// footprint measures branchd itself, on a small program and on a large one.
func (b *bench) footprint() {
	fmt.Println("\n| branchd attached to | Binary | CPU while sampling | Peak memory | Window's end to exit | Pause |\n|---|---|---|---|---|---|")
	b.do(section{run: func(b *bench) {
		v := b.startGo("busy", b.preparedWorkloads())
		fmt.Fprintln(v.input, "goldmark", 2, 1<<30)
		b.measureAttach("the workloads", b.preparedWorkloads(), v.pid)
	}})

	install := exec.Command(b.branchd, "go", "--include", "all", "install", "-ldflags=-compressdwarf=false", large)
	install.Env = append(install.Environ(), "GOBIN="+b.dir)
	output(install)
	lint := exec.Command(b.path("golangci-lint"), "run", "--no-config", "--default=all", "./...")
	lint.Dir, lint.Env = "..", append(lint.Environ(), "GOLANGCI_LINT_CACHE="+b.path("lint"))
	pid := strconv.Itoa(b.start(lint).Process.Pid)
	// It begins by waiting for the go command.
	for deadline := time.Now().Add(3 * time.Minute); cpuTime(pid) < time.Second; time.Sleep(100 * time.Millisecond) {
		if time.Now().After(deadline) {
			panic("golangci-lint does no work: see that it runs in the repository")
		}
	}
	b.measureAttach("golangci-lint", lint.Path, pid)
}

func (b *bench) measureAttach(name, program, pid string) {
	const settle, window = 2 * time.Second, 10 * time.Second
	pauses := b.pauses(pid, 10)
	attach := b.start(exec.Command(b.branchd, "attach", pid, "-d", "1h", "-o", b.path("out.pb.gz")))
	own := strconv.Itoa(attach.Process.Pid)
	time.Sleep(settle)
	before := cpuTime(own)
	time.Sleep(window)
	share := float64(cpuTime(own)-before) / float64(window)
	end := time.Now()
	must(0, attach.Process.Signal(os.Interrupt))
	must(0, attach.Wait())
	fmt.Printf("| %s | %d MB | %.2f%% of a core | %d MB | %v | %s |\n", name, must(os.Stat(program)).Size()/1e6, share*100,
		attach.ProcessState.SysUsage().(*syscall.Rusage).Maxrss*1024/1e6, time.Since(end).Round(time.Millisecond), pauses)
}

// cpuTime adds up that of a process's live threads.
func cpuTime(pid string) (total time.Duration) {
	files := must(filepath.Glob("/proc/" + pid + "/task/*/schedstat"))
	if len(files) == 0 {
		panic("process " + pid + " ended early")
	}
	for _, file := range files {
		var thread time.Duration
		if text, err := os.ReadFile(file); err == nil {
			must(fmt.Sscan(string(text), &thread))
		}
		total += thread
	}
	return total
}

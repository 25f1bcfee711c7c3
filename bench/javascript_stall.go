package main

import (
	"fmt"
	"os/exec"
	"strings"
	"time"
)

// stall gives the longest wait of a service's 1 ms timer while it is attached to, by the size of its heap.
func (b *bench) stall() {
	fmt.Println("\n| Longest stall | Heap | More functions | Left alone | First attach | Second attach |\n|---|---|---|---|---|---|")
	for runtime := range strings.SplitSeq(*runtimes, ",") {
		for _, size := range []struct{ megabytes, functions int }{{0, 0}, {500, 0}, {2048, 0}, {2048, 50_000}} {
			b.do(section{run: func(b *bench) { b.stallAt(runtime, size.megabytes, size.functions) }})
		}
	}
}

func (b *bench) stallAt(runtime string, megabytes, functions int) {
	words := []string{b.branchd, "exec", "--", runtimePath(runtime)}
	if runtime != "bun" {
		// V8's own collection of an idle heap would be taken for branchd's doing.
		words = append(words, "--no-memory-reducer", "--max-old-space-size=4096")
	}
	v := b.startVariant(runtime, b.withOwnCache(append(words, "javascript/heap.cjs", fmt.Sprint(megabytes), fmt.Sprint(functions))...))
	var heap int64
	during := func(wait func()) (longest time.Duration) {
		v.slice("", 0, 0)
		wait()
		longest, heap = v.slice("", 0, 0)
		return longest
	}
	rest := func() { time.Sleep(2 * time.Second) }
	attach := func() { output(exec.Command(b.branchd, "attach", v.pid, "-d", "2s", "-o", b.path("stall.pb.gz"))) }
	during(rest) // for the collection that filling the heap began
	stalls := []time.Duration{during(rest), during(attach), during(attach)}
	fmt.Printf("| %s | %d MB | %d |", runtime, heap>>20, functions)
	for _, longest := range stalls {
		fmt.Printf(" %d ms |", longest.Milliseconds())
	}
	fmt.Println()
}

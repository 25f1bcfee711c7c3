package patch

import (
	"bufio"
	"errors"
	"os/exec"
	"strings"
	"testing"

	"github.com/branchd/branchd/internal/process"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestCodeChangesOnlyInThePauseAndWithinAPage(t *testing.T) {
	cmd := exec.Command("sh", "-c", "echo; read line")
	input, _ := cmd.StdinPipe()
	output, _ := cmd.StdoutPipe()
	check(t, cmd.Start())
	defer input.Close()
	bufio.NewScanner(output).Scan()
	p, err := process.Open(cmd.Process.Pid)
	check(t, err)
	defer p.Close()
	mappings, err := p.Mappings()
	check(t, err)
	memory, err := Open(p)
	check(t, err)
	defer memory.Close()
	at := mappings[0].Start + pageSize - 2
	read := func() (b [2]byte) {
		check(t, memory.Read(b[:], at))
		return b
	}
	old := read()
	want := [2]byte{^old[0], ^old[1]}

	if _, err := memory.Prepare([]Change{{at + 1, want[:], old[1]}}); err == nil || !strings.Contains(err.Error(), "page edge") {
		t.Errorf("a change across a page edge gives %v", err)
	}
	patch, err := memory.Prepare([]Change{{at, want[:], old[0]}})
	check(t, err)
	if got := read(); got != old {
		t.Errorf("preparing changed % x to % x", old, got)
	}
	_, err = p.WhilePaused(nil, patch.Apply)
	check(t, err)
	if got := read(); got != want {
		t.Errorf("the code is % x, want % x", got, want)
	}

	check(t, cmd.Process.Kill())
	_ = cmd.Wait() // it was killed
	if err := memory.Read(old[:], at); !errors.Is(err, process.ErrExited) {
		t.Errorf("after its end, reading gives %v", err)
	}
}

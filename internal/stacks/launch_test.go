package stacks

import (
	"bytes"
	"errors"
	"io/fs"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/branchd/branchd/branch"
	"github.com/branchd/branchd/internal/process"
)

func launch(t *testing.T, cmd *exec.Cmd) branch.Samples {
	t.Helper()
	r, err := Launch(cmd, fast)
	if err != nil {
		t.Fatal(err)
	}
	if err := cmd.Wait(); err != nil {
		t.Error(err)
	}
	return r.Finish()
}

func TestLaunchFollowsDescendantsOnly(t *testing.T) {
	program := fixture(t, "target")
	cmd := exec.Command("sh", "-c", `cp "$1" "$2" && "$2" threads && rm "$2"`, "sh", program, filepath.Join(t.TempDir(), "brief"))
	r, err := Launch(cmd, fast)
	if err != nil {
		t.Fatal(err)
	}
	if err := errors.Join(exec.Command(program, "burn").Run(), cmd.Wait()); err != nil {
		t.Error(err)
	}
	samples := r.Finish()
	for _, function := range []string{"in_old_thread", "in_new_thread", "in_child"} {
		wantTime(t, samples, function, 200)
	}
	wantTime(t, samples, "in_main", 0)
	if len(samples.Notes) > 0 {
		t.Errorf("notes: %q", samples.Notes)
	}
}

func TestOverwrittenProgramIsNotMisnamed(t *testing.T) {
	samples := launch(t, exec.Command("sh", "-c", `cp "$2" "$1" && "$1" burn && cp "$3" "$1" && "$1"`,
		"sh", filepath.Join(t.TempDir(), "program"), fixture(t, "target"), fixture(t, "spin")))
	wantTime(t, samples, "main.main", 400)
	for _, stack := range samples.Stacks {
		// The first program is a few pages long.
		if leaf := stack.Locations[0]; leaf.Mapping != nil && leaf.Mapping.Limit < 0x410000 && len(leaf.Frames) > 0 && !strings.HasSuffix(leaf.Frames[0].File, "target.c") {
			t.Errorf("the first program's %#x is named %v", leaf.Address, leaf.Frames)
		}
	}
	if timeIn(samples, "in_main") == 0 && !strings.Contains(samples.Notes.String(), "overwritten") {
		t.Errorf("names are missing, and the notes are %q", samples.Notes)
	}
}

func TestLaunchKeepsStreamsAndStatus(t *testing.T) {
	const script = "cat; ls /proc/$$/fd; exit 7"
	descriptors, _ := exec.Command("sh", "-c", script).Output() // of a plain run
	// A frequency below zero stands for anything that makes sampling impossible.
	for frequency, notes := range map[int]int{99: 0, -1: 1} {
		cmd := exec.Command("sh", "-c", script)
		var out bytes.Buffer
		cmd.Stdin, cmd.Stdout = strings.NewReader("in\n"), &out
		r, err := Launch(cmd, Options{Frequency: frequency})
		if err != nil {
			t.Fatal(err)
		}
		_ = cmd.Wait() // its status is checked below
		r.Halt()
		r.Halt()
		if samples := r.Finish(); out.String() != "in\n"+string(descriptors) || cmd.ProcessState.ExitCode() != 7 || len(samples.Notes) != notes {
			t.Errorf("at %d Hz: output %q, %v, notes %q", frequency, &out, cmd.ProcessState, samples.Notes)
		}
	}
	if _, err := Launch(exec.Command("/no/such/program"), fast); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("a missing program gives %v", err)
	}
}

func TestLaterMappingCoversEarlier(t *testing.T) {
	var s space
	for _, m := range []process.Mapping{{Start: 1, Limit: 8, Path: "a"}, {Start: 3, Limit: 5, Path: "b"}, {Start: 4, Limit: 6, Path: "c"}, {Start: 9, Limit: 10, Path: "d"}} {
		s.insert(&Mapping{Mapping: m})
	}
	got := ""
	for address := range process.Address(11) {
		if m := s.find(address); m != nil {
			got += m.Path
		} else {
			got += "."
		}
	}
	if want := ".aabccaa.d."; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestLaunchLeavesToolchainOut(t *testing.T) {
	samples := launch(t, exec.Command("sh", "-c", "go test -count=1 -toolexec=env ./testdata/tested && go run ./testdata/spin"))
	wantTime(t, samples, "main.worker.work", 400)
	if timeIn(samples, "testing.tRunner") == 0 {
		t.Errorf("no sample in the test; notes %q", samples.Notes)
	}
	for _, stack := range samples.Stacks {
		if m := stack.Locations[0].Mapping; m != nil && slices.Contains([]string{"go", "compile", "link", "vet", "env"}, filepath.Base(m.File)) {
			t.Fatalf("a sample in %s", m.File)
		}
	}
}

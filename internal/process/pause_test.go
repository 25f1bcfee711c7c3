package process

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/branchd/branchd/internal/testenv"
)

// execLoop starts some threads, and then itself again.
const execLoop = `#include <pthread.h>
#include <unistd.h>
static void *rest(void *unused) { for (;;) pause(); }
int main(int count, char **args) {
	pthread_t thread;
	for (int i = 0; i < 50; i++) pthread_create(&thread, 0, rest, 0);
	usleep(300);
	return execv(args[0], args);
}`

func openStarted(t *testing.T, cmd *exec.Cmd) *Process {
	testenv.Start(t, cmd)
	p, err := Open(cmd.Process.Pid)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(p.Close)
	return p
}

// A deadlock would have the kernel kill this test.
func TestPausesThatMeetAnExecEnd(t *testing.T) {
	testenv.NeedRoot(t)
	program := filepath.Join(t.TempDir(), "execs")
	if err := os.WriteFile(program+".c", []byte(execLoop), 0o600); err != nil {
		t.Fatal(err)
	}
	if output, err := exec.Command(testenv.NeedProgram(t, "gcc"), "-pthread", "-o", program, program+".c").CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, output)
	}
	p, made := openStarted(t, exec.Command(program)), 0
	for range 40 {
		if _, err := p.WhilePaused(nil, func(*Pause) error { return nil }); err == nil {
			made++
		}
	}
	if status, err := p.Status(); err != nil || status.Tracer != 0 || made == 0 {
		t.Errorf("after %d pauses: %+v, %v", made, status, err)
	}
}

func TestGateThatNamesAnotherProcessDoesNotGetItTraced(t *testing.T) {
	testenv.NeedRoot(t)
	p, other := openStarted(t, exec.Command("sleep", "60")), openStarted(t, exec.Command("sleep", "60"))
	gate := &Gate{Word: new(uint32), Awake: func() ([]int, bool) { return []int{other.PID(), p.PID()}, true }}
	_, err := p.WhilePaused(gate, func(s *Pause) error {
		if status, err := other.Status(); err != nil || status.Tracer != 0 || len(s.Threads) != 1 || *gate.Word == 0 {
			t.Errorf("it stopped %+v, the gate is %d, and the other process has %+v, %v", s.Threads, *gate.Word, status, err)
		}
		return nil
	})
	if err != nil || *gate.Word != 0 {
		t.Errorf("afterwards the gate is %d: %v", *gate.Word, err)
	}
}

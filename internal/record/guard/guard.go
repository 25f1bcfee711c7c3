// Package guard switches counters off when their holder cannot: because it was killed, is
// suspended, or failed to. The guard is branchd's own executable, run as a second process.
// It shares the holder's locks, and does what `branchd counters off` does, except to unpin.
//
// It knows no engine.
package guard

import (
	"encoding/binary"
	"fmt"
	"os"
	"os/exec"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/branchd/branchd/engine"
	"github.com/branchd/branchd/internal/process"
)

// name does not hold "branchd", so that `pkill branchd` spares the guard.
const name = "counter-guard"

// An order is a message to the guard. That to watch comes with the descriptor that holds the locks.
type order struct {
	Verb verb
	PID  int32
	ID   uint64
}

type verb int32

const (
	watch verb = iota
	forget
	takeOver
)

// Main runs the rest of a program, unless this process is a guard. Without it [Watch] does
// nothing, since only such a program can be started as one.
func Main(engines engine.Set, rest func() int) int {
	if os.Args[0] == name {
		return serve(os.NewFile(3, "orders"), engines)
	}
	own = &holder{watched: map[uint64]watched{}}
	defer own.finish()
	return rest()
}

var own *holder

// A holder is branchd's side of its guard, which is started when first needed.
type holder struct {
	mu      sync.Mutex
	guard   *os.Process
	orders  *os.File
	reaped  chan struct{}
	watched map[uint64]watched
	lastID  uint64
	// busy says that the guard has taken over some counters, and must outlive branchd.
	busy bool
}

type watched struct {
	pid   int
	locks *os.File
}

// Watch has the guard stand behind a process's counters until they are closed.
func Watch(p *process.Process, counters *engine.Counters) error {
	h := own
	if h == nil {
		return nil
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	h.lastID++
	id := h.lastID
	h.watched[id] = watched{p.PID(), counters.Locks()}
	counters.OnClose(func(leftOn bool) { h.release(id, leftOn) })
	var err error
	if h.guard == nil {
		err = h.start()
	} else {
		err = h.sendWatch(id)
	}
	if err != nil {
		return fmt.Errorf("counters would stay on if branchd were killed, since its guard cannot be started: %w", err)
	}
	return nil
}

func (h *holder) release(id uint64, leftOn bool) {
	h.mu.Lock()
	defer h.mu.Unlock()
	delete(h.watched, id)
	last := order{Verb: forget, ID: id}
	if leftOn {
		last.Verb, h.busy = takeOver, true
	}
	if h.guard != nil {
		_ = h.send(last, nil) // a guard that has died has forgotten
	}
}

func (h *holder) start() error {
	pair, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_SEQPACKET|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return err
	}
	ours, theirs := os.NewFile(uintptr(pair[0]), "orders"), os.NewFile(uintptr(pair[1]), "orders")
	defer theirs.Close()
	// A session of its own keeps a terminal's signals away, and those to branchd's group.
	cmd := &exec.Cmd{Path: "/proc/self/exe", Args: []string{name}, Dir: "/", ExtraFiles: []*os.File{theirs}, SysProcAttr: &syscall.SysProcAttr{Setsid: true}}
	if err := cmd.Start(); err != nil {
		ours.Close()
		return err
	}
	h.guard, h.orders, h.reaped = cmd.Process, ours, make(chan struct{})
	go h.replaceWhenGone(cmd, h.reaped)
	for id := range h.watched {
		if err := h.sendWatch(id); err != nil {
			return err
		}
	}
	return nil
}

func (h *holder) replaceWhenGone(cmd *exec.Cmd, reaped chan<- struct{}) {
	_ = cmd.Wait() // it ends before branchd only if it is killed
	close(reaped)
	time.Sleep(100 * time.Millisecond)
	h.mu.Lock()
	defer h.mu.Unlock()
	h.orders.Close()
	if h.guard = nil; len(h.watched) > 0 {
		_ = h.start() // the next Watch tries again, and tells
	}
}

func (h *holder) sendWatch(id uint64) error {
	w := h.watched[id]
	return h.send(order{watch, int32(w.pid), id}, unix.UnixRights(int(w.locks.Fd())))
}

func (h *holder) send(o order, rights []byte) error {
	message, _ := binary.Append(nil, binary.NativeEndian, o) // it has a fixed size
	// A guard that does not read must not hold branchd up for long.
	fd := int(h.orders.Fd())
	_ = unix.SetsockoptTimeval(fd, unix.SOL_SOCKET, unix.SO_SNDTIMEO, &unix.Timeval{Sec: 1})
	for {
		if err := unix.Sendmsg(fd, message, rights, nil, unix.MSG_NOSIGNAL); err != unix.EINTR {
			return err
		}
	}
}

// finish ends a guard that has nothing to do. In a container, nobody else may be there to reap it.
func (h *holder) finish() {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.guard != nil && !h.busy && len(h.watched) == 0 {
		_ = h.guard.Kill() // it may be gone already
		<-h.reaped
	}
}

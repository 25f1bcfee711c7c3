package guard

import (
	"encoding/binary"
	"errors"
	"os"
	"os/signal"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"github.com/branchd/branchd/engine"
	"github.com/branchd/branchd/internal/process"
)

const (
	// suspendedFor is how long a holder may be suspended and keep its leases.
	suspendedFor = 4 * time.Second
	// tryFor is how long the guard tries with a process that cannot be paused, as under a debugger.
	tryFor = 10 * time.Minute
)

// A guard is the state of the guard's process.
type guard struct {
	engines engine.Set
	watched map[uint64]watched
	working sync.WaitGroup
}

type received struct {
	order
	locks *os.File
}

// serve follows orders until the holder is gone, and then switches off what that left on.
func serve(socket *os.File, engines engine.Set) int {
	// Whatever ends branchd politely may signal its whole cgroup.
	signal.Ignore(unix.SIGINT, unix.SIGTERM, unix.SIGHUP, unix.SIGQUIT)
	_ = os.WriteFile("/proc/self/comm", []byte(name), 0) // or ps says "exe"
	g := &guard{engines: engines, watched: map[uint64]watched{}}
	orders := make(chan received)
	go receive(socket, orders)
	suspended := suspensions(os.Getppid())
	for {
		select {
		case <-suspended:
			for _, w := range g.watched {
				g.switchOff(w, (*engine.Counters).SwitchOffUnheld)
			}
		case o, alive := <-orders:
			if alive {
				g.follow(o)
				continue
			}
			for id := range g.watched {
				g.follow(received{order: order{Verb: takeOver, ID: id}})
			}
			g.working.Wait()
			return 0
		}
	}
}

func receive(socket *os.File, orders chan<- received) {
	defer close(orders)
	message, rights := make([]byte, binary.Size(order{})), make([]byte, unix.CmsgSpace(4))
	for {
		n, rightsSize, _, _, err := unix.Recvmsg(int(socket.Fd()), message, rights, unix.MSG_CMSG_CLOEXEC)
		if errors.Is(err, unix.EINTR) {
			continue
		}
		var o received
		if _, short := binary.Decode(message[:max(n, 0)], binary.NativeEndian, &o.order); err != nil || short != nil {
			return
		}
		if parts, _ := unix.ParseSocketControlMessage(rights[:rightsSize]); len(parts) == 1 {
			if fds, _ := unix.ParseUnixRights(&parts[0]); len(fds) == 1 {
				o.locks = os.NewFile(uintptr(fds[0]), "locks")
			}
		}
		orders <- o
	}
}

// suspensions tells, once for each, when a process has been stopped for a while.
func suspensions(pid int) <-chan struct{} {
	p, err := process.Open(pid)
	if err != nil {
		return nil // it has died, which the socket shows
	}
	found := make(chan struct{})
	go func() {
		var stopped time.Duration
		for range time.Tick(time.Second) {
			if status, err := p.Status(); err != nil || status.State != 'T' && status.State != 't' {
				stopped = 0
			} else if stopped += time.Second; stopped == suspendedFor {
				found <- struct{}{}
			}
		}
	}()
	return found
}

func (g *guard) follow(o received) {
	w, known := g.watched[o.ID]
	switch {
	case o.Verb == watch && o.locks != nil:
		g.watched[o.ID] = watched{int(o.PID), o.locks}
	case known:
		if o.Verb == takeOver {
			g.switchOff(w, (*engine.Counters).Recover)
		}
		delete(g.watched, o.ID)
		w.locks.Close()
	}
}

func (g *guard) switchOff(w watched, off func(*engine.Counters) error) {
	region, err := w.locks.Stat()
	if err != nil || engine.Revoke(w.locks) != nil {
		return
	}
	g.working.Go(func() {
		p, err := process.Open(w.pid)
		if err != nil {
			return
		}
		defer p.Close()
		all, _ := g.engines.Open(p, engine.Options{}) // what cannot be opened cannot be switched
		for _, counters := range all {
			// The others are another engine's, or the pid is another program's now.
			if found, err := counters.Locks().Stat(); err == nil && os.SameFile(found, region) {
				keepTrying(counters, off)
			}
			counters.Close()
		}
	})
}

func keepTrying(counters *engine.Counters, off func(*engine.Counters) error) {
	giveUp := time.Now().Add(tryFor)
	for rest := 100 * time.Millisecond; time.Now().Before(giveUp); rest = min(2*rest, 5*time.Second) {
		if err := off(counters); err == nil || errors.Is(err, process.ErrExited) {
			return
		}
		time.Sleep(rest)
	}
}

// Package handover takes the regions and logs of code that prepared programs send to `branchd run`
// as they start, and finds out which programs sent none. It knows no language, and no region's layout.
package handover

import (
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"

	"github.com/branchd/branchd/branch"
	"github.com/branchd/branchd/engine/internal/ledger"
	"github.com/branchd/branchd/engine/internal/region"
	"github.com/branchd/branchd/internal/process"
)

// A Kind is one engine's sort of region.
type Kind struct {
	// Variable is where its programs look for "socket:token", and Region the name of their memfd.
	Variable, Region string
	// Read returns all that a region has counted. whole is false if it was ever switched off.
	Read func(region *os.File, whole bool) (branch.Counts, error)
	// Identify says what a program's file holds, and gives nil for one of another language. The
	// file is nil if it could not be opened. Without Identify, no process is missed.
	Identify func(program *os.File) *Program
}

// A Collector holds each region that is handed over, and reads it when its process ends.
//
// Its socket is abstract, so it leaves no file behind. Anyone can see such a name,
// so a program must also send the token from its environment. One that has lost its
// environment finds the socket by the mark, and must be known in another way.
type Collector struct {
	kind        Kind
	listener    int
	mark        uint64
	name, token string
	unmark      func()
	log         *startLog
	collect     func(branch.Counts)
	ending      chan struct{}
	work        sync.WaitGroup
	// arriving counts the connections that are being accepted or heard.
	arriving atomic.Int32
	codeLogs codeLogs
}

// NewCollector starts listening. collect is called from other goroutines.
func NewCollector(kind Kind, collect func(branch.Counts)) (*Collector, error) {
	listener, err := unix.Socket(unix.AF_UNIX, unix.SOCK_SEQPACKET|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return nil, fmt.Errorf("cannot open a Unix socket: %w", err)
	}
	c := &Collector{kind: kind, listener: listener, token: rand.Text(), unmark: func() {}, log: newStartLog(), collect: collect, ending: make(chan struct{})}
	if mark := current.Load(); mark == 0 || c.bind(mark) != nil {
		err = c.bind(newMark())
	}
	if err := errors.Join(err, unix.Listen(listener, unix.SOMAXCONN)); err != nil {
		unix.Close(listener)
		return nil, fmt.Errorf("cannot listen on a Unix socket: %w", err)
	}
	c.work.Go(c.accept)
	return c, nil
}

func (c *Collector) bind(mark uint64) error {
	c.mark, c.name = mark, fmt.Sprintf("%s-%016x", c.kind.Region, mark)
	return unix.Bind(c.listener, &unix.SockaddrUnix{Name: "@" + c.name})
}

// Environment returns the variable, as NAME=value, that makes a program hand its region over.
func (c *Collector) Environment() string { return c.kind.Variable + "=" + c.name + ":" + c.token }

// Finish reads the regions that are left, and stops.
func (c *Collector) Finish() {
	c.unmark()
	close(c.ending)
	// The listener then takes no more connections, yields those that wait, and gives EINVAL.
	_ = unix.Shutdown(c.listener, unix.SHUT_RDWR)
	c.work.Wait()
	c.codeLogs.close()
	unix.Close(c.listener)
}

func (c *Collector) accept() {
	// Each connection holds a thread until it has spoken, and anyone can connect.
	unheard := make(chan struct{}, 64)
	heard := func() {
		c.arriving.Add(-1)
		<-unheard
	}
	for {
		unheard <- struct{}{}
		c.queued(-1) // so that a connection is counted before it leaves the queue
		c.arriving.Add(1)
		switch conn, _, err := unix.Accept4(c.listener, unix.SOCK_CLOEXEC); {
		case err == nil:
			c.work.Go(func() { c.serve(conn, heard) })
		case errors.Is(err, unix.EINVAL):
			return
		default: // out of descriptors, until some process ends
			heard()
			time.Sleep(10 * time.Millisecond)
		}
	}
}

// queued reports whether a connection is there to accept. It waits as poll does.
func (c *Collector) queued(milliseconds int) bool {
	for {
		n, err := unix.Poll([]unix.PollFd{{Fd: int32(c.listener), Events: unix.POLLIN}}, milliseconds)
		if !errors.Is(err, unix.EINTR) {
			return n > 0
		}
	}
}

func (c *Collector) serve(conn int, heard func()) {
	g, err := c.receive(conn)
	unix.Close(conn)
	if err == nil && g.log != "" {
		c.codeLogs.add(g.fd, g.log)
	}
	heard()
	if errors.Is(err, errOutsider) || g.log != "" {
		return
	}
	if c.log.hear(g.pid); errors.Is(err, errNothingToCount) {
		return
	}
	var counts branch.Counts
	if err == nil {
		counts, err = c.watch(g.pid, g.fd)
	}
	if err != nil {
		counts.Lost = true
		counts.Notes = append(counts.Notes, branch.CountsPartial.Notef("the counts of %s are missing, so the rest are lower bounds: %v", nameProcess(g.pid, g.program), err))
	}
	c.collect(counts)
}

// watch holds a lease on a region until its process or the run ends, and reads it.
func (c *Collector) watch(pid, fd int) (counts branch.Counts, err error) {
	start := time.Now()
	file, err := region.Adopt(fd, c.kind.Region)
	if err != nil {
		return counts, err
	}
	defer file.Close()
	book := ledger.Ledger{File: file}
	if err := book.Lease(); err != nil {
		return counts, err
	}
	outlives := c.await(pid)

	epoch, err := book.Epoch()
	if err != nil {
		return counts, err
	}
	counts, err = c.kind.Read(file, epoch == 0)
	for i := range counts.Files {
		counts.Files[i].Watched = time.Since(start)
	}
	if outlives {
		counts.Notes = append(counts.Notes, branch.CountersLeftOn.Notef("process %d outlives the command, and is counted only until now", pid).
			Fix(fmt.Sprintf("switch it off with `branchd counters off %d`", pid)))
	}
	return counts, err
}

// await returns when the process or the run has ended, and reports whether the process lives on.
func (c *Collector) await(pid int) bool {
	p, err := process.Open(pid)
	if err != nil {
		if !errors.Is(unix.Kill(pid, 0), unix.ESRCH) {
			<-c.ending
		}
		return false
	}
	defer p.Close()
	select {
	case <-p.Exited():
	case <-c.ending:
	}
	return p.Alive()
}

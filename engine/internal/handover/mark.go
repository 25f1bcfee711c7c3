package handover

import (
	"crypto/rand"
	"encoding/binary"
	"sync/atomic"

	"golang.org/x/sys/unix"
)

// The mark leads a process to the Collector whatever its environment. It is the soft limit on
// file locks, which Linux has not enforced since 2.4.25: every descendant inherits it, it keeps
// nothing open, and a program reads it with a call that is as common as any.
//
// Its top 16 bits are markTag, and the rest are random. The socket's name is Kind.Region, a
// dash, and the mark in 16 hex digits.
const markTag = 0x62d1

// current is the mark that this process has set, or 0. There is room for one, so the engines of a run share it.
var current atomic.Uint64

func newMark() uint64 {
	var random [8]byte
	rand.Read(random[:])
	return markTag<<48 | binary.LittleEndian.Uint64(random[:])>>16
}

// Mark marks this process, and so all that it starts, until Finish. Under a hard limit
// that is too low it does nothing, and Uncounted tells of whatever that loses.
func (c *Collector) Mark() {
	var before unix.Rlimit
	if current.Load() == c.mark || unix.Getrlimit(unix.RLIMIT_LOCKS, &before) != nil ||
		unix.Setrlimit(unix.RLIMIT_LOCKS, &unix.Rlimit{Cur: c.mark, Max: before.Max}) != nil {
		return
	}
	current.Store(c.mark)
	c.unmark = func() {
		current.CompareAndSwap(c.mark, 0)
		_ = unix.Setrlimit(unix.RLIMIT_LOCKS, &before) // it has no effect either way
	}
}

// Package ledger keeps track of who wants a process's counters on. It lives in the
// first bytes of the file that holds the counters, so it needs no state elsewhere,
// works across users and namespaces, and ends with the process.
//
// Leases are open file description locks, which die with their holder. Lock order:
// the turn, then the lease.
package ledger

import (
	"encoding/binary"
	"errors"
	"fmt"
	"os"
	"time"

	"golang.org/x/sys/unix"

	"github.com/branchd/branchd/branch"
)

// Size is the number of bytes at the file's start that belong to the ledger.
const Size = 64

// Offsets of the two lock bytes, and of the little-endian uint64 fields.
const (
	turnLock, leaseLock  = 0, 1
	pinField, epochField = 8, 16
)

// A Ledger is one holder's view. Each needs an open file description of its own.
type Ledger struct {
	File *os.File
}

// TakeTurn waits until no other branchd is switching or reading the counters.
// The target can hold the lock too, so the wait is bounded.
func (l Ledger) TakeTurn() (release func(), err error) {
	const patience = 10 * time.Second
	for start := time.Now(); ; time.Sleep(time.Millisecond) {
		err := l.lock(turnLock, unix.F_WRLCK)
		if err == nil {
			return func() { _ = l.lock(turnLock, unix.F_UNLCK) }, nil // closing the file unlocks too
		}
		if !errors.Is(err, unix.EAGAIN) && !errors.Is(err, unix.EACCES) {
			return nil, err
		}
		if time.Since(start) >= patience {
			return nil, branch.WithRemedy(fmt.Errorf("another branchd has been switching them for %v", patience), "if it is frozen, thaw or end it")
		}
	}
}

// Lease says that this holder wants the counters on.
func (l Ledger) Lease() error { return l.lock(leaseLock, unix.F_RDLCK) }

// Unlease takes that back.
func (l Ledger) Unlease() error { return l.lock(leaseLock, unix.F_UNLCK) }

// EndLeases takes back every wish of this holder's, those for bursts included.
func (l Ledger) EndLeases() error { return l.lockRange(leaseLock, 0, unix.F_UNLCK) }

// LeasedByOthers reports whether any other holder has a lease.
func (l Ledger) LeasedByOthers() (bool, error) { return l.lockedByOthers(leaseLock) }

// Pinned reports whether the counters are to stay on without a lease.
func (l Ledger) Pinned() (bool, error) {
	pin, err := l.read(pinField)
	return pin != 0, err
}

// SetPinned pins or unpins the counters.
func (l Ledger) SetPinned(pinned bool) error {
	if pinned {
		return l.write(pinField, 1)
	}
	return l.write(pinField, 0)
}

// Epoch changes whenever counters are about to be switched off, so a count is
// whole only if the epoch was the same at both ends of its window.
func (l Ledger) Epoch() (uint64, error) { return l.read(epochField) }

// NextEpoch changes the epoch. The caller has the turn.
func (l Ledger) NextEpoch() error {
	epoch, err := l.Epoch()
	if err != nil {
		return err
	}
	return l.write(epochField, epoch+1)
}

func (l Ledger) lock(offset int64, kind int16) error { return l.lockRange(offset, 1, kind) }

func (l Ledger) lockRange(offset, length int64, kind int16) error {
	return unix.FcntlFlock(l.File.Fd(), unix.F_OFD_SETLK, &unix.Flock_t{Type: kind, Start: offset, Len: length})
}

// probe returns some lock that another holder has within a range, or one of type F_UNLCK.
func (l Ledger) probe(offset, length int64) (unix.Flock_t, error) {
	found := unix.Flock_t{Type: unix.F_WRLCK, Start: offset, Len: length}
	err := unix.FcntlFlock(l.File.Fd(), unix.F_OFD_GETLK, &found)
	return found, err
}

func (l Ledger) lockedByOthers(offset int64) (bool, error) {
	found, err := l.probe(offset, 1)
	return found.Type != unix.F_UNLCK, err
}

func (l Ledger) read(offset int64) (uint64, error) {
	var field [8]byte
	_, err := l.File.ReadAt(field[:], offset)
	return binary.LittleEndian.Uint64(field[:]), err
}

func (l Ledger) write(offset int64, value uint64) error {
	_, err := l.File.WriteAt(binary.LittleEndian.AppendUint64(nil, value), offset)
	return err
}

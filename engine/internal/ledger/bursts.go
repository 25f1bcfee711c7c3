package ledger

import (
	"errors"

	"golang.org/x/sys/unix"
)

// A holder that counts in bursts has a read lock on burstLock for its whole window,
// and one on a byte for each function that it keeps on throughout. During a burst it
// has everyLock too. A lock may lie anywhere, whatever the file holds there.
const (
	burstLock, everyLock = 2, 3
	firstFunctionLock    = 1 << 32
)

// BeginBursts says that this holder counts in bursts, and wants that many functions on.
func (l Ledger) BeginBursts(functions int) error {
	// A length of 0 would mean every byte from there on.
	return errors.Join(l.lock(burstLock, unix.F_RDLCK), l.lockRange(firstFunctionLock, int64(functions)+1, unix.F_RDLCK))
}

// Release takes back this holder's wish to have a function on between its bursts.
func (l Ledger) Release(function int) error {
	return l.lock(firstFunctionLock+int64(function), unix.F_UNLCK)
}

// SetInBurst says whether this holder wants every function on for now.
func (l Ledger) SetInBurst(in bool) error {
	if in {
		return l.lock(everyLock, unix.F_RDLCK)
	}
	return l.lock(everyLock, unix.F_UNLCK)
}

// EndBursts takes all of that back.
func (l Ledger) EndBursts() error {
	return errors.Join(l.lockRange(firstFunctionLock, 0, unix.F_UNLCK), l.lockRange(burstLock, 2, unix.F_UNLCK))
}

// OthersBurst reports whether any other holder counts in bursts.
func (l Ledger) OthersBurst() (bool, error) { return l.lockedByOthers(burstLock) }

// WantedByOthers reports which functions the others that count in bursts want on now.
func (l Ledger) WantedByOthers(functions int) ([]bool, error) {
	wanted := make([]bool, functions)
	every, err := l.lockedByOthers(everyLock)
	if err != nil {
		return nil, err
	}
	// The kernel tells of one lock at a time, and not of the lowest.
	for todo := [][2]int64{{0, int64(functions)}}; len(todo) > 0; {
		from, to := todo[0][0], todo[0][1]
		if todo = todo[1:]; from >= to {
			continue
		}
		first, end := from, to
		if !every {
			found, err := l.probe(firstFunctionLock+from, to-from)
			if err != nil {
				return nil, err
			}
			if found.Type == unix.F_UNLCK {
				continue
			}
			if first = max(from, found.Start-firstFunctionLock); found.Len > 0 {
				end = min(to, found.Start-firstFunctionLock+found.Len)
			}
		}
		for function := first; function < end; function++ {
			wanted[function] = true
		}
		todo = append(todo, [2]int64{from, first}, [2]int64{end, to})
	}
	return wanted, nil
}

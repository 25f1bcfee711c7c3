package perfdata

import (
	"cmp"
	"slices"
	"sort"
)

// maxQueued bounds the bytes of records that wait, for a recording with few rounds or none.
const maxQueued = 64 << 20

// A queue puts records in time order. perf drains each ring in turn, and marks the end of
// each such round. A record may be older than some of the round before, but all that is
// as old as that round's newest has been seen by the end of this one.
type queue struct {
	waiting []queued
	size    int
	// newest is the latest time so far, horizon what that was at the end of the last
	// round, and released the latest time that has left.
	newest, horizon, released uint64
	late                      uint64
}

type queued struct {
	time    uint64
	size    int
	deliver func()
}

// add delivers a record that has no time at once.
func (q *queue) add(time uint64, size int, deliver func()) {
	if time == 0 || time == ^uint64(0) {
		deliver()
		return
	}
	if time < q.released {
		q.late++
	}
	const overhead = 256 // of a record once it is decoded
	q.waiting = append(q.waiting, queued{time, size + overhead, deliver})
	q.size += size + overhead
	q.newest = max(q.newest, time)
	if q.size > maxQueued {
		q.sort()
		q.release(len(q.waiting) / 2)
	}
}

func (q *queue) endRound() {
	if q.horizon > q.released { // else nothing is due, and empty rounds would each cost a sort
		q.sort()
		q.release(sort.Search(len(q.waiting), func(i int) bool { return q.waiting[i].time > q.horizon }))
	}
	q.horizon = q.newest
}

func (q *queue) flush() {
	q.sort()
	q.release(len(q.waiting))
}

func (q *queue) sort() {
	slices.SortStableFunc(q.waiting, func(a, b queued) int { return cmp.Compare(a.time, b.time) })
}

func (q *queue) release(n int) {
	for _, r := range q.waiting[:n] {
		r.deliver()
		q.size -= r.size
		q.released = max(q.released, r.time)
	}
	q.waiting = slices.Delete(q.waiting, 0, n)
}

package jit

import (
	"slices"
	"sort"
	"time"

	"github.com/branchd/branchd/internal/process"
)

// A Time is CLOCK_MONOTONIC, in nanoseconds.
type Time uint64

// A Role is the part that a piece of code plays in a stack.
type Role uint8

const (
	// Function is compiled from the program's own text, or is its bytecode.
	Function Role = iota
	// Stub is the runtime's own, and often has no frame.
	Stub
	// Handler carries out one of V8's bytecodes, in the frame of the function that has it.
	Handler
	// Interpreter is what the frame of any interpreted function returns to.
	Interpreter
	// Trampoline stands for a Python function, and has a frame of one word with no frame pointer.
	Trampoline
)

// A Code is one piece of machine code or bytecode. It stays the same when it moves.
type Code struct {
	Role  Role
	size  uint32
	since Time
	// name is as the runtime wrote it. Functions in the addon's log have a record instead.
	name   string
	log    *v8Log
	record int64
	// function is the bytecode that it was compiled from, and inlined that of each inlining id.
	function *Code
	inlined  []*Code
}

// A Spot is a place in a piece of code. The zero Spot is in none.
type Spot struct {
	Code   *Code
	Offset int32
}

// An index finds code by address. Nothing reports that code has died, so it stays
// until other code covers it.
type index struct {
	pages   map[process.Address][]span // each sorted, and disjoint
	account *account
}

type span struct {
	start, limit process.Address
	code         *Code // nil where the code is not known
}

const (
	pageSize    = 4 << 10
	maxCodeSize = 64 << 20
	// What a Code and a span cost in memory, with their share of the maps.
	codeBytes, spanBytes = 128, 48
)

func after(spans []span, address process.Address) int {
	return sort.Search(len(spans), func(i int) bool { return spans[i].limit > address })
}

func (x *index) insert(start process.Address, size uint64, code *Code) {
	s := span{start, start + process.Address(size), code}
	if size > maxCodeSize || s.limit <= s.start {
		return
	}
	if x.pages == nil {
		x.pages = map[process.Address][]span{}
	}
	for page := s.start / pageSize; page <= (s.limit-1)/pageSize; page++ {
		spans := x.pages[page]
		first := after(spans, s.start)
		end := first
		for end < len(spans) && spans[end].start < s.limit {
			end++
		}
		x.pages[page] = slices.Replace(spans, first, end, s)
		x.account.charge(spanBytes * (1 - (end - first)))
	}
}

func (x *index) find(address process.Address) Spot {
	spans := x.pages[address/pageSize]
	if i := after(spans, address); i < len(spans) && spans[i].start <= address && spans[i].code != nil {
		return Spot{spans[i].code, int32(address - spans[i].start)}
	}
	return Spot{}
}

func (x *index) move(from, to process.Address, size uint64) {
	moved := x.find(from)
	if moved.Offset != 0 {
		moved.Code = nil
	}
	x.insert(to, size, moved.Code)
}

// A Quota bounds the memory and time that the names of all processes take together.
// The zero Quota is unused.
type Quota struct {
	bytes   int
	files   int
	elapsed time.Duration
}

const (
	maxBytes = 512 << 20
	maxFiles = 256
	maxTime  = time.Minute
)

// An account is one process's share of a Quota, which it gives back at its end.
type account struct {
	*Quota
	own     int
	started time.Time // of the work in hand
	spent   bool
}

func (a *account) charge(bytes int) {
	a.own += bytes
	a.bytes += bytes
}

// timed begins a piece of work, and returns the function that ends it.
func (a *account) timed() func() {
	a.started = time.Now()
	return func() { a.elapsed += time.Since(a.started) }
}

// left reports whether timed work may go on. Once it says no, it always does.
func (a *account) left() bool {
	a.spent = a.spent || a.bytes > maxBytes || a.elapsed+time.Since(a.started) > maxTime
	return !a.spent
}

// Renew starts the quota's time afresh, for the next window of a recording that has no end.
func (b *Quota) Renew() { b.elapsed = 0 }

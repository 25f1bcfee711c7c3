package jit

import (
	"bytes"
	"io"
	"math"

	"github.com/branchd/branchd/internal/process"
)

// The format is that of Linux's tools/perf/Documentation/jitdump-specification.txt.
// Its line tables are not read: Bun writes none, and Node's name the wrong files
// before version 26.
//
// The memfd in which the addon keeps Bun's dump (names_bun.c) has a head of its own:
// magic [8], the offset of the dump u64, and the time at which it filled up u64.
const (
	dumpMagic, keptMagic = 0x4a695444, "branchdD"
	dumpHeadSize         = 40
	keptHeadSize         = 24

	dumpLoad, dumpMove         = 0, 1
	dumpPrefixSize             = 16 // kind u32, size u32, time u64
	dumpLoadSize, dumpMoveSize = 56, 64
	dumpHasOwnClock            = 1
)

type jitDump struct {
	tailReader
	index
	next     int64 // 0 until the head is written
	kept     bool
	ownClock bool
	// stale is set if a sample came after it had filled up.
	stale bool
}

func newJITDump(file io.ReaderAt, a *account) *jitDump {
	return &jitDump{tailReader: tailReader{file: file}, index: index{account: a}}
}

func (d *jitDump) readHead() bool {
	var start int64
	if head := d.exactly(0, keptHeadSize, keptHeadSize); bytes.HasPrefix(head, []byte(keptMagic)) {
		d.kept, start = true, int64(order.Uint64(head[8:])&math.MaxInt32)
	}
	head := d.exactly(start, dumpHeadSize, math.MaxInt64)
	if head == nil || order.Uint32(head) != dumpMagic {
		return false
	}
	d.next = start + int64(max(order.Uint32(head[8:]), dumpHeadSize))
	d.ownClock = order.Uint64(head[32:])&dumpHasOwnClock != 0
	return true
}

func (d *jitDump) ended() Time {
	var word [8]byte
	if d.kept {
		_, _ = d.file.ReadAt(word[:], 16) // else it is taken to go on
	}
	return Time(order.Uint64(word[:]))
}

func (d *jitDump) advance(now Time) bool {
	if d.next == 0 && !d.readHead() {
		return true
	}
	if ended := d.ended(); ended != 0 && now > ended {
		d.stale = d.stale || now != endOfTime
		return false
	}
	for d.account.left() {
		prefix := d.exactly(d.next, dumpPrefixSize, math.MaxInt64)
		if prefix == nil {
			return true
		}
		kind, size, time := order.Uint32(prefix), int(order.Uint32(prefix[4:])), Time(order.Uint64(prefix[8:]))
		if d.ownClock {
			time = 0
		}
		data := d.exactly(d.next, min(size, dumpLoadSize+maxName), math.MaxInt64)
		if len(data) < dumpPrefixSize || time > now {
			return true
		}
		switch {
		case kind == dumpLoad && size > dumpLoadSize: // pid, tid, vma, address, size, index, name
			name, _, _ := bytes.Cut(data[dumpLoadSize:], []byte{0})
			if code := named(name, d.account); code != nil {
				code.since = time
				d.insert(process.Address(order.Uint64(data[32:])), order.Uint64(data[40:]), code)
			}
		case kind == dumpMove && size >= dumpMoveSize: // pid, tid, vma, from, to, size, index
			d.move(process.Address(order.Uint64(data[32:])), process.Address(order.Uint64(data[40:])), order.Uint64(data[48:]))
		}
		d.next += int64(size)
	}
	return false
}

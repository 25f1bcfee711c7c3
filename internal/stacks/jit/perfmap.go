package jit

import (
	"bytes"
	"io"
	"math"
	"strconv"

	"github.com/branchd/branchd/internal/process"
)

// maxHistory is how much of a perf map's end is read at first. What a long-lived
// process wrote before that is mostly dead.
const maxHistory = 128 << 20

// A perfMap has lines such as "7f00a0 1c4 name". It has no times, so the newest entry wins.
type perfMap struct {
	tailReader
	index
	next int64
	// midLine is set while next is not at the start of a line.
	midLine bool
	// last is the last line that was read, and lastAt its offset.
	last   []byte
	lastAt int64
}

// rewritten reports whether the file no longer holds what was read. A JVM writes all of it anew when asked.
func (m *perfMap) rewritten() bool {
	now := make([]byte, len(m.last))
	n, _ := m.file.ReadAt(now, m.lastAt) // a short read differs
	return !bytes.Equal(now[:n], m.last)
}

// rewind forgets all entries, and reads from the start again.
func (m *perfMap) rewind() {
	*m = *newPerfMap(m.file, 0, m.account)
}

func newPerfMap(file io.ReaderAt, size int64, a *account) *perfMap {
	return &perfMap{tailReader: tailReader{file: file}, index: index{account: a}, next: max(size-maxHistory, 0), midLine: size > maxHistory}
}

func (m *perfMap) advance(Time) bool {
	const maxLine = 16 << 10
	for checked := false; m.account.left(); {
		data := m.from(m.next, 1, math.MaxInt64)
		if bytes.IndexByte(data, '\n') < 0 {
			data = m.from(m.next, maxLine, math.MaxInt64)
		}
		line, _, whole := bytes.Cut(data, []byte("\n"))
		if !whole && len(line) < maxLine {
			return true // its end is yet to be written
		}
		if !checked {
			if checked = true; m.rewritten() {
				m.rewind()
				continue
			}
		}
		if whole && !m.midLine {
			m.add(line)
			m.last, m.lastAt = append(m.last[:0], line...), m.next
		}
		if m.next += int64(len(line)); whole {
			m.next++
		}
		m.midLine = !whole
	}
	return false
}

func (m *perfMap) add(line []byte) {
	var numbers [2]uint64
	for i := range numbers {
		var field []byte
		var err error
		field, line, _ = bytes.Cut(line, []byte(" "))
		if numbers[i], err = strconv.ParseUint(string(bytes.TrimPrefix(field, []byte("0x"))), 16, 64); err != nil {
			return
		}
	}
	if code := named(line, m.account); code != nil {
		if isTrampoline(code.name, numbers[1]) {
			code.Role, code.size = Trampoline, uint32(numbers[1])
		}
		m.insert(process.Address(numbers[0]), numbers[1], code)
	}
}

package jit

import (
	"io"

	"github.com/branchd/branchd/internal/process"
)

// The addon's log (names.c) is a head, and then records that are only ever appended.
//
//	head:   magic [8], version u32, V8's version u32, used u64, ended u64,
//	        an address in V8's own code u64, full u32, bytecode distance u32
//	record: kind u32, size u32, time u64, start u64, link u64, length u32,
//	        and the sizes of name, table and extra, u32 each; then extra, name, table
const (
	logMagic                    = "branchdN\x01\x00\x00\x00"
	logHeadSize, recordHeadSize = 48, 48
	maxLog, maxName, maxTable   = 128 << 20, 4 << 10, 1 << 20
	inliningSize                = 16 // the call's source position, and the callee's bytecode
)

// The kinds of record. Bytecode is known by the address of its first byte.
const (
	// link is the number of lines before the script's first, and table each line's end, as a u32.
	kindScript = iota + 1
	// link is the offset of the script's record, and table holds source positions.
	kindBytecode
	// link is the bytecode and extra its bytes; table holds the size of each one's machine code.
	kindBaseline
	// link is the bytecode, extra holds inlinings, and table source positions.
	kindOptimised
	kindOtherCode
	// link is the old address.
	kindCodeMoved
	kindBytecodeMoved
	// A thread could not list the code that it had when it switched on.
	kindUnlisted
)

type record struct {
	kind                           uint32
	size                           int64
	time                           Time
	start                          process.Address
	link                           uint64
	length                         uint32
	nameSize, tableSize, extraSize int
}

type v8Log struct {
	tailReader
	index
	bytecodes map[process.Address]*Code
	scripts   map[int64]*script // by the offset of the record
	next      int64

	used      int64
	ended     Time // 0 while it is kept
	full      bool
	v8Version uint32 // major<<8 | minor, or 0 if the addon could not read V8's objects
	v8Address process.Address
	// distance is from V8's pointer to a bytecode array to its first byte.
	distance process.Address
	// stale is set if a sample came after it had filled up.
	stale bool
	// unlisted is set if code from before the log began is missing.
	unlisted bool
}

func newV8Log(file io.ReaderAt, a *account) *v8Log {
	l := &v8Log{
		tailReader: tailReader{file: file}, index: index{account: a}, next: logHeadSize,
		bytecodes: map[process.Address]*Code{}, scripts: map[int64]*script{},
	}
	l.readHead()
	return l
}

func (l *v8Log) readHead() {
	var head [logHeadSize]byte
	if _, err := l.file.ReadAt(head[:], 0); err != nil || string(head[:len(logMagic)]) != logMagic {
		return
	}
	l.v8Version = order.Uint32(head[12:])
	l.used = max(l.used, int64(min(order.Uint64(head[16:]), maxLog)))
	l.ended = Time(order.Uint64(head[24:]))
	l.v8Address = process.Address(order.Uint64(head[32:]))
	l.full = order.Uint32(head[40:]) != 0
	l.distance = process.Address(order.Uint32(head[44:]))
}

func (l *v8Log) recordAt(offset int64) (r record, ok bool) {
	head := l.exactly(offset, recordHeadSize, l.used)
	if head == nil {
		return r, false
	}
	r = record{
		kind: order.Uint32(head), size: int64(order.Uint32(head[4:])), time: Time(order.Uint64(head[8:])),
		start: process.Address(order.Uint64(head[16:])), link: order.Uint64(head[24:]), length: order.Uint32(head[32:]),
		nameSize: int(order.Uint32(head[36:])), tableSize: int(order.Uint32(head[40:])), extraSize: int(order.Uint32(head[44:])),
	}
	return r, r.size >= int64(recordHeadSize+r.nameSize+r.tableSize+r.extraSize) && r.size <= l.used-offset &&
		r.nameSize <= maxName && r.extraSize <= maxTable && (r.tableSize <= maxTable || r.kind == kindScript)
}

// contentAt returns a record's parts, which are valid until the next read.
func (l *v8Log) contentAt(offset int64, r record) (extra, name, table []byte) {
	content := l.exactly(offset+recordHeadSize, r.extraSize+r.nameSize+r.tableSize, l.used)
	if content == nil {
		return nil, nil, nil
	}
	return content[:r.extraSize], content[r.extraSize:][:r.nameSize], content[r.extraSize+r.nameSize:]
}

func (l *v8Log) advance(now Time) bool {
	l.readHead()
	if l.ended != 0 && now > l.ended {
		l.stale = l.full
		return false
	}
	for l.account.left() {
		r, ok := l.recordAt(l.next)
		if !ok || r.time > now {
			return true
		}
		l.replay(r)
		l.next += r.size
	}
	return false
}

func (l *v8Log) replay(r record) {
	link := process.Address(r.link)
	switch r.kind {
	case kindBytecode:
		if known := l.bytecodes[r.start]; known != nil && known.record != 0 {
			delete(l.bytecodes, r.start)
		}
		code := l.bytecode(r.start)
		code.record, code.size = l.next, r.length
	case kindBytecodeMoved:
		moved := l.bytecodes[link]
		delete(l.bytecodes, link)
		delete(l.bytecodes, r.start)
		if moved != nil {
			l.bytecodes[r.start] = moved
		}
	case kindBaseline, kindOptimised:
		code := &Code{log: l, record: l.next, function: l.bytecode(link)}
		if r.kind == kindOptimised {
			for extra, _, _ := l.contentAt(l.next, r); len(extra) >= inliningSize; extra = extra[inliningSize:] {
				code.inlined = append(code.inlined, l.bytecode(process.Address(order.Uint64(extra[8:]))))
			}
		}
		l.account.charge(codeBytes + 8*len(code.inlined))
		l.insert(r.start, uint64(r.length), code)
	case kindOtherCode:
		_, name, _ := l.contentAt(l.next, r)
		if code := named(name, l.account); code != nil {
			if code.Role == Function && r.link != 0 {
				code.Role = Interpreter // a function's own copy, from --interpreted-frames-native-stack
			}
			l.insert(r.start, uint64(r.length), code)
		}
	case kindCodeMoved:
		l.move(link, r.start, uint64(r.length))
	case kindUnlisted:
		l.unlisted = true
	}
}

// bytecode returns a Code that may get its record later: V8 lists existing code in no order.
func (l *v8Log) bytecode(start process.Address) *Code {
	code := l.bytecodes[start]
	if code == nil {
		code = &Code{log: l}
		l.bytecodes[start] = code
		l.account.charge(codeBytes)
	}
	return code
}

// An InterpreterFrame is two words of a stack frame. If V8's interpreter made the
// frame, they say what it runs, and where it was at its last call.
type InterpreterFrame struct{ Bytecode, SavedOffset uint64 }

// interpreted believes liveOffset, the interpreter's register, over the saved one if it lies in the function.
func (l *v8Log) interpreted(frame InterpreterFrame, liveOffset uint64) Spot {
	code := l.bytecodes[process.Address(frame.Bytecode)+l.distance]
	// A small integer has its value in the upper half. Offsets count from V8's pointer, and -1 is the entry.
	saved := int64(frame.SavedOffset>>32) - int64(l.distance)
	if code == nil || uint32(frame.SavedOffset) != 0 || saved < -1 || saved >= int64(code.size) {
		return Spot{}
	}
	if live := liveOffset - uint64(l.distance); live < uint64(code.size) {
		return Spot{code, int32(live)}
	}
	return Spot{code, int32(saved)}
}

package jit

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/branchd/branchd/branch"
	"github.com/branchd/branchd/internal/process"
)

// A folder is a Host whose process is gone, and whose root is that folder.
type folder string

func (folder) WithProcess(use func(*process.Process)) { use(nil) }
func (f folder) Open(path string) (*os.File, error)   { return os.Open(filepath.Join(string(f), path)) }
func (folder) BytecodeSizes() []byte                  { return bytes.Repeat([]byte{1}, 3*8) }
func (folder) TakeLog(process.FileID) *os.File        { return nil }

func (f folder) write(t *testing.T, name, text string) string {
	t.Helper()
	path := filepath.Join(string(f), name)
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func pack(data []byte, values ...any) []byte {
	for _, value := range values {
		data, _ = binary.Append(data, order, value)
	}
	return data
}

// A logBuilder writes what the addon does.
type logBuilder struct{ records []byte }

func (b *logBuilder) add(r record, name string, table, extra []byte) (offset uint64) {
	offset = uint64(logHeadSize + len(b.records))
	b.records = pack(b.records, r.kind, uint32(recordHeadSize+len(name)+len(table)+len(extra)), r.time, r.start, r.link, r.length,
		uint32(len(name)), uint32(len(table)), uint32(len(extra)), extra, []byte(name), table)
	return offset
}

func (b *logBuilder) bytes(ended Time, full uint32) []byte {
	return pack([]byte(logMagic), uint32(14<<8|6), uint64(logHeadSize+len(b.records)), ended, uint64(0), full, uint32(63), b.records)
}

func at(offset, inlining int) position { return position((offset+1)<<1 | (inlining+1)<<31) }

// positions makes a table in which entry i begins at code offset 10*i.
func positions(entries ...position) (table []byte) {
	step, last := uint64(1), position(0)
	for _, p := range entries {
		table = binary.AppendVarint(binary.AppendUvarint(table, step<<2), int64(p-last))
		step, last = 10, p
	}
	return table
}

// exampleLog has f, with g of another file inlined, at 0x1000. That moves to 0x2000 at time 20, and h takes its place at 30.
func exampleLog() *logBuilder {
	b := &logBuilder{}
	script := b.add(record{kind: kindScript}, "", pack(nil, []uint32{9, 19, 29, 39}), nil)
	b.add(record{kind: kindOptimised, time: 10, start: 0x1000, length: 40, link: 0x100}, "JS:*f /a.js:1:5",
		positions(at(12, -1), at(35, 0), at(35, 7)), pack(nil, at(22, -1), uint64(0x200)))
	b.add(record{kind: kindBytecode, time: 10, start: 0x100, length: 20, link: script}, "JS:~f /a.js:1:5", positions(at(12, -1), at(22, -1)), nil)
	b.add(record{kind: kindBytecode, time: 10, start: 0x200, length: 2, link: script}, "JS:~g /b.js:3:5", nil, nil)
	b.add(record{kind: kindCodeMoved, time: 20, start: 0x2000, length: 40, link: 0x1000}, "", nil, nil)
	b.add(record{kind: kindBytecodeMoved, time: 20, start: 0x300, link: 0x100}, "", nil, nil)
	b.add(record{kind: kindBytecode, time: 30, start: 0x100, length: 2, link: script}, "JS:~h /a.js:4:5", positions(at(31, -1)), nil)
	b.add(record{kind: kindBaseline, time: 30, start: 0x1000, length: 12, link: 0x100}, "JS:^h /a.js:4:5", []byte{4, 4, 4}, []byte{5, 5})
	return b
}

func withLog(root folder, data []byte) *Process {
	p := New(root, &Quota{})
	p.log = newV8Log(bytes.NewReader(data), p.account)
	return p
}

func show(frames []branch.Frame) string {
	var parts []string
	for _, f := range frames {
		parts = append(parts, fmt.Sprintf("%s %s:%d", f.Function, f.File, f.Line))
	}
	return strings.Join(parts, " < ")
}

func TestLogIsReplayedInTime(t *testing.T) {
	p := withLog(folder(t.TempDir()), exampleLog().bytes(40, 1))
	for _, c := range []struct {
		time    Time
		address process.Address
		want    string
	}{
		{5, 0x1005, ""},
		{15, 0x1005, "f /a.js:2"},
		{15, 0x100f, "g /b.js:4 < f /a.js:3"},
		{15, 0x1019, "f /a.js:0"}, // inlined from who knows where
		{15, 0x2005, ""},
		{25, 0x2005, "f /a.js:2"},
		{35, 0x1005, "h /a.js:4"},
		{35, 0x100f, ""},
		{45, 0x1005, ""}, // the log is full
	} {
		p.Advance(c.time)
		if got := show(p.Frames(p.Find(c.address))); got != c.want {
			t.Errorf("%#x at %d is %q, want %q", c.address, c.time, got, c.want)
		}
	}
	if notes := p.Notes(); len(notes) != 1 || !strings.Contains(notes[0].String(), "128 MiB") {
		t.Errorf("the notes are %q", notes)
	}
}

func TestInterpretedFrames(t *testing.T) {
	p := withLog(folder(t.TempDir()), exampleLog().bytes(0, 0))
	p.Advance(25)
	for _, c := range []struct {
		frame InterpreterFrame
		live  uint64
		want  string
	}{
		{InterpreterFrame{0x300 - 63, (63 + 5) << 32}, 0, "f /a.js:2"},
		{InterpreterFrame{0x300 - 63, (63 + 5) << 32}, 63 + 15, "f /a.js:3"},
		{InterpreterFrame{0x300 - 63, (63 + 20) << 32}, 0, ""},
		{InterpreterFrame{0x300 - 63, (63+5)<<32 | 1}, 0, ""},
		{InterpreterFrame{0x100 - 63, (63 + 5) << 32}, 0, ""},
	} {
		if got := show(p.Frames(p.Interpreted(c.frame, c.live))); got != c.want {
			t.Errorf("%x with %d is %q, want %q", c.frame, c.live, got, c.want)
		}
	}
}

func TestNames(t *testing.T) {
	for text, want := range map[string]string{
		"JS:*'get size /my app/a.js:3:14":              "get size|/my app/a.js|3",
		"JS:o+GET /users file:///a%20b.mjs?x:2:1":      "(anonymous a b.mjs:2)|/a b.mjs|2",
		"JS:~f data:text/javascript,let a = 'b c':2:1": "f|data:|2",
		"JSC-FTL: GET /users#C8JHIC":                   "(anonymous #C8JHIC)||0",
		"LazyCompile:~open node:fs:10:2":               "open|node:fs|10",
		"JS:other /a.js:7:9":                           "other|/a.js|7",
		"JS:^ /a.js:7:9":                               "(anonymous a.js:7)|/a.js|7",
		"JS:~ /a.js:1:1":                               "(top level a.js)|/a.js|1",
		"Script:~ /a.js":                               "(top level a.js)|/a.js|1",
		"JS:~ :1:10":                                   "(eval)||1",
		"JSC-FTL: hot#C8JHIC":                          "hot||0",
		"JSC-DFG: #C8JHIC":                             "(anonymous #C8JHIC)||0",
		"RegExp.< src: 'a:b' flags: ''":                "[regexp]||0",
		"Builtin:ArrayPrototypeSort":                   "Builtins_ArrayPrototypeSort||0",
		"Builtin:InterpreterEntryTrampoline":           "[interpreted]||0",
		"Builtin:KeyedLoadIC_Megamorphic":              "||0",
		"Builtin:JSEntry":                              "||0",
		"BytecodeHandler:Add.Wide":                     "||0",
		"JSC-InlineCache: GetById Load handler":        "||0",
		"void a.B::c(int)":                             "void a.B::c(int)||0",
	} {
		n := parseName(text)
		if got := fmt.Sprint(Shown(n.Function), "|", n.File, "|", n.StartLine); got != want {
			t.Errorf("%q is %q, want %q", text, got, want)
		}
	}
}

func TestOnlyAdditionsWithinLinesKeepLines(t *testing.T) {
	const file = "\ufeffone\r\n\r\n'𝄞'\u2028four four\nfive\n"
	for compiled, want := range map[string]bool{
		file: true,
		"(function(){one\r\n\r\nc++,'𝄞'\u2028four four\nfive\n\n})": true,
		"strict\n" + file:                   false,
		"one\r\n'𝄞'\u2028four four\nfive\n": false,
		"one\r\n\r\n'𝄞'\u2028four\nfive\n":  false,
		file + strings.Repeat("more\n", 10): false,
	} {
		var s script
		for text, end := []byte(compiled), -1; len(text) > 0; {
			line, units := firstLine(text)
			text, end = text[len(line):], end+1+units
			s.ends = append(s.ends, uint32(end))
		}
		if s.keepsLinesOf([]byte(file)) != want {
			t.Errorf("%q: want %v", compiled, want)
		}
	}
}

func TestPerfMap(t *testing.T) {
	root := folder(t.TempDir())
	text := "1000 20 old\nnonsense\n" + strings.Repeat("x", 100_000) + "\n0x1000 0x10 new\n2000 10 unfini"
	path := root.write(t, "tmp/perf-7.map", text)
	own := identity{ownPID: 7, uid: os.Getuid(), started: time.Now()}
	name := func(p *Process, address process.Address) string {
		p.Advance(1)
		return show(p.Frames(p.Find(address)))
	}
	open := func(id identity) *Process {
		p := New(root, &Quota{})
		p.identity = id
		t.Cleanup(func() { p.Close() })
		return p
	}

	p := open(own)
	got := []string{name(p, 0x1001), name(p, 0x1011), name(p, 0x2001)}
	root.write(t, "tmp/perf-7.map", text+"shed\n")
	if got, want := append(got, name(p, 0x2001)), []string{"new :0", "", "", "unfinished :0"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
	if got := name(open(identity{7, own.uid + 1, own.started}), 0x1001); got != "" {
		t.Errorf("another user's map gave %q", got)
	}
	if err := os.Chtimes(path, time.Time{}, own.started.Add(-time.Hour)); err != nil {
		t.Fatal(err)
	}
	if got := name(open(own), 0x1001); got != "" {
		t.Errorf("an earlier process's map gave %q", got)
	}
}

func FuzzSources(f *testing.F) {
	f.Add(exampleLog().bytes(0, 0))
	f.Add([]byte("1000 20 JS:*f /a.js:1:1\nffffffffffffffff 20 g\n"))
	f.Add(pack(nil, uint32(dumpMagic), uint32(1), uint32(dumpHeadSize), [28]byte{},
		uint32(dumpLoad), uint32(dumpLoadSize+2), [3]uint64{}, uint64(0x1000), uint64(0x20), uint64(0), []byte("f\x00")))
	root := folder(f.TempDir())
	f.Fuzz(func(t *testing.T, data []byte) {
		p := withLog(root, data)
		quota := p.account.Quota
		p.dump = newJITDump(bytes.NewReader(data), p.account)
		p.perfMap = newPerfMap(bytes.NewReader(data), 0, p.account)
		for _, advance := range []func(){func() { p.Advance(15) }, func() { p.Advance(35) }, p.CatchUp} {
			advance()
			for _, address := range []process.Address{0x1005, 0x100f, 0x2019} {
				if frames := p.Frames(p.Find(address)); len(frames) > maxInlining+1 {
					t.Errorf("%d frames", len(frames))
				}
			}
			p.Frames(p.Interpreted(InterpreterFrame{0x100 - 63, 63 << 32}, 0))
		}
		if p.Close(); quota.bytes != 0 {
			t.Errorf("%d bytes were not given back", quota.bytes)
		}
	})
}

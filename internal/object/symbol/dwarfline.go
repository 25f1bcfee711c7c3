package symbol

import (
	"path"

	"github.com/branchd/branchd/internal/object"
)

// maxFiles bounds the files of one line table, and its folders.
const maxFiles = 1 << 16

type lineRow struct {
	file         uint64
	line, column int
}

// A fileTable holds where the names are; only those that are wanted get read.
type fileTable struct {
	unit           *unit
	folders, files []fileEntry
	paths          map[uint64]string
}

type fileEntry struct {
	name   value
	folder uint64
}

func (t fileTable) path(index uint64) string {
	name, known := t.paths[index]
	if !known && index < uint64(len(t.files)) {
		name = t.join(t.files[index])
		t.paths[index] = name
	}
	return name
}

func (t fileTable) join(file fileEntry) string {
	u := t.unit
	name := u.textIn(u.line, file.name)
	if name == "" {
		return ""
	}
	if !path.IsAbs(name) && file.folder < uint64(len(t.folders)) {
		name = path.Join(u.textIn(u.line, t.folders[file.folder].name), name)
	}
	// From DWARF 5 on, folder 0 is the unit's own.
	if !path.IsAbs(name) && (file.folder != 0 || u.version < 5) {
		name = path.Join(u.text(u.root.folder), name)
	}
	return u.limit.Intern([]byte(name))
}

// A lineProgram is the header of a line table (section 6.2.4 of DWARF 5).
type lineProgram struct {
	quantum, lineRange uint64
	lineBase           int8
	opcodeBase         uint8
	operands           []byte // how many each standard opcode has
}

// findLines gives the position of each address that the unit has one for, by its index.
func (u *unit) findLines(addresses []object.Address) (fileTable, map[int]lineRow) {
	table := fileTable{unit: u, paths: map[uint64]string{}}
	if u.root.lines.form == 0 {
		return table, nil
	}
	c := u.line.At(u.root.lines.n)
	length, offsetSize := initialLength(c)
	c = u.line.Slice(0, c.Offset()+length).At(c.Offset())
	enc := encoding{version: c.U16(), offsetSize: offsetSize}
	if enc.version >= 5 {
		c.Skip(2) // sizes of an address and of a segment selector
	}
	headerLength := c.Uint(offsetSize)
	code := c.Fork(headerLength)
	p := lineProgram{quantum: uint64(c.U8())}
	if enc.version >= 4 {
		c.Skip(1) // operations in an instruction
	}
	c.Skip(1) // default_is_stmt
	p.lineBase, p.lineRange, p.opcodeBase = int8(c.U8()), uint64(c.U8()), c.U8()
	if p.lineRange == 0 || p.opcodeBase == 0 {
		return table, nil
	}
	p.operands = c.Bytes(uint64(p.opcodeBase - 1))
	if enc.version >= 5 {
		table.folders, table.files = readFileEntries(c, enc), readFileEntries(c, enc)
	} else {
		table.folders, table.files = readOldFileEntries(c, false), readOldFileEntries(c, true)
	}
	return table, p.run(code, addresses, u.limit)
}

func readFileEntries(c *object.Cursor, enc encoding) []fileEntry {
	const contentPath, contentFolder = 1, 2
	layout := make([]struct{ content, form uint64 }, c.U8())
	for i := range layout {
		layout[i].content, layout[i].form = c.ULEB(), c.ULEB()
	}
	var entries []fileEntry
	for count := min(c.ULEB(), maxFiles); count > 0 && !c.Failed(); count-- {
		var e fileEntry
		for _, f := range layout {
			switch v := enc.readValue(c, value{form: f.form}); f.content {
			case contentPath:
				e.name = v
			case contentFolder:
				e.folder = v.n
			}
		}
		entries = append(entries, e)
	}
	return entries
}

func readOldFileEntries(c *object.Cursor, files bool) []fileEntry {
	entries := []fileEntry{{}} // they count from 1
	for len(entries) < maxFiles {
		e := fileEntry{name: value{formString, c.Offset()}}
		if len(c.ScanString(1)) == 0 {
			break
		}
		if files {
			e.folder, _, _ = c.ULEB(), c.ULEB(), c.ULEB()
		}
		entries = append(entries, e)
	}
	return entries
}

func (p lineProgram) run(c *object.Cursor, addresses []object.Address, limit *object.WorkLimit) map[int]lineRow {
	const (
		opExtended, opCopy, opAdvancePC, opAdvanceLine, opSetFile, opConstAddPC, opFixedAdvancePC = 0, 1, 2, 3, 4, 8, 9
		opSetColumn                                                                               = 5
		opEndSequence, opSetAddress                                                               = 1, 2
	)
	type registers struct{ address, file, line, column uint64 }
	initial := registers{file: 1, line: 1}
	rows := map[int]lineRow{}
	now, previous, dropped := initial, registers{}, false
	// A row holds until the next one's address.
	emit := func() {
		first, end := within(addresses, previous.address, now.address)
		for i := first; i < end && !dropped && limit.Left(); i++ {
			rows[i] = lineRow{previous.file, asLine(previous.line), asLine(previous.column)}
		}
		previous = now
	}
	for op := c.U8(); !c.Failed(); op = c.U8() {
		if op >= p.opcodeBase {
			step := uint64(op - p.opcodeBase)
			now.address += step / p.lineRange * p.quantum
			now.line += uint64(p.lineBase) + step%p.lineRange
			emit()
			continue
		}
		switch op {
		case opExtended:
			length := c.ULEB()
			end := c.Offset() + length
			switch c.U8() {
			case opEndSequence:
				emit()
				now, previous = initial, registers{}
			case opSetAddress:
				now.address = c.U64()
				dropped = now.address == 0 || now.address >= 1<<64-2 // by the linker
			}
			c.Skip(end - c.Offset())
		case opCopy:
			emit()
		case opAdvancePC:
			now.address += c.ULEB() * p.quantum
		case opAdvanceLine:
			now.line += uint64(c.SLEB())
		case opSetFile:
			now.file = c.ULEB()
		case opSetColumn:
			now.column = c.ULEB()
		case opConstAddPC:
			now.address += uint64(255-p.opcodeBase) / p.lineRange * p.quantum
		case opFixedAdvancePC:
			now.address += c.U16()
		default:
			for range p.operands[op-1] {
				c.ULEB()
			}
		}
	}
	return rows
}

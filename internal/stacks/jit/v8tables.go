package jit

import "encoding/binary"

// A position mirrors v8::internal::SourcePosition. Its fields hold one more than their value.
type position uint64

// offset counts UTF-16 units from the start of the script, and is -1 if unknown.
func (p position) offset() int { return int(p>>1&(1<<30-1)) - 1 }

// inlining is -1 outside inlined code.
func (p position) inlining() int { return int(p>>31&(1<<16-1)) - 1 }

// external marks a position in V8's own source.
func (p position) external() bool { return p&1 != 0 }

// positionAt searches a source position table: pairs of varints, which are the steps
// in code offset and in position. It reports false before the first entry.
func positionAt(table []byte, offset int32, v8Version uint32) (found position, ok bool) {
	at, current := int64(-1), position(0)
	for {
		step, n := binary.Uvarint(table)
		if n <= 0 {
			return found, ok
		}
		change, m := binary.Varint(table[n:])
		if m <= 0 {
			return found, ok
		}
		table = table[n+m:]
		// The low bits are flags, such as whether a statement begins.
		if v8Version >= 14<<8 {
			at += int64(step >> 2)
		} else {
			at += int64(step >> 1)
		}
		if at > int64(offset) {
			return found, ok
		}
		if current += position(change); !current.external() {
			found, ok = current, true
		}
	}
}

// BytecodeSizesSymbol names V8's table of each bytecode's size, at each of three operand widths.
const BytecodeSizesSymbol = "_ZN2v88internal11interpreter9Bytecodes14kBytecodeSizesE"

// bytecodeOffset turns an offset in baseline code into one in its bytecode. The table
// has a varint for the size of the prologue, and then one for each bytecode.
func bytecodeOffset(table, bytecode, sizes []byte, offset int32) (found int32, ok bool) {
	const wide, extraWide = 0, 1 // prefixes, which are also one less than their row of sizes
	kinds := len(sizes) / 3
	var end uint64
	for at, next := -1, 0; ; {
		size, n := binary.Uvarint(table)
		if n <= 0 {
			return 0, false
		}
		table = table[n:]
		if end += size; !ok && uint64(offset) < end {
			found, ok = int32(at), true
		}
		if next >= len(bytecode) {
			// That both run out together shows that the sizes are this V8's.
			return found, ok && next == len(bytecode) && len(table) == 0
		}
		at = next
		row := 0
		if prefix := bytecode[next]; (prefix == wide || prefix == extraWide) && next+1 < len(bytecode) {
			row = int(prefix) + 1
			next++
		}
		if int(bytecode[next]) >= kinds {
			return 0, false
		}
		next += int(sizes[row*kinds+int(bytecode[next])])
	}
}

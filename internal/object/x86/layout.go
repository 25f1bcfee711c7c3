package x86

// An instruction is laid out as
//
//	prefixes, REX, escape (VEX, EVEX or 0F), opcode, ModRM, SIB, displacement, immediate

const maxLength = 15

// A prefixSet has what stands before an opcode, as far as it matters here.
type prefixSet uint16

const (
	operandSize prefixSet = 1 << iota
	addressSize
	lock
	repeat
	repeatNot
	segmentGS
	segmentOther
	rex
	rexW
	vector // VEX or EVEX
)

var legacyPrefixes = [256]prefixSet{
	0x26: segmentOther, 0x2e: segmentOther, 0x36: segmentOther, 0x3e: segmentOther, 0x64: segmentOther, 0x65: segmentGS,
	0x66: operandSize, 0x67: addressSize, 0xf0: lock, 0xf2: repeatNot, 0xf3: repeat,
}

// A layout is what decoding found of an instruction's parts.
type layout struct {
	prefixes  prefixSet
	opcodeMap uint8
	opcode    byte
	modRMAt   uint8 // 0 if there is none
	modRM     byte
}

// has reports whether there is any of these prefixes.
func (l *layout) has(prefixes prefixSet) bool { return l.prefixes&prefixes != 0 }

// extension is the part of the opcode that some instructions keep in ModRM.
func (l *layout) extension() byte { return l.modRM >> 3 & 7 }

// code is an opcode of the first two maps as the manual writes it, such as 0xe8 or 0x0f05.
// It matches none of those for any other instruction.
func (l *layout) code() uint16 {
	if l.opcodeMap > map0F || l.has(vector) {
		return 0xffff
	}
	return uint16(l.opcodeMap)*0x0f00 | uint16(l.opcode)
}

// isNarrow reports operands of 16 bits.
func (l *layout) isNarrow() bool { return l.prefixes&(operandSize|rexW) == operandSize }

// A padded holds an instruction and room to read on, which spares a check at each step.
type padded [32]byte

// read gives the instruction's length, which is over maxLength if it is not valid.
func (l *layout) read(b *padded) (length int) {
	const invalid = maxLength + 1
	at, ok := l.readOpcode(b)
	if !ok {
		return invalid
	}
	form := l.form()
	if 'A' <= form && form <= 'Z' {
		l.modRMAt, l.modRM = uint8(at), b[at]
		if at += modRMLength(b[at], b[at+1]); form == formGroup {
			form = l.group()
		}
	}
	if form == formRefused || form == formMemory && l.modRM >= 0xc0 || l.has(lock) && !l.canLock() {
		return invalid
	}
	return at + l.immediateLength(form)
}

// readOpcode reads up to the opcode, and gives the index after it.
func (l *layout) readOpcode(b *padded) (at int, ok bool) {
	for ; at < maxLength && legacyPrefixes[b[at]] != 0; at++ {
		l.prefixes |= legacyPrefixes[b[at]]
	}
	// A REX before another prefix is ignored by processors and written by no compiler. The tables refuse it.
	if b[at]&0xf0 == 0x40 {
		if l.prefixes |= rex; b[at]&8 != 0 {
			l.prefixes |= rexW
		}
		at++
	}
	ok = true
	switch next := b[at+1]; b[at] {
	case 0x0f:
		switch next {
		case 0x38:
			l.opcodeMap, at = map0F38, at+2
		case 0x3a:
			l.opcodeMap, at = map0F3A, at+2
		default:
			l.opcodeMap, at = map0F, at+1
		}
	case 0xc5: // two-byte VEX
		l.opcodeMap, l.prefixes, at = map0F, l.prefixes|vector, at+2
	case 0xc4: // three-byte VEX
		ok = next&0x1f <= map0F3A
		l.opcodeMap, l.prefixes, at = next&0x1f, l.prefixes|vector, at+3
	case 0x62: // EVEX, without the registers of APX
		ok = next&8 == 0 && b[at+2]&4 != 0
		l.opcodeMap, l.prefixes, at = next&7, l.prefixes|vector, at+4
	}
	l.opcode = b[at]
	return at + 1, ok && (!l.has(vector) || !l.has(operandSize|lock|repeat|repeatNot|rex))
}

// modRMLength counts a ModRM byte, and the SIB byte and displacement that it calls for.
func modRMLength(modRM, sib byte) int {
	mode, base, length := modRM>>6, modRM&7, 1
	if mode == 3 {
		return length
	}
	if base == 4 {
		base, length = sib&7, 2
	}
	switch {
	case mode == 1:
		return length + 1
	case mode == 2, base == 5:
		return length + 4
	}
	return length
}

var usualImmediates = [256]uint8{
	formByte: 1, formShort: 1, formModRMByte: 1, formWord: 2, formEnter: 3,
	formSized: 4, formWide: 4, formNear: 4, formModRMSize: 4, formAddress: 8,
}

func (l *layout) immediateLength(form byte) int {
	switch {
	case l.isNarrow() && (form == formSized || form == formWide || form == formModRMSize):
		return 2
	case form == formWide && l.has(rexW):
		return 8
	case form == formAddress && l.has(addressSize):
		return 4
	}
	return int(usualImmediates[form])
}

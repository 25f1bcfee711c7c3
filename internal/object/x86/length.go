package x86

import "bytes"

// x86asm lacks most of what came after SSE4, and takes some of it for other
// instructions of another length. None of it passes control, and its encodings are
// regular, so its lengths are worked out here from the layout alone:
//
//	prefixes, escape (VEX, EVEX or 0F), opcode, ModRM, SIB, displacement, immediate

const (
	maxLength = 15
	rexW      = 8
)

// Opcode maps, as VEX and EVEX number them.
const (
	map0F = 1 + iota
	map0F38
	map0F3A
	_
	mapHalf5 // AVX512-FP16
	mapHalf6
)

// skipPrefixes gives the index of the opcode or its escape, and the REX prefix or 0.
func skipPrefixes(code []byte) (opcode int, rex byte) {
	for i, b := range code {
		switch b {
		case 0x26, 0x2e, 0x36, 0x3e, 0x64, 0x65, 0x66, 0x67, 0xf0, 0xf2, 0xf3:
			rex = 0 // it counts only just before the opcode
		default:
			if b&0xf0 != 0x40 {
				return i, rex
			}
			rex = b
		}
	}
	return len(code), rex
}

func hasOperandSize(prefixes []byte) bool { return bytes.IndexByte(prefixes, 0x66) >= 0 }

// measure reports whether the instruction at the start of code is one that x86asm
// is not trusted with, and gives its length then: 0 if it is unknown or cut short.
func measure(code []byte) (length int, measured bool) {
	at, _ := skipPrefixes(code)
	// Zeros past the end spare a check at each step.
	var padded [2 * maxLength]byte
	copy(padded[:maxLength], code)
	b := padded[min(at, maxLength):]

	var opcodeMap, escape int
	switch {
	case b[0] == 0xc5: // two-byte VEX
		opcodeMap, escape = map0F, 2
	case b[0] == 0xc4: // three-byte VEX
		if opcodeMap, escape = int(b[1]&0x1f), 3; opcodeMap > map0F3A {
			return 0, true
		}
	case b[0] == 0x62: // EVEX
		opcodeMap, escape = int(b[1]&7), 4
	case b[0] == 0x8f && b[1]&0x38 != 0: // AMD's XOP, which no current processor has
		return 0, true
	case b[0] != 0x0f:
		return 0, false
	case b[1] == 0x38:
		opcodeMap, escape = map0F38, 2
	case b[1] == 0x3a:
		opcodeMap, escape = map0F3A, 2
	case b[1] == 0x01, b[1] == 0x0d, b[1] >= 0x18 && b[1] <= 0x1e, b[1] == 0xae, b[1] == 0xc7:
		// Groups that keep gaining members: rdpkru, prefetches, endbr64, xsavec, rdseed.
		opcodeMap, escape = map0F, 1
	default:
		return 0, false
	}

	opcode, operands := b[escape], modRMLength(b[escape+1], b[escape+2])
	switch opcodeMap {
	case map0F:
		switch opcode {
		case 0x77: // vzeroupper, vzeroall
			operands = 0
		case 0x70, 0x71, 0x72, 0x73, 0xc2, 0xc4, 0xc5, 0xc6: // shuffles, shifts, compare, insert, extract
			operands++
		}
	case map0F3A:
		operands++
	case map0F38, mapHalf5, mapHalf6:
	default:
		return 0, true
	}
	if length = at + escape + 1 + operands; length > min(len(code), maxLength) {
		return 0, true
	}
	return length, true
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

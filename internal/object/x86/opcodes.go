package x86

// The opcode maps of the Intel manual (volume 2, appendix A) in 64-bit mode, reduced to what
// follows each opcode. A row is the opcode's high four bits, and a column its low four.

// Opcode maps, as VEX and EVEX number them.
const (
	mapPlain = iota // opcodes of one byte
	map0F
	map0F38
	map0F3A
	_
	mapHalf5 // AVX512-FP16
	mapHalf6
)

// What follows an opcode. Capitals start with a ModRM byte.
const (
	formRefused   = '-' // invalid, a prefix or an escape, for the kernel alone, or of a length that vendors differ on
	formBare      = '.'
	formByte      = 'b'
	formWord      = 'w'
	formEnter     = 'e' // a word and a byte
	formSized     = 'z' // 2 or 4 bytes, by the operand size
	formWide      = 'v' // 2, 4 or 8 bytes, by the operand size
	formAddress   = 'a' // 4 or 8 bytes, by the address size
	formShort     = 's' // a distance of 1 byte
	formNear      = 'n' // a distance of 4 bytes
	formModRM     = 'M'
	formMemory    = 'P' // ModRM may not name a register
	formModRMByte = 'B'
	formModRMSize = 'Z'
	formGroup     = 'G' // ModRM or a prefix chooses one of the above: see group
)

var legacyForms = [...]string{
	mapPlain: "" +
		"MMMMbz--MMMMbz--" + // 0 add, or
		"MMMMbz--MMMMbz--" + // 1 adc, sbb
		"MMMMbz--MMMMbz--" + // 2 and, sub
		"MMMMbz--MMMMbz--" + // 3 xor, cmp
		"----------------" + // 4 REX
		"................" + // 5 push, pop
		"---M----zZbB...." + // 6 movsxd, push, imul, ins, outs
		"ssssssssssssssss" + // 7 jcc
		"BZ-BMMMMMMMMGPGG" + // 8 arithmetic, test, xchg, mov, lea, pop
		"..........-....." + // 9 xchg, cbw, cwd, fwait, pushf, popf, sahf, lahf
		"aaaa....bz......" + // a mov, strings, test
		"bbbbbbbbvvvvvvvv" + // b mov
		"BBw.--GGe.w..b-." + // c shifts, ret, mov, enter, leave, int, iret
		"MMMM---.MMMMMMMM" + // d shifts, xlat, x87
		"ssssbbbbnn-s...." + // e loop, jrcxz, in, out, call, jmp
		"-.--..GG......GG", //  f int1, hlt, cmc, unary, flags, inc, dec, call, jmp, push
	map0F: "" +
		"MGMM-.-----.-P.-" + // 0 system, syscall, ud2, prefetch, femms
		"MMMPMMMPMMMMMMMM" + // 1 moves, hints, endbr64, nop
		"--------MMMPMMMM" + // 2 moves, conversions, comis
		"-.-..-----------" + // 3 rdtsc, rdpmc, sysenter
		"MMMMMMMMMMMMMMMM" + // 4 cmovcc
		"MMMMMMMMMMMMMMMM" + // 5 SSE
		"MMMMMMMMMMMMMMMM" + // 6 SSE
		"BBBBMMM.----MMMM" + // 7 shuffles, shifts, emms
		"nnnnnnnnnnnnnnnn" + // 8 jcc
		"MMMMMMMMMMMMMMMM" + // 9 setcc
		"...MBM--..-MBMMM" + // a fs, cpuid, bt, shld, gs, bts, shrd, fences, imul
		"MMPMPPMMGMGMMMMM" + // b cmpxchg, movzx, popcnt, ud1, bt, bsf, bsr, movsx
		"MMBPBBBM........" + // c xadd, cmpps, pinsrw, pextrw, shufps, cmpxchg16b, rdrand, bswap
		"MMMMMMMMMMMMMMMM" + // d SSE
		"MMMMMMMPMMMMMMMM" + // e SSE
		"PMMMMMMMMMMMMMM-", //  f SSE
	map0F38: "" +
		"MMMMMMMMMMMM----" + // 0 SSSE3
		"M---MM-M----MMM-" + // 1 blends, ptest, pabs
		"MMMMMM--MMPM----" + // 2 SSE4
		"MMMMMM-MMMMMMMMM" + // 3 SSE4
		"MM--------------" + // 4 pmulld, phminposuw
		"----------------" +
		"----------------" +
		"----------------" +
		"----------------" +
		"----------------" +
		"----------------" +
		"----------------" +
		"--------MMMMMM-M" + // c SHA, GFNI
		"--------P--MMMMM" + // d AES
		"----------------" +
		"MM---PM-MPMMP---", //  f movbe, crc32, adcx, adox, movdir
	map0F3A: "" +
		"--------BBBBBBBB" + // 0 rounding, blends, palignr
		"----BBBB--------" + // 1 extraction
		"BBB-------------" + // 2 insertion
		"----------------" +
		"BBB-B-----------" + // 4 dot products, pclmulqdq
		"----------------" +
		"BBBB------------" + // 6 strings
		"----------------" +
		"----------------" +
		"----------------" +
		"----------------" +
		"----------------" +
		"------------B-BB" + // c SHA, GFNI
		"---------------B" + // d aeskeygenassist
		"----------------" +
		"----------------",
}

// vector0F is map 0F under VEX and EVEX.
const vector0F = "" +
	"----------------" +
	"MMMPMMMP--------" + // 1 moves
	"--------MMMPMMMM" + // 2 moves, conversions, comis
	"----------------" +
	"-MM-MMMM--MM----" + // 4 masks
	"MMMMMMMMMMMMMMMM" +
	"MMMMMMMMMMMMMMMM" +
	"BBBBMMM.MMMMMMMM" + // 7 shuffles, shifts, vzeroupper
	"----------------" +
	"MMMM----MM------" + // 9 masks
	"--------------P-" + // a vldmxcsr
	"----------------" +
	"--B-BBB---------" + // c compare, insert, extract, shuffle
	"MMMMMMMMMMMMMMMM" +
	"MMMMMMMPMMMMMMMM" +
	"PMMMMMMMMMMMMMM-"

// form says what follows the opcode. The vector maps other than 0F keep gaining members,
// all of one form and none of which passes control, so any opcode there is taken.
func (l *layout) form() byte {
	switch {
	case !l.has(vector):
		return legacyForms[l.opcodeMap][l.opcode]
	case l.opcodeMap == map0F:
		return vector0F[l.opcode]
	case l.opcodeMap == map0F3A:
		return formModRMByte
	case l.opcodeMap == map0F38, l.opcodeMap == mapHalf5, l.opcodeMap == mapHalf6:
		return formModRM
	}
	return formRefused
}

// group resolves formGroup.
func (l *layout) group() byte {
	const segments, cs = 6, 1
	extension := l.extension()
	formIf := func(valid bool, form byte) byte {
		if valid {
			return form
		}
		return formRefused
	}
	switch l.code() {
	case 0x8c: // mov from a segment register
		return formIf(extension < segments, formModRM)
	case 0x8e: // and to one
		return formIf(extension < segments && extension != cs, formModRM)
	case 0x8f: // pop; the rest is AMD's XOP, which no current processor has
		return formIf(extension == 0, formModRM)
	case 0xc6: // mov, xabort
		return formIf(extension == 0 || l.modRM == 0xf8, formModRMByte)
	case 0xc7: // mov, xbegin
		return formIf(extension == 0 || l.modRM == 0xf8, formModRMSize)
	case 0xf6: // only test has an immediate
		return "BBMMMMMM"[extension]
	case 0xf7:
		return "ZZMMMMMM"[extension]
	case 0xfe: // inc, dec
		return "MM------"[extension]
	case 0xff: // inc, dec, call, lcall, jmp, ljmp, push
		return "MMMPMPM-"[extension]
	case 0x0f01: // uiret, eretu and erets pass control
		return formIf(l.modRM != 0xec && (l.modRM != 0xca || !l.has(repeat|repeatNot)), formModRM)
	case 0x0fb8: // popcnt
		return formIf(l.has(repeat), formModRM)
	case 0x0fba: // bt, bts, btr, btc
		return "----BBBB"[extension]
	}
	return formRefused
}

// canLock reports whether a lock prefix is valid.
func (l *layout) canLock() bool {
	if l.modRMAt == 0 || l.modRM >= 0xc0 || l.has(vector) {
		return false
	}
	switch code := l.code(); code {
	case 0x86, 0x87, 0x0fab, 0x0fb0, 0x0fb1, 0x0fb3, 0x0fbb, 0x0fc0, 0x0fc1: // xchg, bts, cmpxchg, btr, btc, xadd
		return true
	case 0x80, 0x81, 0x83: // all but cmp
		return l.extension() != 7
	case 0xf6, 0xf7: // not, neg
		return l.extension()&6 == 2
	case 0xfe, 0xff: // inc, dec
		return l.extension() < 2
	case 0x0fba: // all but bt
		return l.extension() > 4
	case 0x0fc7: // cmpxchg8b, cmpxchg16b
		return l.extension() == 1
	default: // arithmetic into memory
		return code < 0x38 && code&7 < 2
	}
}

// control says what the instruction does with control. last is its last byte.
func (l *layout) control(last byte) (Kind, Condition) {
	switch code := l.code(); code {
	case 0xe0, 0xe1, 0xe2, 0xe3: // loopne, loope, loop, jrcxz
		return Conditional, OnCount
	case 0xe8:
		return Call, 0
	case 0xe9, 0xeb:
		return Jump, 0
	case 0xff:
		return [8]Kind{2: IndirectCall, 3: IndirectCall, 4: IndirectJump, 5: IndirectJump}[l.extension()], 0
	case 0xc2, 0xc3, 0xca, 0xcb, 0xcf: // ret, lret, iret
		return Return, 0
	case 0xcd: // int
		if last == 3 {
			return Trap, 0
		}
		return Syscall, 0
	case 0x0f05, 0x0f34: // syscall, sysenter
		return Syscall, 0
	case 0xcc, 0xf1, 0xf4, 0x0f0b, 0x0fb9: // int3, int1, hlt, ud2, ud1
		return Trap, 0
	default:
		if row := code &^ 0xf; row == 0x70 || row == 0x0f80 {
			return Conditional, Condition(code & 0xf)
		}
	}
	return Other, 0
}

package x86

// First decodes the instruction at the start of code, and reports whether it is known and
// whole. It is for an address that is known to start one, as those of branch records do.
func First(code []byte, address uint64) (Instruction, bool) {
	if len(code) == 0 {
		return Instruction{}, false
	}
	return decodeOne(code, address)
}

package x86

// A Condition is what a conditional jump tests. Those up to 15 are the processor's
// own codes, the low four bits of the opcode; an odd one is the opposite of the one before.
type Condition uint8

// OnCount is the condition of jrcxz and the loop instructions, which test RCX.
const OnCount Condition = 16

// OnFlags reports whether the flags alone decide the jump.
func (c Condition) OnFlags() bool { return c < OnCount }

// String is the mnemonic's suffix, such as "ne".
func (c Condition) String() string {
	names := [...]string{"o", "no", "b", "ae", "e", "ne", "be", "a", "s", "ns", "p", "np", "l", "ge", "le", "g", "rcx"}
	return names[min(c, OnCount)]
}

// Taken reports whether a jump that is OnFlags is taken with this value of RFLAGS.
func (c Condition) Taken(flags uint64) bool {
	bit := func(n int) bool { return flags>>n&1 != 0 }
	carry, parity, zero, sign, overflow := bit(0), bit(2), bit(6), bit(7), bit(11)
	holds := [...]bool{overflow, carry, zero, carry || zero, sign, parity, sign != overflow, zero || sign != overflow}
	return holds[c>>1&7] != (c&1 != 0)
}

package sense

import (
	"regexp"
	"strings"

	"github.com/branchd/branchd/internal/object/x86"
)

// mnemonic is "(…" for a vector instruction of which only the length is known.
func mnemonic(in x86.Instruction) string {
	name, _, _ := strings.Cut(in.Text(), " ")
	return name
}

var conditional = regexp.MustCompile(`^(cmov|set|adc|sbb)`)

var vector = regexp.MustCompile(`^(\(|p(add|sub|mul|madd|cmp|and|or|min|max|s[lr]|unpck|ack|shuf)|mov(dq[au]|up[sd])|(add|sub|mul|div|min|max|sqrt|cvt).*p[sd])`)

// isVector reports whether an instruction may work on several values at once.
func isVector(mnemonic string) bool { return vector.MatchString(mnemonic) }

// isSet reports a setcc, and is much quicker than its mnemonic.
func isSet(in x86.Instruction) bool {
	b := in.Bytes
	if b[0]&0xf0 == 0x40 { // REX
		b = b[1:]
	}
	return len(b) > 2 && b[0] == 0x0f && b[1]&0xf0 == 0x90
}

func isMove(mnemonic string) bool { return strings.HasPrefix(mnemonic, "mov") || mnemonic == "jmp" }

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

func isMove(mnemonic string) bool { return strings.HasPrefix(mnemonic, "mov") || mnemonic == "jmp" }

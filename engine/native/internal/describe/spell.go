package describe

import (
	"regexp"
	"slices"
	"strings"

	"github.com/branchd/branchd/internal/literal"
	"github.com/branchd/branchd/internal/object/x86"
)

// longNumber may be a piece of a string literal, which a profile does not hold.
var longNumber = regexp.MustCompile(`\$-?0x[0-9a-f]{5,}`)

// spellJump returns the last instruction, after the comparison that leads up to it, as in "cmp %eax,%edx; jle 0x4011c8".
func spellJump(code []x86.Instruction) string {
	const farthest = 4
	last := len(code) - 1
	text := code[last].Text()
	for _, in := range slices.Backward(code[max(last-farthest, 0):last]) {
		test := in.Text()
		if in.Kind == x86.Other && in.Flags() == x86.SetsFlags {
			if strings.Contains(test, "$") {
				test = longNumber.ReplaceAllLiteralString(test, "$"+literal.Gap)
			}
			return strings.Replace(test, ",%riz)", ")", 1) + "; " + text
		}
		if !strings.HasPrefix(test, "mov") && !in.TakesAddress() && !in.IsPadding() {
			break
		}
	}
	return text
}

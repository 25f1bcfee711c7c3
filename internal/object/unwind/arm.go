package unwind

import (
	"github.com/branchd/branchd/internal/object"
	"github.com/branchd/branchd/internal/object/a64"
)

// completeARM64 adds what a table leaves unsaid: until it is saved, the return address is in its register.
func (r *Rule) completeARM64(link Register) {
	if r.Return.Where == Unchanged {
		r.Return = Slot{Where: InRegister, Register: link}
	}
	r.Record = r.BP.Where == AtCFA && r.Return == Slot{Where: AtCFA, Offset: r.BP.Offset + 8}
}

func (t *Table) wordAt(address object.Address) a64.Instruction {
	return a64.Instruction(t.file.LoadedAt(address).At(0).U32())
}

// markClone mends glibc's entry for that function, which speaks only of the parent.
func (t *Table) markClone(entry fde, rows []row) []row {
	const longest, clone, clone3, compareResult = 128, 220, 435, 0xf100001f // cmp x0, #0
	if len(rows) > 1 || entry.Size > longest {
		return rows
	}
	for at := entry.Start; at+3*a64.Size <= entry.end(); at += a64.Size {
		to, number, ok := t.wordAt(at).Constant()
		if ok && to == 8 && (number == clone || number == clone3) && t.wordAt(at+a64.Size) == a64.Syscall && t.wordAt(at+2*a64.Size) == compareResult {
			return append(rows, row{start: at + 2*a64.Size, state: state{Rule: Rule{Kind: Clone}}})
		}
	}
	return rows
}

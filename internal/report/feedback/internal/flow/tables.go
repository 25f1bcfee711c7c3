package flow

import (
	"slices"

	"golang.org/x/arch/x86/x86asm"

	"github.com/branchd/branchd/internal/object"
	"github.com/branchd/branchd/internal/object/x86"
)

// A table is that of a switch, or of a computed goto.
type table struct {
	// targets are instructions, each once. jumps are those that are known to go through it.
	targets, jumps []int32
}

func (c *Code) findTables(f *function) {
	if !slices.ContainsFunc(c.instructions[f.first:f.limit], func(in instruction) bool { return in.kind == x86.IndirectJump }) {
		return
	}
	byAddress := map[object.Address]*table{}
	// namedBy has the table, if any, that each instruction names.
	namedBy := map[int32]*table{}
	for i := f.first; i < f.limit; i++ {
		in, _ := x86.First(c.bytesOf(i), c.instructions[i].at) // it has decoded before
		at := operandOf(in)
		if _, seen := byAddress[at]; !seen && at != 0 {
			if byAddress[at] = c.readTable(f, at); byAddress[at] != nil {
				f.tables = append(f.tables, byAddress[at])
			}
		}
		if t := byAddress[at]; t != nil {
			namedBy[i] = t
		}
	}
	for i := f.first; i < f.limit; i++ {
		if c.instructions[i].kind != x86.IndirectJump {
			continue
		}
		if t := c.tableOf(i, namedBy); t != nil {
			t.jumps = append(t.jumps, i)
		}
	}
}

// readTable gives nil unless there are addresses in a function at a place, or distances from that place to it.
func (c *Code) readTable(f *function, at object.Address) *table {
	for _, width := range []object.Address{4, 8} {
		t, own := new(table), false
		for entry, data := at, c.file.LoadedAt(at).At(0); entry == at || !c.named[entry]; entry += width {
			target := object.Address(data.Uint(uint64(width)))
			if width == 4 {
				target = at + object.Address(int32(target))
			} else if filled, is := c.relocated[entry]; is {
				target = filled
			}
			// A case that cannot happen points just past its function, and a cold one into another part of it.
			i := c.index(target)
			if data.Failed() || target == f.Start || i < 0 && target != f.End {
				break
			}
			if i >= 0 && target != f.End && (c.functionOf(i) == f || !c.functionOf(i).called) {
				t.targets, own = append(t.targets, i), own || c.functionOf(i) == f
			}
		}
		if slices.Sort(t.targets); own && c.holding(at) < 0 {
			t.targets = slices.Compact(t.targets)
			for _, i := range t.targets {
				c.instructions[i].leads = true
			}
			return t
		}
	}
	return nil
}

// tableOf finds the indexed load just before a jump, and then the lea that gave the load its base.
func (c *Code) tableOf(jump int32, namedBy map[int32]*table) *table {
	const reach = 16
	first := c.functionOf(jump).first
	for load := jump; load >= max(first, jump-reach) && (load == jump || c.instructions[load].kind == x86.Other); load-- {
		base, indexed := c.indexedLoad(load)
		if !indexed {
			continue
		} else if base == 0 {
			return namedBy[load]
		}
		for i := load - 1; i >= first; i-- {
			if t := namedBy[i]; t != nil && c.decode(i).Args[0] == base {
				return t
			}
		}
		break
	}
	return nil
}

func (c *Code) indexedLoad(i int32) (base x86asm.Reg, is bool) {
	in := c.decode(i)
	operand := in.Args[1]
	if in.Op == x86asm.JMP {
		operand = in.Args[0]
	}
	m, _ := operand.(x86asm.Mem)
	return m.Base, m.Index != 0 && (in.Op == x86asm.MOVSXD && m.Scale == 4 || (in.Op == x86asm.MOV || in.Op == x86asm.JMP) && m.Scale == 8)
}

func (c *Code) decode(i int32) x86asm.Inst {
	in, _ := x86asm.Decode(c.bytesOf(i), 64) // what it does not know is no part of a switch
	return in
}

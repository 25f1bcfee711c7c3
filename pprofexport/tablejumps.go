package pprofexport

import (
	"google.golang.org/protobuf/encoding/protowire"

	"github.com/branchd/branchd/branch"
)

func hasBranches(b *branch.Branches) bool {
	return b.Source != "" || b.Records > 0 || len(b.Jumps)+len(b.Calls)+len(b.Ranges)+len(b.Paths)+len(b.Misses) > 0
}

// A catalog lists what is stored once, and referred to by its place from 1.
type catalog[T comparable] struct {
	items []T
	// ids is only for writing.
	ids map[T]uint64
}

func (k *catalog[T]) add(item T) {
	if k.ids[item] == 0 {
		k.items = append(k.items, item)
		k.ids[item] = uint64(len(k.items))
	}
}

// refer is a field that names one of the items.
func (k *catalog[T]) refer(c *codec, field int, item *T) {
	id := k.ids[*item]
	if number(c, field, &id); !c.reading {
		return
	}
	if c.require(id >= 1 && id <= uint64(len(k.items))); !c.malformed {
		*item = k.items[id-1]
	}
}

// A jumpCodec is for the messages of machine code.
type jumpCodec struct {
	*codec
	mappings     catalog[*branch.Mapping]
	instructions catalog[branch.Instruction]
}

func newJumpCodec(c *codec, b *branch.Branches) *jumpCodec {
	j := &jumpCodec{codec: c}
	j.mappings.ids, j.instructions.ids = map[*branch.Mapping]uint64{}, map[branch.Instruction]uint64{}
	first := map[branch.Mapping]*branch.Mapping{} // equal mappings share an id
	b.EachInstruction(func(at branch.Instruction) {
		j.instructions.add(at)
		if m := at.Location.Mapping; m != nil {
			if first[*m] == nil {
				first[*m] = m
				j.mappings.add(m)
			}
			j.mappings.ids[m] = j.mappings.ids[first[*m]]
		}
	})
	return j
}

func (c *codec) branches(b *branch.Branches) {
	j := newJumpCodec(c, b)
	text(c, 1, &b.Source)
	number(c, 2, &b.Records)
	number(c, 3, &b.Duplicates)
	number(c, 4, &b.Kernel)
	number(c, 5, &b.Unresolved)
	number(c, 6, &b.Impossible)
	list(c, 7, &j.mappings.items, c.mapping)
	list(c, 8, &j.instructions.items, j.instruction)
	list(c, 9, &b.Jumps, j.jump)
	list(c, 10, &b.Calls, j.call)
	list(c, 11, &b.Ranges, func(r *branch.Range) {
		j.at(1, &r.From)
		j.at(2, &r.To)
		flag(c, 3, &r.FallThrough)
		number(c, 4, &r.Count)
	})
	list(c, 12, &b.Paths, j.path)
	list(c, 13, &b.Misses, func(m *branch.Misses) {
		j.at(1, &m.At)
		number(c, 2, &m.Count)
	})
}

func (c *codec) mapping(item **branch.Mapping) {
	m := pointee(c, item)
	number(c, 1, &m.Start)
	number(c, 2, &m.Limit)
	number(c, 3, &m.Offset)
	word(c, 4, &m.File)
	word(c, 5, &m.BuildID)
}

func (j *jumpCodec) instruction(at *branch.Instruction) {
	c := j.codec
	l := pointee(c, &at.Location)
	number(c, 1, &at.Address)
	if l.Mapping != nil || c.value(2) != 0 {
		j.mappings.refer(c, 2, &l.Mapping)
	}
	number(c, 3, &l.Address)
	list(c, 4, &l.Frames, c.frame)
}

// at is a field that refers to an instruction.
func (j *jumpCodec) at(field int, at *branch.Instruction) {
	if j.instructions.refer(j.codec, field, at); j.reading && !j.malformed {
		j.charge(numberCost * len(at.Location.Frames)) // reports go through them for each use
	}
}

func (j *jumpCodec) jump(jump *branch.Jump) {
	c := j.codec
	j.at(1, &jump.At)
	text(c, 2, &jump.Text)
	nested(c, 3, true, func() { c.observations(&jump.Observed, len(jump.Leads)) })
	c.require(jump.Observed.Counts != nil)
	for side := range jump.Leads {
		nested(c, 4+side, jump.Leads[side] != branch.Step{}, func() { c.step(&jump.Leads[side]) })
	}
}

func (j *jumpCodec) call(call *branch.IndirectCall) {
	j.at(1, &call.At)
	list(j.codec, 2, &call.Targets, func(t *branch.CallTarget) {
		j.at(1, &t.To)
		number(j.codec, 2, &t.Count)
		number(j.codec, 3, &t.Mispredicts)
	})
}

func (j *jumpCodec) path(path *branch.JumpPath) {
	j.at(1, &path.Entry)
	packed(j.codec, 2, &path.Steps, 2, func(step *branch.JumpStep) {
		cell(j.codec, &step.Address, 0)
		taken := protowire.EncodeBool(step.Taken)
		if cell(j.codec, &taken, 0); j.reading {
			step.Taken = taken != 0
		}
	})
}

package bpf

import (
	"github.com/cilium/ebpf"

	"github.com/branchd/branchd/internal/process"
)

const leafRegisters = 33

func (h *stacksHead) registers() (all [leafRegisters]uint64) {
	r := &h.Leaf
	copy(all[copy(all[:], r.X[:]):], []uint64{r.Bp, r.Lr, r.Sp, r.Ip})
	return all
}

func (c *stacksChunk) set(i int, row Row) {
	to := &c.Rows[i]
	to.Start, to.Kind, to.Bp, to.Offset, to.Ret = row.Start, uint8(row.Kind), uint16(row.BP), uint16(row.Offset/8), row.Return
	if int32(to.Offset)*8 != row.Offset {
		to.Kind = uint8(HandOver)
	}
}

func fitMachine(spec *ebpf.CollectionSpec) error {
	return spec.Variables[stacksVarAddressMask].Set(process.AddressMask())
}

//go:build !arm64

package bpf

import "github.com/cilium/ebpf"

const leafRegisters = 17

func (h *stacksHead) registers() [leafRegisters]uint64 {
	r := &h.Leaf
	return [...]uint64{r.Ax, r.Dx, r.Cx, r.Bx, r.Si, r.Di, r.Bp, r.Sp, r.R8, r.R9, r.R10, r.R11, r.R12, r.R13, r.R14, r.R15, r.Ip}
}

func (c *stacksChunk) set(i int, row Row) {
	to := &c.Rows[i]
	to.Start, to.Kind, to.Bp, to.Bx, to.Offset = row.Start, uint8(row.Kind), row.BP, row.BX, row.Offset
}

func fitMachine(*ebpf.CollectionSpec) error { return nil }

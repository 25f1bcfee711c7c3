package sampler

import (
	"github.com/branchd/branchd/bpf"
	"github.com/branchd/branchd/internal/object/unwind"
	"github.com/branchd/branchd/internal/process"
)

// A Space is the eBPF unwinder's view of one process, from its fork or exec on. A handler
// that finishes a walk teaches it the rules that it took, so the next such walk needs no help.
// Whatever fails here only costs that help again.
type Space struct {
	id       bpf.Space
	pid      int
	unwinder *unwinder
}

// A GoRuntime says where a process has Go code, and how to find a goroutine.
type GoRuntime = bpf.GoRuntime

// Succeeds reports whether the process has become another since a sample in an earlier Space.
func (s *Space) Succeeds(earlier *Space) bool { return s.id != earlier.id && s.id.IsNew() }

// Forget drops what has been taught, for when code has been replaced.
func (s *Space) Forget() { s.unwinder.ForgetRules(s.pid) }

// TeachGo has Go code walked by its frame pointers.
func (s *Space) TeachGo(r GoRuntime) { _ = s.unwinder.SetGoRuntime(s.id, r) }

type chunkKey struct {
	space   bpf.Space
	address process.Address
}

// Teach caches the rules of the code around an address, unless that has been done. If the
// unwinder lacked them, missedAt is when: they may have been taught and pushed out since.
func (s *Space) Teach(address process.Address, missedAt uint64, ruleAt func(process.Address) (rule unwind.Rule, until process.Address)) {
	start := address &^ (bpf.ChunkSize - 1)
	if !s.unwinder.isDue(chunkKey{s.id, start}, missedAt) {
		return
	}
	var rows []bpf.Row
	for at := start; at-start < bpf.ChunkSize; {
		rule, until := ruleAt(at)
		row := rowOf(rule)
		if last := len(rows) - 1; last >= 0 {
			row.Start = rows[last].Start
		}
		if len(rows) == 0 || row != rows[len(rows)-1] {
			row.Start = uint8(at)
			rows = append(rows, row)
		}
		at = max(until, at+1)
	}
	_ = s.unwinder.AddRules(s.id, uint64(start), rows)
}

// isDue notes that a chunk is taught now, if it is to be.
func (u *unwinder) isDue(key chunkKey, missedAt uint64) bool {
	// Some rules are always handed over, and their chunks are not taught again each time.
	const again, mostKept = 1e9, 1 << 14
	u.mu.Lock()
	defer u.mu.Unlock()
	if at, taught := u.taught[key]; taught && missedAt < at+again {
		return false
	}
	if len(u.taught) >= mostKept {
		clear(u.taught)
	}
	u.taught[key] = monotonic()
	return true
}

// rowOf hands over all rules but the few that nearly every frame has.
func rowOf(rule unwind.Rule) bpf.Row {
	switch rule.Kind {
	case unwind.Signal:
		return bpf.Row{Kind: bpf.SignalFrame}
	case unwind.Outermost:
		return bpf.Row{Kind: bpf.Outermost}
	}
	if unwind.Host() == unwind.ARM64 {
		return rowOfARM64(rule)
	}
	row := bpf.Row{Offset: rule.Offset}
	bp, hasBP := wordsBelow(rule.BP)
	bx, hasBX := wordsBelow(rule.BX)
	if rule.Kind != unwind.Call || rule.Indirect || rule.Return != unwind.Frameless.Return || !hasBP || !hasBX {
		return bpf.Row{}
	}
	switch row.BP, row.BX = bp, bx; rule.Base {
	case unwind.SP:
		row.Kind = bpf.FromSP
	case unwind.BP:
		row.Kind = bpf.FromBP
	case unwind.BX:
		row.Kind = bpf.FromBX
	}
	return row
}

func rowOfARM64(rule unwind.Rule) bpf.Row {
	row, below := bpf.Row{Offset: rule.Offset}, -rule.Return.Offset
	if rule.Record {
		row.BP = 1
	}
	row.Return = uint16(below / 8)
	switch {
	case rule.Kind != unwind.Call, rule.Indirect, !rule.Record && rule.BP.Where != unwind.Unchanged:
	case rule.Return == unwind.ARM64.Frameless.Return && rule.Base == unwind.SP:
		row.Kind = bpf.InLink
	case rule.Return.Where != unwind.AtCFA, int32(row.Return)*8 != below:
	case rule.Loose:
		row.Kind = bpf.FrameRecord
	case rule.Base == unwind.SP:
		row.Kind = bpf.FromSP
	case rule.Base == unwind.BP:
		row.Kind = bpf.FromBP
	}
	if row.Kind == bpf.HandOver {
		return bpf.Row{}
	}
	return row
}

// wordsBelow says how far under the return address a register is saved.
func wordsBelow(slot unwind.Slot) (words uint8, ok bool) {
	if slot.Where == unwind.Unchanged || slot.Where == unwind.Undefined {
		return 0, true
	}
	below := -slot.Offset/8 - 1
	return uint8(below), slot.Where == unwind.AtCFA && slot.Offset%8 == 0 && below > 0 && below < 256
}

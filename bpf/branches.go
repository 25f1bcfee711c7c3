package bpf

import (
	"encoding/binary"
	"runtime"
	"slices"
	"unsafe"

	"github.com/cilium/ebpf"
)

// A Branch is one taken branch.
type Branch struct {
	From, To uint64
	// Neither is set by hardware that does not say.
	Predicted, Mispredicted bool
}

// ParseBranches reads an array of the kernel's struct perf_branch_entry. It leaves out
// those that AMD's LbrExtV2 recorded on a path that was speculated and then abandoned.
func ParseBranches(entries []byte) []Branch {
	const (
		entrySize               = 24
		mispredicted, predicted = 1 << 0, 1 << 1
		specShift, wrongPath    = 24, 1 // PERF_BR_SPEC_WRONG_PATH
	)
	branches := make([]Branch, 0, len(entries)/entrySize)
	for ; len(entries) >= entrySize; entries = entries[entrySize:] {
		word := func(i int) uint64 { return binary.NativeEndian.Uint64(entries[8*i:]) }
		if flags := word(2); flags>>specShift&3 != wrongPath {
			branches = append(branches, Branch{word(0), word(1), flags&predicted != 0, flags&mispredicted != 0})
		}
	}
	return branches
}

var branchRecords = recordKind{stacksProgBranchdBranches, int(unsafe.Sizeof(stacksBranchRecord{})), func(raw unsafe.Pointer) Record {
	r := (*stacksBranchRecord)(raw)
	return Record{Time: r.Time, Thread: int(r.Tid), Tag: int(r.Tag), Stack: []uint64{r.Ip}, Branches: ParseBranches(r.Entries[:r.Size])}
}}

// LoadBranches is Load for the program that copies an event's branch records. It suits
// an event without any too, whose samples then have only the interrupted address.
func LoadBranches(target Target, backlog int) (*Collector, error) {
	return newCollector(branchRecords, target, backlog)
}

// Inject sends entries through the kernel as if hardware had recorded them, so that the
// path can be checked on a machine that records none. The collector must come from
// LoadBranches, with the calling process as its target.
func (c *Collector) Inject(address uint64, entries []byte) (err error) {
	if c.injector == nil {
		if c.injector, err = c.loadProgram(stacksProgBranchdInject); err != nil {
			return err
		}
	}
	pinned := append(slices.Clone(entries), 0) // never empty
	var pinner runtime.Pinner
	defer pinner.Unpin()
	pinner.Pin(&pinned[0])
	arguments := [3]uint64{address, uint64(uintptr(unsafe.Pointer(&pinned[0]))), uint64(len(entries))}
	_, err = c.injector.Run(&ebpf.RunOptions{Context: arguments})
	return err
}

package bpf

import (
	"slices"
	"unsafe"
)

var branchRecords = recordKind{stacksProgBranchdBranches, int(unsafe.Sizeof(stacksBranchRecord{})), func(raw unsafe.Pointer) Record {
	r := (*stacksBranchRecord)(raw)
	return Record{Time: r.Time, Thread: int(r.Tid), Tag: int(r.Tag), Stack: []uint64{r.Ip}, BranchEntries: slices.Clone(r.Entries[:r.Size])}
}}

// LoadBranches is Load for the program that copies an event's branch records. It suits
// an event without any too, whose samples then have only the interrupted address.
func LoadBranches(target Target, backlog int) (*Collector, error) {
	return newCollector(branchRecords, target, backlog)
}

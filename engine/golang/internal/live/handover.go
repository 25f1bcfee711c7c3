package live

import (
	"errors"
	"os"

	"github.com/branchd/branchd/branch"
	"github.com/branchd/branchd/engine/golang/internal/hooks"
	"github.com/branchd/branchd/engine/golang/internal/image"
	"github.com/branchd/branchd/engine/internal/handover"
)

// Handover is how a Go program's region reaches `branchd run`.
var Handover = handover.Kind{Variable: hooks.RunVariable, Region: image.RegionName, Read: readHandedOver}

func readHandedOver(file *os.File, whole bool) (counts branch.Counts, err error) {
	s := slabs{file: file}
	if s.head, err = image.ReadRegionHead(file); err != nil {
		return counts, err
	}
	if s.head.SwitchFailed != 0 {
		return counts, branch.WithRemedy(errors.New("a security policy kept it from changing its own code"), "allow execmem and execmod, or use `branchd attach`")
	}
	s.table, err = image.ReadTable(func(b []byte) error {
		_, err := file.ReadAt(b, s.head.SlabsEnd())
		return err
	})
	if err != nil {
		return counts, err
	}
	if err := s.prepare(); err != nil {
		return counts, err
	}
	defer s.unmapThreadTable()
	to, err := s.readEnded() // if it has not, its counts are partial, and none is derived
	if err != nil {
		return counts, err
	}
	if counts, err = s.counts(&reading{}, to, whole); to.head.Forked != 0 {
		counts.Lost = true
		counts.Notes = append(counts.Notes, branch.RanUncounted.Notef("process %d ran uncounted, so counts are lower bounds: process %d forked it, and it did not exec", to.head.Forked, s.head.PID))
	}
	return counts, err
}

package table

import (
	"bytes"
	"errors"
	"fmt"
	"io"

	"github.com/klauspost/compress/flate"

	"github.com/branchd/branchd/branch"
	"github.com/branchd/branchd/internal/room"
)

// These bound all the units that one Resolver reads, since they come from the target.
// They leave room for some two million decisions.
const (
	maxUnpacked = 256 << 20
	maxDecoded  = 768 << 20
)

var errDamaged = branch.WithRemedy(errors.New("the decision table is damaged"), "rebuild the program")

var withheldNote = branch.CountsPartial.Notef("the counters did not all cover the same stretch of time, so counts that --placement tree derives from them are given as 0, and partial")

// A Resolver turns encoded units and their counters' values into counts.
type Resolver struct {
	// Evidence is given to every count, except that Exact gives way to Derived.
	Evidence branch.Evidence
	// From and To are the window's ends, and UnplacedPanics its panics at unknown places. They
	// make the Bound of functions with derived counts.
	From, To       End
	UnplacedPanics uint64
	// Values, if set, fills in what a value site recorded. Sites are numbered through all the units.
	Values func(index int, site *branch.ValueSite)
	Counts branch.Counts

	bounds                    bounds
	valueSites                int
	stored, unpacked, decoded int
	inflate                   io.ReadCloser
	buffer                    bytes.Buffer
}

// Skip stands for a unit with that many functions.
func (r *Resolver) Skip(functions int) { r.bounds.function += functions }

// Add resolves one unit. values begins with the unit's counters; nil means all zero.
func (r *Resolver) Add(encoded []byte, values []uint64) error { return r.add(encoded, values, nil) }

func (r *Resolver) add(encoded []byte, values []uint64, links *Links) error {
	if len(encoded) == 0 {
		return errDamaged
	}
	if encoded[0] == 0 || encoded[0] > version {
		return branch.WithRemedy(fmt.Errorf("the decision table has version %d, and this branchd reads up to %d", encoded[0], version), "upgrade branchd")
	}
	r.stored += len(encoded)
	if err := r.unpack(encoded[1:]); err != nil {
		return err
	}
	r.bounds.from, r.bounds.to, r.bounds.unplacedPanics = r.From, r.To, r.UnplacedPanics
	d := decoder{
		version: encoded[0], in: r.buffer.Bytes(), values: values, decoded: r.decoded, room: int(room.For(int64(r.stored), maxDecoded)), links: links,
		evidence: r.Evidence, bounds: &r.bounds, underivable: r.Evidence == branch.Partial,
	}
	d.counters = d.number()
	if values != nil && d.counters > len(values) {
		return errDamaged
	}
	if first := r.valueSites; r.Values != nil {
		d.fillValues = func(index int, site *branch.ValueSite) { r.Values(first+index, site) }
	}
	if d.version > 2 {
		r.valueSites += d.number()
	}
	files := list(&d, 5, d.file)
	skipped := list(&d, 2, func() branch.SkippedFile { return branch.SkippedFile{Name: d.text(), Reason: d.text()} })
	d.ignored(files)
	if r.decoded = d.decoded; d.damaged || len(d.in) > 0 {
		return errDamaged
	}
	if d.withheld {
		r.Counts.Notes.Add(withheldNote)
	}
	hideLiterals(files, d.version)
	r.Counts.Files = append(r.Counts.Files, files...)
	r.Counts.Skipped = append(r.Counts.Skipped, skipped...)
	return nil
}

func (r *Resolver) unpack(packed []byte) error {
	if r.inflate == nil {
		r.inflate = flate.NewReader(nil)
	}
	if r.inflate.(flate.Resetter).Reset(bytes.NewReader(packed), nil) != nil {
		return errDamaged
	}
	r.buffer.Reset()
	n, err := r.buffer.ReadFrom(io.LimitReader(r.inflate, int64(maxUnpacked-r.unpacked+1)))
	if r.unpacked += int(n); r.unpacked > maxUnpacked {
		return branch.WithRemedy(fmt.Errorf("the decision table is over %d MiB unpacked", maxUnpacked>>20), "rebuild with a narrower --include")
	}
	if err != nil {
		return errDamaged
	}
	return nil
}

package live

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"slices"

	"github.com/branchd/branchd/branch"
	"github.com/branchd/branchd/engine"
	"github.com/branchd/branchd/engine/internal/ledger"
	"github.com/branchd/branchd/engine/internal/table"
	"github.com/branchd/branchd/engine/js/internal/gaps"
	"github.com/branchd/branchd/engine/js/internal/packages"
	"github.com/branchd/branchd/internal/regular"
)

// The layout of the memfd, which native/_source/region.c writes. A service can
// outlive the branchd that started it, so each version must stay readable.
const (
	regionName    = "branchd-js"
	regionMagic   = "branchdJ"
	regionVersion = 1
	pageSize      = 4096
	maxRegionSize = 256 << 20
	// wantedOffset is that of head.Wanted in the file.
	wantedOffset = ledger.Size + 16
)

var errDamaged = errors.New("its shared memory is damaged: restart it")

// head follows the ledger in the first page.
type head struct {
	Magic   [8]byte
	Version uint32
	// PID is the owner's own view of its pid.
	PID uint32
	// Wanted is the futex word by which branchd asks for counters on (1) or off (0).
	Wanted uint32
	// Threads is the number of JavaScript threads, and ThreadsOn of those that count.
	Threads, ThreadsOn uint32
	// Failures is the number of times that a global could not be defined.
	Failures uint32
	// AllOnSince is when the last thread came on, by CLOCK_MONOTONIC; 0 while one is off.
	AllOnSince uint64
	// Used is the offset at which the records end. They begin on the second page.
	Used uint64
	// Full is 1 once a file or a thread has found no room.
	Full uint32
	// Missed is the number of threads that ended while they had yet to switch on.
	Missed uint32
}

// A record is this, Size bytes of content, and padding to a multiple of 64 bytes.
type record struct {
	Kind, Size uint32
	ID         unitID
}

type unitID [16]byte

const (
	unitRecord     = 1 // an encoded table.Unit
	countersRecord = 2 // one thread's counters for the unit of that id, as float64s
	skippedRecord  = 3 // a file's name, a NUL, and the reason
)

func readHead(file io.ReaderAt) (h head, err error) {
	switch err := binary.Read(io.NewSectionReader(file, ledger.Size, pageSize), binary.LittleEndian, &h); {
	case err != nil || string(h.Magic[:]) != regionMagic:
		return h, errDamaged
	case h.Version != regionVersion:
		return h, fmt.Errorf("its counters have format %d, from a newer branchd: upgrade this one", h.Version)
	case h.Used < pageSize || h.Used > maxRegionSize:
		return h, errDamaged
	}
	return h, nil
}

// records visits a region's records in order. The content is good until the visit returns.
func records(file io.ReaderAt, h head, visit func(rec record, content []byte)) error {
	const headSize, alignment = 24, 64
	left := int64(h.Used) - pageSize
	in := bufio.NewReaderSize(io.NewSectionReader(file, pageSize, left), 64<<10)
	var content bytes.Buffer
	for {
		var rec record
		err := binary.Read(in, binary.LittleEndian, &rec)
		if errors.Is(err, io.EOF) {
			return nil
		}
		length := (headSize + int64(rec.Size) + alignment - 1) / alignment * alignment
		if left -= length; err != nil || left < 0 {
			return errDamaged
		}
		// The buffer grows with what is there, not with what the record states.
		content.Reset()
		if _, err := io.CopyN(&content, in, length-headSize); err != nil {
			return errDamaged
		}
		visit(rec, content.Bytes()[:rec.Size])
	}
}

// A reading is all that a region held at one moment.
type reading struct {
	head head
	// at is the time of the reading, by CLOCK_MONOTONIC.
	at      uint64
	units   []unit
	values  map[unitID][]uint64 // summed over the threads
	skipped []branch.SkippedFile
	// uncounted holds the names or paths of files that also ran without counters.
	uncounted map[string]bool
}

type unit struct {
	id      unitID
	encoded []byte
}

func read(file io.ReaderAt) (*reading, error) {
	h, err := readHead(file)
	if err != nil {
		return nil, err
	}
	r := &reading{head: h, at: monotonic(), values: map[unitID][]uint64{}, uncounted: map[string]bool{}}
	// Reading a hole in a memfd allocates nothing.
	err = records(file, h, func(rec record, content []byte) {
		switch rec.Kind {
		case unitRecord:
			r.units = append(r.units, unit{rec.ID, slices.Clone(content)})
		case countersRecord:
			r.add(rec.ID, content)
		case uncountedRecord:
			r.uncounted[string(content)] = true
		case skippedRecord:
			name, reason, _ := bytes.Cut(content, []byte{0})
			r.skipped = append(r.skipped, branch.SkippedFile{Name: string(name), Reason: string(reason)})
		}
	})
	if err != nil {
		return nil, err
	}
	return r, nil
}

// Keep returns a copy that outlasts the counts, which use up the reading itself.
// It serves only as a window's first reading, which needs no tables.
func (r *reading) Keep() engine.Reading {
	kept := *r
	kept.units, kept.values = nil, make(map[unitID][]uint64, len(r.values))
	for id, values := range r.values {
		kept.values[id] = slices.Clone(values)
	}
	return &kept
}

func (r *reading) add(id unitID, content []byte) {
	sums := r.values[id]
	sums = append(sums, make([]uint64, max(len(content)/8-len(sums), 0))...)
	for i := range len(content) / 8 {
		if value := math.Float64frombits(binary.LittleEndian.Uint64(content[8*i:])); value > 0 && value <= 1<<53 {
			sums[i] += uint64(value)
		}
	}
	r.values[id] = sums
}

// counts resolves the difference of two readings. It uses up the second.
func counts(from, to *reading, whole bool) (branch.Counts, error) {
	resolver := table.Resolver{Evidence: branch.Exact, Counts: branch.Counts{Skipped: to.skipped}}
	short := func(cause, remedy string) {
		whole = false
		resolver.Counts.Notes = append(resolver.Counts.Notes, branch.CountsPartial.Notef("%s, so counts are lower bounds", cause).Fix(remedy))
	}
	if to.head.Full != 0 {
		short("the process has used up its room for counters", "choose less code with --include or --exclude")
	}
	if to.head.Failures != 0 {
		short("the program has frozen its global object, and cannot be switched", "")
	}
	for id, values := range to.values {
		for i, before := range from.values[id][:min(len(values), len(from.values[id]))] {
			values[i] -= min(before, values[i])
		}
	}
	if !whole {
		resolver.Evidence = branch.Partial
	}
	for _, u := range to.units {
		if to.values[u.id] == nil {
			return branch.Counts{}, errDamaged
		}
		if err := resolver.Add(u.encoded, to.values[u.id]); err != nil {
			return branch.Counts{}, err
		}
	}
	resolver.Counts.Files = gaps.Fold(resolver.Counts.Files)
	to.markUncounted(resolver.Counts.Files)
	return resolver.Counts, nil
}

func readHandedOver(file *os.File, whole bool) (branch.Counts, error) {
	to, err := read(file)
	if err != nil {
		return branch.Counts{}, err
	}
	result, err := counts(&reading{}, to, whole)
	packages.Identify(result.Files, regular.Open)
	return result, err
}

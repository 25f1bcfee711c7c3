package perfrecord

import (
	"encoding/hex"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/branchd/branchd/internal/process"
)

// MaxBuildID is the bytes of a build id that a record has room for.
const MaxBuildID = 20

// A Change is a record that is no sample. Its kind says which fields are set.
type Change struct {
	PID, Thread int
	// Parent is the process that made a FORK. It equals PID for a new thread.
	Parent int
	// Name is that of a COMM, and Execed says that it came with an exec.
	Name   string
	Execed bool
	// Mapping is that of an MMAP or MMAP2, and nil unless it is of user code.
	Mapping *Mapping
	// Lost is the count of a LOST or LOST_SAMPLES.
	Lost uint64
}

// A Mapping is executable memory. Its File is zero if the record does not tell it.
type Mapping struct {
	process.Mapping
	// Generation tells apart the files that have had one inode number. It may be 0.
	Generation uint64
	// BuildID is in hex. Only `perf record --buildid-mmap` puts one here.
	BuildID string
	// Deleted says that the file had been unlinked, so that Path may be another's.
	Deleted bool
}

// SplitID takes the struct sample_id off the end of a change, for an event with
// sample_id_all. The time is 0 if it has none, as in what perf makes up from /proc.
func (l *Layout) SplitID(body []byte) (f *Fields, time uint64) {
	start := len(body) - l.Size(unix.PERF_SAMPLE_TID|unix.PERF_SAMPLE_TIME|unix.PERF_SAMPLE_ID|
		unix.PERF_SAMPLE_STREAM_ID|unix.PERF_SAMPLE_CPU|unix.PERF_SAMPLE_IDENTIFIER)
	if start < 0 {
		return &Fields{Short: true}, 0
	}
	if l.Has(unix.PERF_SAMPLE_TIME) {
		time = order.Uint64(body[start+l.Size(unix.PERF_SAMPLE_TID):])
	}
	return &Fields{Rest: body[:start]}, time
}

// ReadChange gives the zero Change for a kind that branchd has no use for.
func ReadChange(kind uint32, misc uint16, f *Fields) (c Change) {
	switch kind {
	case unix.PERF_RECORD_MMAP, unix.PERF_RECORD_MMAP2:
		c.PID, c.Thread, c.Mapping = f.ID(), f.ID(), readMapping(kind, misc, f)
	case unix.PERF_RECORD_COMM:
		c.PID, c.Thread, c.Name = f.ID(), f.ID(), f.Text()
		c.Execed = misc&unix.PERF_RECORD_MISC_COMM_EXEC != 0
	case unix.PERF_RECORD_FORK, unix.PERF_RECORD_EXIT:
		c.PID, c.Parent, c.Thread = f.ID(), f.ID(), f.ID()
	case unix.PERF_RECORD_LOST:
		_, c.Lost = f.U64(), f.U64() // after the event's id
	case unix.PERF_RECORD_LOST_SAMPLES:
		c.Lost = f.U64()
	default:
		f.Short = false // what is not read need not be understood
	}
	return c
}

// InUser reports whether a record's header puts it in user code, and not in the kernel,
// a hypervisor or a guest.
func InUser(misc uint16) bool {
	return misc&unix.PERF_RECORD_MISC_CPUMODE_MASK == unix.PERF_RECORD_MISC_USER
}

func readMapping(kind uint32, misc uint16, f *Fields) *Mapping {
	var m Mapping
	m.Start = process.Address(f.U64())
	m.Limit = m.Start + process.Address(f.U64())
	m.Offset = process.FileOffset(f.U64())
	if kind == unix.PERF_RECORD_MMAP2 {
		if misc&unix.PERF_RECORD_MISC_MMAP_BUILD_ID == 0 {
			m.File = process.FileID{Device: unix.Mkdev(f.U32(), f.U32()), Inode: f.U64()}
			m.Generation = f.U64()
		} else if id := f.Take(4 + MaxBuildID); id != nil {
			m.BuildID = hex.EncodeToString(id[4 : 4+min(id[0], MaxBuildID)])
		}
		f.Take(8) // protection and flags
	}
	m.Path, m.Deleted = strings.CutSuffix(f.Text(), " (deleted)")
	if m.Path == "//anon" {
		m.Path = ""
	}
	if m.File.Inode == 0 && !strings.HasPrefix(m.Path, "/") { // no file backs it
		m.Offset = 0
	}
	if misc&unix.PERF_RECORD_MISC_MMAP_DATA != 0 || !InUser(misc) || m.Start >= m.Limit {
		return nil
	}
	return &m
}

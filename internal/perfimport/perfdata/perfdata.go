// Package perfdata reads what `perf record` writes, as a stream in time order. It
// knows no symbols, and opens none of the files that a recording names.
//
// A recording is a header, the attributes of its events, the kernel's records as perf
// drained them from one ring for each CPU, and "features" such as build ids. In the
// pipe format the attributes and features are records too. The layout is that of Linux's
// tools/perf/Documentation/perf.data-file-format.txt; perfrecord decodes the kernel's part.
//
// Input is untrusted: every size is checked, and memory does not grow with the samples.
package perfdata

import (
	"bufio"
	"encoding/binary"
	"time"

	"github.com/branchd/branchd/internal/perfrecord"
	"github.com/branchd/branchd/sampler"
)

// A Handler is told what happened, in order.
type Handler interface {
	Sample(*Sample)
	// Map reports new executable memory, which replaces whatever it overlaps.
	Map(pid int, m Mapping)
	// Fork reports a new process, with the mappings of its parent.
	Fork(parent, child int)
	// Exec reports that a process has dropped its mappings.
	Exec(pid int)
	// Name reports what a process is called from now on.
	Name(pid int, name string)
	// Exit reports the end of a process's last thread. Some ends go unreported.
	Exit(pid int)
}

// A Sample is one overflow of an event. Its Time is by perf's clock, and its Stack is
// empty if it was taken outside the process's own code, and has no call chain.
// InKernel is also set for a hypervisor and for a guest. Kernel is empty, as a
// recording has no names for those addresses.
type Sample struct {
	sampler.Sample
	Event  *Event
	Thread int
	// Period is the number of events that it stands for.
	Period uint64
}

// A Mapping is executable memory.
type Mapping = perfrecord.Mapping

type fields = perfrecord.Fields

var order = binary.LittleEndian

// A Reader reads one recording. Its fields are complete once Read has returned.
type Reader struct {
	Events []*Event
	// BuildIDs has, by path, the ids in hex that perf found there when the recording
	// ended. An old perf pads a short one with zeros.
	BuildIDs map[string][]string
	// Host is the name of the machine that it was made on, if it says.
	Host string
	// Duration runs from the first sample to the last. Start is the first one's time
	// of day, which is known only under `perf record -k`.
	Start    time.Time
	Duration time.Duration
	// Lost counts the records that the kernel dropped, and Late those that came too
	// late to be put in order.
	Lost, Late uint64

	in     *bufio.Reader
	offset int64 // of the next record
	end    int64 // of the records, or -1 in the pipe format
	byID   map[uint64]*Event
	clock  struct{ wall, perf uint64 } // one moment by both, in nanoseconds

	handler     Handler
	queue       queue
	threads     map[int]map[int]bool // the live ones that are known, by pid
	names       map[int]string       // by thread. They outlast it, as its last samples follow its end
	first, last uint64               // the times of samples
	losses      struct{ rings, totals, hardware uint64 }
}

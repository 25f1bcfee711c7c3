package perfdata

import (
	"fmt"

	"golang.org/x/sys/unix"

	"github.com/branchd/branchd/internal/perfrecord"
)

// An Event is one of the things that were counted, with its struct perf_event_attr.
type Event struct {
	// Name is perf's, such as "cycles:u".
	Name string
	// Type and Config say what it counts.
	Type   uint32
	Config uint64
	// Period is the events between two samples, or Frequency the samples for each
	// second. An event that only counts has neither.
	Period, Frequency uint64
	// User and Kernel say where it counts.
	User, Kernel bool
	// Branches is what its samples hold in their branch stacks.
	Branches BranchStack
	// CopiesStack marks `--call-graph dwarf`, under which the kernel finds no callers.
	// Defers marks call chains that come later, in records of their own.
	CopiesStack, Defers bool

	layout perfrecord.Layout
	// idInAll is set if other records than samples end in a struct sample_id.
	idInAll bool
}

// A BranchStack is what the hardware was asked to record.
type BranchStack int

// What ran between two records is known only under AllBranches.
const (
	NoBranches BranchStack = iota
	AllBranches
	SomeBranches // those of some kinds, such as calls
	OpenCalls    // the call stack
)

const (
	maxEvents = 1 << 14
	maxIDs    = maxSection / 8
	// A field that a later Linux adds to a sample may lie anywhere in it.
	knownSampleTypes = unix.PERF_SAMPLE_WEIGHT_STRUCT<<1 - 1
	knownReadFormats = unix.PERF_FORMAT_LOST<<1 - 1

	bitDeferCallchain = 1 << 38
)

func (r *Reader) addEvent(attr []byte, ids *fields) error {
	if len(r.Events) >= maxEvents || len(r.byID)+len(ids.Rest)/8 > maxIDs {
		return damaged("it has too many events")
	}
	f := fields{Rest: attr} // what an older Linux lacks reads as zero
	e := &Event{Type: f.U32()}
	f.U32() // the size
	e.Config, e.Period, e.layout.SampleType, e.layout.ReadFormat = f.U64(), f.U64(), f.U64(), f.U64()
	flags := f.U64()
	f.Take(24) // wakeup_events to config2
	e.layout.BranchType, e.layout.Registers = f.U64(), f.U64()

	e.Name = fmt.Sprintf("event %d:%#x", e.Type, e.Config)
	if flags&unix.PerfBitFreq != 0 {
		e.Period, e.Frequency = 0, e.Period
	}
	e.User, e.Kernel = flags&unix.PerfBitExcludeUser == 0, flags&unix.PerfBitExcludeKernel == 0
	e.idInAll = flags&unix.PerfBitSampleIDAll != 0
	e.CopiesStack, e.Defers = e.layout.Has(unix.PERF_SAMPLE_STACK_USER), flags&bitDeferCallchain != 0
	switch {
	case !e.layout.Has(unix.PERF_SAMPLE_BRANCH_STACK):
	case e.layout.BranchType&unix.PERF_SAMPLE_BRANCH_CALL_STACK != 0:
		e.Branches = OpenCalls
	// perf leaves the filter empty in the samples that it makes from a trace.
	case e.layout.BranchType&unix.PERF_SAMPLE_BRANCH_ANY != 0 || e.layout.BranchType&^unix.PERF_SAMPLE_BRANCH_HW_INDEX == 0:
		e.Branches = AllBranches
	default:
		e.Branches = SomeBranches
	}

	if e.layout.SampleType&^knownSampleTypes != 0 || e.layout.ReadFormat&^knownReadFormats != 0 {
		return refusal(fmt.Sprintf("its samples have fields that this branchd does not know (sample_type %#x, read_format %#x)", e.layout.SampleType, e.layout.ReadFormat),
			"record with fewer options, or update branchd")
	}
	if len(r.Events) > 0 && !r.Events[0].agreesWith(e) {
		return refusal("its events' records cannot be told apart", "record one event, or add --sample-identifier")
	}
	r.Events = append(r.Events, e)
	for len(ids.Rest) >= 8 {
		r.byID[ids.U64()] = e
	}
	return nil
}

// idPlace gives the distance to a record's id from the start of a sample, and from the
// end of any other record. Both are -1 if there is none.
func (e *Event) idPlace() (fromStart, fromEnd int) {
	switch {
	case e.layout.Has(unix.PERF_SAMPLE_IDENTIFIER):
		return 0, 8
	case e.layout.Has(unix.PERF_SAMPLE_ID):
		return e.layout.Size(unix.PERF_SAMPLE_IP | unix.PERF_SAMPLE_TID | unix.PERF_SAMPLE_TIME | unix.PERF_SAMPLE_ADDR),
			8 + e.layout.Size(unix.PERF_SAMPLE_STREAM_ID|unix.PERF_SAMPLE_CPU)
	}
	return -1, -1
}

func (e *Event) agreesWith(other *Event) bool {
	start, end := e.idPlace()
	otherStart, otherEnd := other.idPlace()
	return start >= 0 && start == otherStart && end == otherEnd && e.idInAll == other.idInAll
}

// eventOfSample returns nil if the sample names no known event.
func (r *Reader) eventOfSample(body []byte) *Event {
	if len(r.Events) == 1 {
		return r.Events[0]
	}
	at, _ := r.Events[0].idPlace()
	if at+8 > len(body) {
		return nil
	}
	return r.byID[order.Uint64(body[at:])]
}

// splitID takes the struct sample_id off the end of a record that is no sample.
func (r *Reader) splitID(body []byte) (f *fields, time uint64) {
	e := r.Events[0]
	if !e.idInAll {
		return &fields{Rest: body}, 0
	}
	if _, at := e.idPlace(); at > 0 && at <= len(body) {
		if named := r.byID[order.Uint64(body[len(body)-at:])]; named != nil {
			e = named
		}
	}
	return e.layout.SplitID(body)
}

package bpf

import (
	"sync"

	"github.com/cilium/ebpf"
	"github.com/cilium/ebpf/ringbuf"
)

// A ring carries the records of all the collectors of one size. It must be sized
// for every CPU, and processes share the CPUs, so one ring serves any number of them. With
// one each, memory would grow with their product, and be charged to branchd's cgroup.
type ring struct {
	size    uint32 // in bytes
	records *ebpf.Map
	users   int // guarded by rings

	mu     sync.Mutex // guards the rest, and the inboxes
	reader *ringbuf.Reader
	raw    ringbuf.Record
	// routes are by the mark that a program puts on its records. No mark is used twice.
	routes   map[uint32]route
	lastMark uint32
}

type route struct {
	to  *inbox
	tag int
}

// An inbox holds a collector's records from when anyone reads the ring until its own Drain.
type inbox struct {
	records []Record
	dropped uint64
}

var rings = struct {
	sync.Mutex
	open map[uint32]*ring
}{open: map[uint32]*ring{}}

// joinRing finds or makes a ring.
func joinRing(size uint32) (*ring, error) {
	rings.Lock()
	defer rings.Unlock()
	r := rings.open[size]
	if r == nil {
		records, err := ebpf.NewMap(&ebpf.MapSpec{Name: branchesMapRecords, Type: ebpf.RingBuf, MaxEntries: size})
		if err != nil {
			return nil, err
		}
		reader, err := newReader(records)
		if err != nil {
			records.Close()
			return nil, err
		}
		r = &ring{size: size, records: records, reader: reader, routes: map[uint32]route{}}
		rings.open[size] = r
	}
	r.users++
	return r, nil
}

// leave undoes joinRing, and ends the routes to an inbox.
func (r *ring) leave(in *inbox) {
	r.mu.Lock()
	for mark, route := range r.routes {
		if route.to == in {
			delete(r.routes, mark)
		}
	}
	r.mu.Unlock()

	rings.Lock()
	defer rings.Unlock()
	if r.users--; r.users == 0 {
		delete(rings.open, r.size)
		r.reader.Close()
		r.records.Close()
	}
}

// newRoute returns the mark of records that are to reach an inbox with a tag.
func (r *ring) newRoute(to *inbox, tag int) uint32 {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.lastMark++
	r.routes[r.lastMark] = route{to, tag}
	return r.lastMark
}

// take sorts what the ring has now into the inboxes, and empties one of them.
func (r *ring) take(in *inbox) ([]Record, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	err := drain(r.reader, &r.raw, r.sort)
	records := in.records
	in.records = nil
	return records, err
}

func (r *ring) sort(raw []byte) error {
	record, err := decodeRecord(raw)
	switch route, open := r.routes[uint32(record.Tag)]; {
	case !open: // its collector has been closed
	case len(route.to.records) >= int(r.size)/recordSize: // where a ring of its own would be full
		route.to.dropped++
	default:
		record.Tag = route.tag
		route.to.records = append(route.to.records, record)
	}
	return err
}

func (r *ring) dropped(in *inbox) uint64 {
	r.mu.Lock()
	defer r.mu.Unlock()
	return in.dropped
}

package bpf

import (
	"errors"
	"fmt"
	"os"
	"sync"
	"time"
	"unsafe"

	"github.com/cilium/ebpf"
	"github.com/cilium/ebpf/ringbuf"
)

// A ring carries the records of all the collectors of one kind and size. It must be sized
// for every CPU, and processes share the CPUs, so one ring serves any number of them. With
// one each, memory would grow with their product, and be charged to branchd's cgroup.
type ring struct {
	key     ringKey
	kind    recordKind
	records *ebpf.Map
	users   int // guarded by rings

	mu     sync.Mutex // guards the rest, and the inboxes
	reader *ringbuf.Reader
	raw    ringbuf.Record
	// routes are by the mark that a program puts on its records. No mark is used twice.
	routes   map[uint32]route
	lastMark uint32
}

type ringKey struct {
	program string
	size    int // in bytes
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
	open map[ringKey]*ring
}{open: map[ringKey]*ring{}}

// joinRing finds or makes a ring that holds about backlog records.
func joinRing(kind recordKind, backlog int) (*ring, error) {
	const smallest, largest = 64 << 10, 32 << 20
	key := ringKey{kind.program, smallest}
	for key.size < backlog*kind.size && key.size < largest {
		key.size *= 2
	}
	rings.Lock()
	defer rings.Unlock()
	r := rings.open[key]
	if r == nil {
		records, err := ebpf.NewMap(&ebpf.MapSpec{Name: stacksMapRecords, Type: ebpf.RingBuf, MaxEntries: uint32(key.size)})
		if err != nil {
			return nil, err
		}
		reader, err := ringbuf.NewReader(records)
		if err != nil {
			records.Close()
			return nil, err
		}
		reader.SetDeadline(time.Unix(1, 0)) // long past, so reads never wait
		r = &ring{key: key, kind: kind, records: records, reader: reader, routes: map[uint32]route{}}
		rings.open[key] = r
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
		delete(rings.open, r.key)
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
	err := r.sort()
	records := in.records
	in.records = nil
	return records, err
}

func (r *ring) sort() error {
	for left := r.reader.AvailableBytes() / r.kind.size; left > 0 && r.reader.AvailableBytes() > 0; {
		err := r.reader.ReadInto(&r.raw)
		if errors.Is(err, os.ErrDeadlineExceeded) {
			continue // left over from the last time that the ring ran dry
		}
		if err != nil {
			return err
		}
		if len(r.raw.RawSample) < r.kind.size {
			return fmt.Errorf("an eBPF record has %d bytes, not %d", len(r.raw.RawSample), r.kind.size)
		}
		left--
		record := r.kind.decode(unsafe.Pointer(&r.raw.RawSample[0]))
		switch route, open := r.routes[uint32(record.Tag)]; {
		case !open: // its collector has been closed
		case len(route.to.records) >= r.key.size/r.kind.size: // where a ring of its own would be full
			route.to.dropped++
		default:
			record.Tag = route.tag
			route.to.records = append(route.to.records, record)
		}
	}
	return nil
}

func (r *ring) dropped(in *inbox) uint64 {
	r.mu.Lock()
	defer r.mu.Unlock()
	return in.dropped
}

package perfdata

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"time"

	"golang.org/x/sys/unix"
)

const recordHeaderSize = 8

// The records that perf itself adds: enum perf_user_event_type.
const (
	recordAttr          = 64
	recordTracingData   = 66
	recordBuildID       = 67
	recordFinishedRound = 68
	recordAuxtraceInfo  = 70
	recordAuxtrace      = 71
	recordStatConfig    = 75
	recordFeature       = 80
	recordCompressed    = 81
	recordCompressed2   = 83
	lastRecordType      = 255 // far past the last so far
)

// Read tells h of every record, in time order. After an error, what h has is incomplete.
func (r *Reader) Read(h Handler) error {
	r.handler = h
	for {
		err := r.next()
		if errors.Is(err, io.EOF) {
			break
		}
		if err != nil {
			return err
		}
	}
	if len(r.Events) == 0 {
		return errNoEvents
	}
	r.queue.flush()
	// A ring tells of a loss with its next record, and perf of all at the end.
	r.Lost, r.Late = max(r.losses.rings, r.losses.totals)+r.losses.hardware, r.queue.late
	r.Duration = max(time.Duration(r.last-r.first), 0)
	if r.clock.wall != 0 && r.first != 0 {
		r.Start = time.Unix(0, int64(r.clock.wall+r.first-r.clock.perf))
	}
	return nil
}

// next reads one record. It returns io.EOF only between two.
func (r *Reader) next() error {
	at := r.offset
	cut := func(err error) error { return readFailure(fmt.Sprintf("the record at byte %d", at), err) }
	head, err := r.in.Peek(recordHeaderSize)
	if len(head) == 0 && errors.Is(err, io.EOF) && r.offset >= r.end {
		return io.EOF
	} else if err != nil {
		return cut(err)
	}
	kind, misc, size := (&fields{Rest: head}).Header()
	if size < recordHeaderSize || kind == 0 || kind > lastRecordType {
		if r.end < 0 && isText(head) {
			return refusal(fmt.Sprintf("text is mixed into it at byte %d", at), "under `perf record -o -`, keep other output off the pipe")
		}
		return damaged("the record at byte %d has type %d and size %d", at, kind, size)
	}
	record, err := r.in.Peek(int(size))
	if err != nil {
		return cut(err)
	}
	body, skip := record[recordHeaderSize:], int(size)
	if kind == recordTracingData { // the formats of tracepoints follow, outside its size
		skip += int((&fields{Rest: body}).U32())
	} else if err := r.decode(kind, misc, body); errors.Is(err, errShort) {
		return damaged("the record at byte %d, of type %d, is too short for its fields", at, kind)
	} else if err != nil {
		return err
	}
	r.offset += int64(skip)
	if _, err := r.in.Discard(skip); err != nil {
		return cut(err)
	}
	return nil
}

func isText(head []byte) bool {
	for _, b := range head[:2] {
		if b < '\t' || b > '~' {
			return false
		}
	}
	return true
}

var errShort = errors.New("short record")

func checkLength(f *fields) error {
	if f.Short {
		return errShort
	}
	return nil
}

func (r *Reader) decode(kind uint32, misc uint16, body []byte) error {
	if kind >= recordAttr {
		return r.decodePerfs(kind, misc, &fields{Rest: body})
	}
	if len(r.Events) == 0 {
		return errNoEvents
	}
	if kind != unix.PERF_RECORD_SAMPLE {
		f, time := r.splitID(body)
		if deliver := r.decodeChange(kind, misc, f, time); deliver != nil && !f.Short {
			r.queue.add(time, len(body), deliver)
		}
		return checkLength(f)
	}
	e := r.eventOfSample(body)
	if e == nil {
		return damaged("the sample at byte %d is of no known event", r.offset)
	}
	f := fields{Rest: body}
	s := e.decodeSample(misc, &f)
	if f.Short {
		return errShort
	}
	if s.Time != 0 {
		r.first, r.last = min(cmp.Or(r.first, s.Time), s.Time), max(r.last, s.Time)
	}
	r.queue.add(s.Time, 8*cap(s.Stack)+8*cap(s.Top)+24*cap(s.Branches), func() {
		s.ProcessName, s.ThreadName = r.names[s.PID], r.names[s.Thread]
		r.handler.Sample(s)
	})
	return nil
}

// decodePerfs reads a record that perf added to the kernel's.
func (r *Reader) decodePerfs(kind uint32, misc uint16, f *fields) error {
	switch kind {
	case recordFinishedRound:
		r.queue.endRound()
	case recordAttr:
		if len(f.Rest) < unix.PERF_ATTR_SIZE_VER0 {
			return errShort
		}
		if attr := f.Take(uint64(max(order.Uint32(f.Rest[4:]), unix.PERF_ATTR_SIZE_VER0))); !f.Short {
			return r.addEvent(attr, f)
		}
	case recordBuildID:
		r.addBuildID(misc, f)
	case recordFeature:
		// Here a feature may be announced and empty, so the records say what is refused.
		if feature := f.U64(); feature != featureBuildID && len(f.Rest) > 0 {
			return r.readFeature(feature, f)
		}
	case recordAuxtraceInfo, recordAuxtrace:
		return errTrace
	case recordStatConfig:
		return errStat
	case recordCompressed, recordCompressed2:
		return errCompressed
	}
	return checkLength(f)
}

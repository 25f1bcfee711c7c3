package perftest

import (
	"encoding/binary"
	"encoding/hex"
	"slices"

	"golang.org/x/sys/unix"
)

// A Made is a recording that is made by hand. Its one event has an id in no record, and
// its samples have an address, a thread, a time, a period, and then whatever Attr adds.
type Made struct {
	Attr    unix.PerfEventAttr
	records []byte
	ids     []byte
}

// Cycles begins a recording of user cycles, with branch stacks if a filter is given.
func Cycles(branchFilter uint64) *Made {
	m := &Made{Attr: unix.PerfEventAttr{
		Type: unix.PERF_TYPE_HARDWARE, Config: unix.PERF_COUNT_HW_CPU_CYCLES, Sample: 4000,
		Sample_type:        unix.PERF_SAMPLE_IP | unix.PERF_SAMPLE_TID | unix.PERF_SAMPLE_TIME | unix.PERF_SAMPLE_PERIOD,
		Bits:               unix.PerfBitFreq | unix.PerfBitSampleIDAll | unix.PerfBitExcludeKernel,
		Branch_sample_type: branchFilter,
	}}
	if branchFilter != 0 {
		m.Attr.Sample_type |= unix.PERF_SAMPLE_BRANCH_STACK
	}
	return m
}

// Words lays out 64-bit numbers.
func Words(words ...uint64) []byte {
	out, _ := binary.Append(nil, binary.LittleEndian, words) // numbers have a fixed size
	return out
}

func record(kind uint32, misc uint16, parts ...[]byte) []byte {
	body := slices.Concat(parts...)
	return append(Words(uint64(kind)|uint64(misc)<<32|uint64(8+len(body))<<48), body...)
}

func padded(text string) []byte { return append([]byte(text), make([]byte, 8-len(text)%8)...) }

// Add adds any record.
func (m *Made) Add(kind uint32, misc uint16, parts ...[]byte) *Made {
	m.records = append(m.records, record(kind, misc, parts...)...)
	return m
}

// Pair packs two 32-bit fields, such as a pid and a thread.
func Pair(first, second int) uint64 { return uint64(uint32(first)) | uint64(second)<<32 }

// Change adds a record of the kernel's that is no sample.
func (m *Made) Change(kind uint32, misc uint16, time uint64, parts ...[]byte) *Made {
	return m.Add(kind, misc|unix.PERF_RECORD_MISC_USER, append(parts, Words(0, time))...)
}

// Sample adds a sample in user code.
func (m *Made) Sample(pid int, time, address, period uint64, more ...uint64) *Made {
	return m.Add(unix.PERF_RECORD_SAMPLE, unix.PERF_RECORD_MISC_USER, Words(address, Pair(pid, pid), time, period), Words(more...))
}

// Map adds an executable mapping of a file that has an inode number on device 0.
func (m *Made) Map(pid int, time, start, size, offset, inode uint64, path string) *Made {
	return m.Change(unix.PERF_RECORD_MMAP2, 0, time,
		Words(Pair(pid, pid), start, size, offset, 0, inode, 0, unix.PROT_READ|unix.PROT_EXEC), padded(path))
}

// Round ends a round.
func (m *Made) Round() *Made { return m.Add(68, 0) }

// BuildID lists a file's build id as an old perf does, padded and with no size.
func (m *Made) BuildID(path, id string) *Made {
	field := make([]byte, 4+24)
	_, _ = hex.Decode(field[4:], []byte(id)) // the test's own
	m.ids = append(m.ids, record(67, unix.PERF_RECORD_MISC_USER, field, padded(path), make([]byte, 4))...)
	return m
}

func (m *Made) attr() []byte {
	m.Attr.Size = unix.PERF_ATTR_SIZE_VER5
	out, _ := binary.Append(nil, binary.LittleEndian, m.Attr) // it has a fixed size
	return out[:m.Attr.Size]
}

// Pipe gives the recording in the pipe format.
func (m *Made) Pipe() []byte {
	return slices.Concat([]byte("PERFILE2"), Words(16), record(64, 0, m.attr()), m.ids, m.records)
}

// An Event is one of several that are otherwise as Attr says. Its id is its place among them.
type Event struct {
	Name   string
	Type   uint32
	Config uint64
}

// PipeOf is Pipe with several events.
func (m *Made) PipeOf(events []Event) []byte {
	const featureEventDesc = 12
	out := slices.Concat([]byte("PERFILE2"), Words(16))
	names := Words(featureEventDesc, Pair(len(events), unix.PERF_ATTR_SIZE_VER5))
	for id, e := range events {
		m.Attr.Type, m.Attr.Config = e.Type, e.Config
		out = append(out, record(64, 0, m.attr(), Words(uint64(id)))...)
		names = slices.Concat(names, m.attr(), Words(Pair(0, len(padded(e.Name)))), padded(e.Name))
	}
	return slices.Concat(out, record(80, 0, names), m.ids, m.records)
}

// File gives the recording in the file format.
func (m *Made) File() []byte {
	const headerSize, featureBuildID = 104, 2
	attr := append(m.attr(), Words(0, 0)...)
	attrSize, size := uint64(len(attr)), uint64(len(m.records))
	header := Words(headerSize, attrSize, headerSize, attrSize, headerSize+attrSize, size, 0, 0, 1<<featureBuildID, 0, 0, 0)
	return slices.Concat([]byte("PERFILE2"), header, attr, m.records, Words(headerSize+attrSize+size+16, uint64(len(m.ids))), m.ids)
}

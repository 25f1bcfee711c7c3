package live

import (
	"bytes"
	"debug/elf"
	"encoding/binary"
	"errors"
	"fmt"
	"os"
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"github.com/branchd/branchd/branch"
	"github.com/branchd/branchd/engine"
	"github.com/branchd/branchd/engine/internal/patch"
	"github.com/branchd/branchd/engine/native/internal/image"
	"github.com/branchd/branchd/internal/object"
	"github.com/branchd/branchd/internal/process"
)

const pageSize = 4096

// A target is a process, and what is known of the image in it.
type target struct {
	process  *process.Process
	starting bool
	memory   *patch.Memory
	// stub is room for a borrowed thread's code.
	stub process.Address
	// anchor is nil in a process that has none. A fork does not pass it on.
	anchor *os.File
	// control is where a header was last known to be, or 0.
	control process.Address
	// in is the latest image that was found whole.
	in *installed
	// These are of the pauses since they were last cleared: their time, and the latest one's threads and CPU time.
	held    process.Held
	threads int
	cpu     time.Duration
	// stack is a buffer for those of threads.
	stack []byte
}

// An installed image is one that was put into a process.
type installed struct {
	*image.Record
	header *image.Header
	// slabs has no file in a forked process, where they are its parent's.
	slabs
	// missing marks the modules that were once found unloaded or changed.
	missing []bool
	// still says that it was last seen off, with no thread in a copy.
	still bool
}

// controlField is where the anchor says which control mapping is about to be made, or was.
const controlField = engine.LedgerSize

func isAnchor(r process.Region) bool {
	return image.HasMark(r.Start) && r.Limit-r.Start == pageSize && r.Rights == "---s"
}

func hasTraces(regions []process.Region) bool {
	return slices.ContainsFunc(regions, func(r process.Region) bool { return isAnchor(r) || r.Executable() && image.MayBeOwn(r.Mapping) })
}

func (t *target) open(regions []process.Region) (err error) {
	if t.memory, err = patch.Open(t.process); err != nil {
		return err
	}
	if t.stub, err = t.findStubRoom(regions); err != nil {
		return err
	}
	for _, r := range regions {
		if isAnchor(r) && t.anchor == nil {
			if t.anchor, err = t.openShared(image.Span{Start: r.Start, Limit: r.Limit}); err != nil {
				return err
			}
		} else if r.Executable() && image.MayBeOwn(r.Mapping) {
			if h, _ := image.ReadHeader(t.memory, r.Start); h != nil { // else it is another's
				t.control = r.Start
			}
		}
	}
	return nil
}

func (t *target) close() {
	if t.in != nil {
		t.in.close()
	}
	if t.anchor != nil {
		t.anchor.Close()
	}
	if t.memory != nil {
		t.memory.Close()
	}
}

// openShared opens the file behind some shared memory. The process can have mapped anything there.
func (t *target) openShared(span image.Span) (*os.File, error) {
	link := fmt.Sprintf("map_files/%x-%x", span.Start, span.Limit)
	handle, err := t.process.OpenFile(link, unix.O_PATH)
	if errors.Is(err, os.ErrPermission) {
		return nil, errNoRight
	} else if err != nil {
		return nil, err
	}
	defer handle.Close()
	return reopenShared(handle, span.Size())
}

var errNoRight = branch.WithRemedy(errors.New("its counters could not be read"), "run with sudo, or give branchd CAP_CHECKPOINT_RESTORE too")

func reopenShared(handle *os.File, size uint64) (*os.File, error) {
	var stat unix.Stat_t
	var kind unix.Statfs_t
	link := fmt.Sprint("/proc/self/fd/", handle.Fd())
	name, _ := os.Readlink(link)
	if unix.Fstat(int(handle.Fd()), &stat) != nil || unix.Fstatfs(int(handle.Fd()), &kind) != nil || kind.Type != unix.TMPFS_MAGIC ||
		stat.Mode&unix.S_IFMT != unix.S_IFREG || uint64(stat.Size) != size || name != "/dev/zero (deleted)" && name != "/memfd:brchd (deleted)" {
		return nil, image.ErrDamaged
	}
	return os.OpenFile(link, os.O_RDWR|unix.O_NONBLOCK, 0)
}

// findStubRoom looks for zeros at the end of the vDSO, or else past the executable's code. Neither is ever unloaded.
func (t *target) findStubRoom(regions []process.Region) (process.Address, error) {
	program, _ := t.process.Readlink("exe") // or only the vDSO will do
	for _, path := range []string{"[vdso]", program} {
		for _, r := range regions {
			at, found := r.Limit-process.StubSize, make([]byte, process.StubSize)
			if r.Path != path || r.Rights != "r-xp" || path == program && !t.isPastCode(r.Mapping, at) {
				continue
			}
			if err := t.memory.Read(found, at); err != nil {
				return 0, err
			} else if process.IsStub(found) || len(bytes.Trim(found, "\x00")) == 0 {
				return at, nil
			}
		}
	}
	return 0, errors.New("its code has no room for a system call of branchd's")
}

func (t *target) isPastCode(m process.Mapping, at process.Address) bool {
	file, err := t.process.OpenMapped(m)
	if err != nil {
		return false
	}
	defer file.Close()
	parsed, err := object.OpenFile(file)
	return err == nil && !slices.ContainsFunc(parsed.Segments, func(s elf.Prog64) bool {
		return elf.ProgFlag(s.Flags)&elf.PF_X != 0 && s.Off+s.Filesz > uint64(m.OffsetOf(at))
	})
}

// intended is the control mapping that the anchor names.
func (t *target) intended() (control image.Span) {
	if t.anchor != nil {
		field := make([]byte, binary.Size(control))
		_, _ = t.anchor.ReadAt(field, controlField) // or it names none
		_, _ = binary.Decode(field, binary.LittleEndian, &control)
	}
	return control
}

// refresh returns the header that is in the process now, or nil, and reads its record if that is new.
func (t *target) refresh() (*image.Header, error) {
	if err := t.stillThere(); err != nil {
		return nil, err
	}
	if t.anchor != nil {
		t.control = t.intended().Start
	}
	if t.control == 0 {
		return nil, nil
	}
	h, err := image.ReadHeader(t.memory, t.control)
	switch {
	case errors.Is(err, process.ErrExited):
		return nil, err
	case h == nil || h.State == image.Unfinished:
		return h, nil
	case t.in != nil && t.in.header.Nonce == h.Nonce:
		t.in.still = h.State == image.Off
		return h, nil
	}
	record, err := image.ReadRecord(t.memory, h, image.Budget(min(process.OwnHeadroom()/2, 2<<30)))
	if err != nil {
		return nil, err
	}
	var shared *os.File
	if t.anchor != nil {
		if shared, err = t.openShared(record.Slabs); err != nil {
			return nil, err
		}
	}
	t.adopt(record, h, shared)
	return h, nil
}

// stillThere gives process.ErrExited once the process has exited, or become another program.
func (t *target) stillThere() error {
	if !t.process.Alive() {
		return process.ErrExited
	}
	return t.memory.Read(make([]byte, 1), t.stub)
}

func (t *target) adopt(r *image.Record, h *image.Header, shared *os.File) {
	if t.in != nil {
		t.in.close()
	}
	t.in = &installed{Record: r, header: h, slabs: slabs{shared, r.Settings}, missing: make([]bool, len(r.Modules)), still: h.State <= image.Off}
}

func (t *target) setState(s image.State) error {
	t.in.still = s <= image.Off
	_, err := t.memory.WriteAt(image.Bytes(s), int64(t.control+image.StateAt))
	return err
}

var errShared = errors.New("another process shares its memory, and would not be paused with it")

// alone waits out a vfork, and refuses any longer sharing.
func (t *target) alone() error {
	for start := time.Now(); t.process.SharesMemory(); time.Sleep(time.Millisecond) {
		if time.Since(start) > 2*time.Second {
			return errShared
		}
	}
	return nil
}

// paused does some work in a pause, and again in another for as long as a thread is busy.
func (t *target) paused(work func(*process.Pause) error) error {
	const patience, longestRest = 5 * time.Second, 100 * time.Millisecond
	for start, rest := time.Now(), 200*time.Microsecond; ; rest = min(rest+rest/4, longestRest) {
		collect := holdCollector()
		held, err := t.process.WhilePaused(nil, func(pause *process.Pause) error {
			if err := t.stillThere(); err != nil {
				return err
			}
			t.threads = len(pause.Threads)
			t.cpu, _ = t.process.CPUTime() // it has not exited
			return work(pause)
		})
		collect()
		if t.held = t.held.Plus(held); !errors.Is(err, process.ErrBusy) || time.Since(start) > patience {
			return err
		}
		time.Sleep(rest)
	}
}

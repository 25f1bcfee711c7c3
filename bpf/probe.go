package bpf

import (
	"errors"
	"fmt"
	"os"
	"time"
	"unsafe"

	"github.com/cilium/ebpf"
	"github.com/cilium/ebpf/features"
	"github.com/cilium/ebpf/ringbuf"
	"golang.org/x/sys/unix"
)

//go:generate go run github.com/cilium/ebpf/cmd/bpf2go -cc clang-14 -strip llvm-strip-14 -target bpfel -type hit probe probe.c -- -Wall -Werror -nostdinc

// A Hit is one execution of a probed instruction.
type Hit struct {
	// Time is CLOCK_MONOTONIC, in nanoseconds.
	Time uint64
	CPU  int
	// Site is an index of the window's Offsets.
	Site int
	// Flags is the low 16 bits of RFLAGS, before the instruction.
	Flags uint64
}

// A Prober opens windows of uprobes, one at a time. It is not safe for concurrent use.
type Prober struct {
	objects     probeObjects
	hits, alarm *ringbuf.Reader
	raw         ringbuf.Record
	lastCPU     []byte // that map, mapped
}

// LoadProber loads the program. The error wraps os.ErrPermission if rights are
// missing, and errors.ErrUnsupported if the machine cannot run it.
func LoadProber() (*Prober, error) {
	p := &Prober{}
	if err := tryLoad(p.load, "amd64"); err != nil {
		p.Close()
		return nil, err
	}
	return p, nil
}

func (p *Prober) load() (err error) {
	if err := features.HaveBPFLinkUprobeMulti(); err != nil {
		return err
	}
	if err := loadProbeObjects(&p.objects, nil); err != nil {
		return err
	}
	if err := p.checkFilter(); err != nil {
		return err
	}
	if p.lastCPU, err = unix.Mmap(p.objects.LastCpu.FD(), 0, os.Getpagesize(), unix.PROT_READ|unix.PROT_WRITE, unix.MAP_SHARED); err != nil {
		return os.NewSyscallError("mmap", err)
	}
	if p.hits, err = ringbuf.NewReader(p.objects.Hits); err != nil {
		return err
	}
	if p.alarm, err = ringbuf.NewReader(p.objects.Alarm); err != nil {
		return err
	}
	for _, reader := range []*ringbuf.Reader{p.hits, p.alarm} {
		reader.SetDeadline(time.Unix(1, 0)) // long past, so reads never wait
	}
	return nil
}

// checkFilter refuses the first kernels with uprobe_multi, where every thread pays for a
// probe but only the main one runs the program. The change that mended that also made a
// negative pid invalid; before it, the path of a folder is what fails.
func (p *Prober) checkFilter() error {
	attr := p.linkAttr("/", -1, []uint64{0}, 0)
	_, _, errno := unix.Syscall(unix.SYS_BPF, unix.BPF_LINK_CREATE, uintptr(unsafe.Pointer(attr)), unsafe.Sizeof(*attr))
	if errno == unix.EBADF {
		return fmt.Errorf("uprobe_multi filters by thread, not by process: %w", ebpf.ErrNotSupported)
	}
	return nil
}

// drain visits the entries that a ring holds now.
func (p *Prober) drain(ring *ringbuf.Reader, visit func([]byte)) error {
	for ring.AvailableBytes() > 0 {
		err := ring.ReadInto(&p.raw)
		if errors.Is(err, os.ErrDeadlineExceeded) {
			continue // left over from the last time that the ring ran dry
		}
		if err != nil {
			return err
		}
		visit(p.raw.RawSample)
	}
	return nil
}

// collect empties both rings, once no probe is left to fill them.
func (p *Prober) collect(w *ArmedWindow) error {
	const size, header = int(unsafe.Sizeof(probeHit{})), 8
	w.Overflowed = p.hits.BufferSize()-p.hits.AvailableBytes() <= header+size
	w.Hits = make([]Hit, 0, p.hits.AvailableBytes()/(header+size))
	return errors.Join(
		p.drain(p.alarm, func([]byte) {}),
		p.drain(p.hits, func(raw []byte) {
			if len(raw) < size {
				return
			}
			if hit := (*probeHit)(unsafe.Pointer(&raw[0])); int(hit.Site) < len(w.Offsets) {
				w.Hits = append(w.Hits, Hit{Time: hit.Time, CPU: int(hit.Cpu), Site: int(hit.Site), Flags: uint64(hit.Flags)})
			}
		}),
	)
}

// Close releases the program and its rings.
func (p *Prober) Close() {
	for _, reader := range []*ringbuf.Reader{p.hits, p.alarm} {
		if reader != nil {
			reader.Close()
		}
	}
	if p.lastCPU != nil {
		_ = unix.Munmap(p.lastCPU) // it is a whole mapping
	}
	p.objects.Close()
}

package sampler

import (
	"encoding/binary"
	"os"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/branchd/branchd/internal/process"
)

// Places samples a process's present threads, often and without stacks, until their rings are full
// or stop is called. That gives the interrupted addresses in user code. It is for guesses, and so has no errors.
func Places(p *process.Process) (stop func() []process.Address) {
	const period, mostThreads, recordSize = 100_000, 256, 16
	pageSize := os.Getpagesize()
	threads, _ := p.Threads()
	threads = threads[:min(len(threads), mostThreads)]
	pages := 32
	for pages > 2 && pages*len(threads) > 256 {
		pages /= 2
	}
	attr := unix.PerfEventAttr{
		Type: unix.PERF_TYPE_SOFTWARE, Config: unix.PERF_COUNT_SW_CPU_CLOCK, Sample: period, Sample_type: unix.PERF_SAMPLE_IP,
		Bits: unix.PerfBitExcludeKernel | unix.PerfBitExcludeHv,
	}
	attr.Size = uint32(unsafe.Sizeof(attr))
	var rings [][]byte
	for _, thread := range threads {
		fd, err := unix.PerfEventOpen(&attr, thread, anyCPU, -1, unix.PERF_FLAG_FD_CLOEXEC)
		if err != nil {
			continue
		}
		// The mapping keeps the event open.
		if ring, err := unix.Mmap(fd, 0, (1+pages)*pageSize, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_SHARED); err == nil {
			rings = append(rings, ring)
		}
		unix.Close(fd)
	}
	return func() (places []process.Address) {
		for _, ring := range rings {
			// Nothing is ever taken out, so it has not wrapped.
			head := (*unix.PerfEventMmapPage)(unsafe.Pointer(&ring[0])).Data_head
			for data := ring[pageSize:][:min(head, uint64(pages*pageSize))]; len(data) >= recordSize; {
				if binary.NativeEndian.Uint32(data) == unix.PERF_RECORD_SAMPLE {
					places = append(places, process.Address(binary.NativeEndian.Uint64(data[8:])))
				}
				data = data[min(max(int(binary.NativeEndian.Uint16(data[6:])), 8), len(data)):]
			}
			_ = unix.Munmap(ring) // it is mapped
		}
		return places
	}
}

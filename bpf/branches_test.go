package bpf

import (
	"bytes"
	"encoding/binary"
	"os"
	"runtime"
	"testing"
	"unsafe"

	"github.com/cilium/ebpf"

	"github.com/branchd/branchd/internal/testenv"
)

func loadOnSelf(t *testing.T) *Collector {
	c, err := LoadCollector(1)
	if err != nil && (os.Geteuid() != 0 || runtime.GOARCH != "amd64") {
		testenv.Missing(t, "needs eBPF: "+err.Error())
	}
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(c.Close)
	return c
}

// inject sends entries through the kernel as if hardware had recorded them, so that the
// path can be checked on a machine that records none.
func inject(t *testing.T, c *Collector, times int, address uint64, entries []byte) {
	injector, err := c.loadProgram(branchesProgBranchdInject)
	if err != nil {
		t.Fatal(err)
	}
	defer injector.Close()
	var pinner runtime.Pinner
	defer pinner.Unpin()
	pinner.Pin(&entries[0])
	arguments := [3]uint64{address, uint64(uintptr(unsafe.Pointer(&entries[0]))), uint64(len(entries))}
	for range times {
		if _, err := injector.Run(&ebpf.RunOptions{Context: arguments}); err != nil {
			t.Fatal(err)
		}
	}
}

func TestInjectedRecordsComeThroughTheKernel(t *testing.T) {
	c := loadOnSelf(t)
	var entries []byte
	for i := range uint64(40) {
		entries, _ = binary.Append(entries, binary.NativeEndian, [3]uint64{i, 100 + i, 1}) // it has a fixed size
	}
	const sent = 200 // more than the ring holds
	inject(t, c, sent, 0x401000, entries)
	var read uint64
	err := c.Drain(func(r Record) {
		if read++; !bytes.Equal(r.Entries, entries[:32*24]) || r.Address != 0x401000 || r.PID != os.Getpid() {
			t.Fatalf("got %+v, want the newest 32", r)
		}
	})
	if lost, _ := c.Lost(); err != nil || lost == 0 || read+lost != sent {
		t.Errorf("%d read and %d lost of %d: %v", read, lost, sent, err)
	}
}

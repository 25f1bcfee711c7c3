package image

import (
	"bytes"
	"encoding/binary"
	"io"
	"reflect"
	"strings"
	"testing"

	"golang.org/x/arch/x86/x86asm"
)

// This is why a kill cannot tear a site.
func TestFormsDifferWithinOnePage(t *testing.T) {
	for site := Address(PageSize - SiteSize); site <= PageSize; site++ {
		on, off := Form(site, true), Form(site, false)
		start := Switched(site)
		for i := range on {
			at := site + Address(i)
			if switched := at >= start && at < start+SwitchedSize; switched != (on[i] != off[i]) || switched && at/PageSize != start/PageSize {
				t.Errorf("the site at %#x differs, or is switched across a page edge, at byte %d", site, i)
			}
		}
	}
}

func TestEveryFormIsOneInstruction(t *testing.T) {
	for f, want := range map[form]x86asm.Op{onForm: x86asm.INC, offForm: x86asm.NOP, splitOffForm: x86asm.TEST} {
		if got, err := x86asm.Decode(append(f[:], 1, 2, 3, 4), 64); err != nil || got.Op != want || got.Len != SiteSize {
			t.Errorf("% x is %v of %d bytes (%v)", f, got, got.Len, err)
		}
	}
}

// linked returns code at 0x1000 with two sites, and an ADDQ $2 to something else between them.
func linked() (*Table, []byte) {
	code := make([]byte, 2*PageSize)
	for at, target := range map[int]int{16: 0x9000, 32: 0x9010, PageSize - 2: 0x9008} {
		copy(code[at:], append(binary.LittleEndian.AppendUint32([]byte(compiledPrefix), uint32(target-0x1000-at-SiteSize)), 2))
	}
	table := &Table{Self: 0x5000, Counters: 0x9000, CounterCount: 2, Units: []Unit{{1, []byte("unit")}}}
	table.switchOff(code, 0x1000)
	return table, code
}

func reader(data []byte) func([]byte) error {
	return func(b []byte) error {
		_, err := io.ReadFull(bytes.NewReader(data), b)
		return err
	}
}

func TestOnlyCountersBecomeSites(t *testing.T) {
	table, code := linked()
	if want := []Address{0x1010, 0x1ffe}; !reflect.DeepEqual(table.Sites, want) || !IsCompiledSite(code[32:]) || len(table.Checksums) != 2 {
		t.Fatalf("got sites %#x in %d pages, want %#x in 2", table.Sites, len(table.Checksums), want)
	}
	for _, site := range table.Sites {
		if table.Inspect(site, code[site-0x1000:]) != (SiteState{Intact: true}) {
			t.Errorf("%#x is not a site that is off", site)
		}
	}
	if read, err := ReadTable(reader(table.encode())); err != nil || !reflect.DeepEqual(read, table) {
		t.Errorf("read back %+v (%v), want %+v", read, err, table)
	}
}

func TestNewerTableIsRefused(t *testing.T) {
	table, _ := linked()
	data := table.encode()
	data[len(tableMagic)]++
	if _, err := ReadTable(reader(data)); err == nil || !strings.Contains(err.Error(), "upgrade") {
		t.Errorf("got %v", err)
	}
}

func FuzzReadTable(f *testing.F) {
	table, _ := linked()
	f.Add(table.encode())
	f.Fuzz(func(t *testing.T, data []byte) {
		table, err := ReadTable(reader(data))
		if err != nil {
			return
		}
		for _, span := range table.Spans() {
			if span.Size < 1 || span.Start%PageSize+Address(span.Size) > PageSize {
				t.Errorf("a span of %d bytes at %#x leaves its page", span.Size, span.Start)
			}
		}
	})
}

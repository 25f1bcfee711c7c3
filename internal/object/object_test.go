package object

import (
	"bytes"
	"debug/elf"
	"errors"
	"os"
	"testing"

	"github.com/branchd/branchd/internal/process"
)

func openSelf(t *testing.T) (content []byte, want *elf.File) {
	content, err := os.ReadFile("/proc/self/exe")
	if err == nil {
		want, err = elf.NewFile(bytes.NewReader(content))
	}
	if err != nil {
		t.Fatal(err)
	}
	return content, want
}

func TestSectionsAndAddressesAreThoseOfDebugELF(t *testing.T) {
	content, want := openSelf(t)
	f, err := Open(bytes.NewReader(content), int64(len(content)))
	if err != nil {
		t.Fatal(err)
	}
	for _, name := range []string{".text", ".rodata", ".data"} {
		s := want.Section(name)
		stored := content[s.Offset:][:s.Size]
		if got, err := f.Section(name).ReadAll(s.Size); err != nil || !bytes.Equal(got, stored) {
			t.Errorf("%s: got %d bytes of %d: %v", name, len(got), s.Size, err)
		}
		if _, err := f.Section(name).ReadAll(s.Size - 1); err == nil {
			t.Errorf("%s is read past the bound", name)
		}
		address, _ := f.AddressOf(process.FileOffset(s.Offset))
		offset, _ := f.OffsetOf(address)
		if address != Address(s.Addr) || offset != process.FileOffset(s.Offset) {
			t.Errorf("%s is at %#x and offset %#x, want %#x and %#x", name, address, offset, s.Addr, s.Offset)
		}
		if loaded := make([]byte, s.Size); f.ReadLoaded(loaded, address) != nil || !bytes.Equal(loaded, stored) {
			t.Errorf("%s is not what is loaded at its address", name)
		}
	}
}

func TestFileThatShrinksGivesErrors(t *testing.T) {
	content, want := openSelf(t)
	text := want.Section(".text")
	f, err := Open(bytes.NewReader(content[:text.Offset+8]), int64(len(content)))
	if err != nil {
		t.Fatal(err)
	}
	if f.ReadLoaded(make([]byte, 16), Address(text.Addr)) == nil {
		t.Error("code past the end was read")
	}
	c := f.LoadedAt(Address(text.Addr)).At(8)
	if c.U64() != 0 || !c.Failed() {
		t.Error("a cursor read past the end")
	}
	if _, err := Open(bytes.NewReader(content[:8]), 8); !errors.Is(err, ErrNotELF) {
		t.Errorf("8 bytes give %v", err)
	}
}

package x86_test

import (
	"bufio"
	"bytes"
	"debug/elf"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/branchd/branchd/internal/object"
	"github.com/branchd/branchd/internal/object/symbol"
	"github.com/branchd/branchd/internal/object/x86"
	"github.com/branchd/branchd/internal/testenv"
)

var extraFile = flag.String("file", "", "hold this ELF `file` to objdump too")

// The C library is stripped and full of AVX-512, and this test's own binary is Go.
func TestAgainstObjdump(t *testing.T) {
	if runtime.GOARCH != "amd64" {
		t.Skip("needs x86-64 programs")
	}
	libc, err := exec.Command(testenv.NeedProgram(t, "gcc"), "-print-file-name=libc.so.6").Output()
	if err != nil {
		t.Fatal(err)
	}
	self, err := os.Executable()
	if err != nil {
		t.Fatal(err)
	}
	holdToObjdump(t, strings.TrimSpace(string(libc)), 2<<20)
	holdToObjdump(t, self, 256<<10)
	if *extraFile != "" {
		holdToObjdump(t, *extraFile, 1<<30)
	}
}

// holdToObjdump compares the functions in the first limit bytes of a file's text.
func holdToObjdump(t *testing.T, path string, limit uint64) {
	file, err := os.Open(path)
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		t.Fatal(err)
	}
	headers, err := elf.NewFile(file)
	if err != nil {
		t.Fatal(err)
	}
	symbols, err := symbol.Open(file, info.Size())
	if err != nil {
		t.Fatal(err)
	}
	text := headers.Section(".text")
	end := text.Addr + min(text.Size, limit)
	listing, reader := objdump(t, path, end), symbols.CodeReader()
	var clean, unclean, wrong int
	for address := text.Addr; address < end; address++ {
		offset, _ := symbols.OffsetOf(object.Address(address))
		code, err := reader.FunctionAt(offset)
		if err != nil || uint64(code.Address)+uint64(len(code.Bytes)) > end {
			continue
		}
		address = uint64(code.Address) + uint64(len(code.Bytes)) - 1
		f, err := x86.Decode(code.Bytes, code.Address)
		if err != nil {
			t.Log(err)
			unclean++
			continue
		}
		clean++
		for _, in := range f.Instructions {
			if words := listing[uint64(in.Address)]; !agrees(in, words) {
				t.Errorf("%s at %#x: got %q (% x) of kind %d, objdump has %q", path, in.Address, in.Text(), in.Bytes, in.Kind, words)
				if wrong++; wrong == 10 {
					t.FailNow()
				}
				break
			}
		}
	}
	t.Logf("%s: %d functions are clean and %d are not", path, clean, unclean)
	if clean < 300 || unclean > clean/100 {
		t.Error("too few are clean")
	}
}

// objdump gives each instruction's words by its address, without prefixes.
func objdump(t *testing.T, path string, end uint64) map[uint64][]string {
	out, err := exec.Command(testenv.NeedProgram(t, "objdump"), "-dz", "-j.text", "--no-show-raw-insn", fmt.Sprint("--stop-address=", end), path).Output()
	if err != nil {
		t.Fatal(err)
	}
	listing := map[uint64][]string{}
	for lines := bufio.NewScanner(bytes.NewReader(out)); lines.Scan(); {
		place, text, _ := strings.Cut(lines.Text(), ":\t")
		if address, err := strconv.ParseUint(strings.TrimSpace(place), 16, 64); err == nil {
			listing[address] = slices.DeleteFunc(strings.Fields(text), func(word string) bool {
				return slices.Contains([]string{"notrack", "bnd", "repz", "data16", "rex.W", "addr32", "cs", "ds"}, word)
			})
		}
	}
	return listing
}

func agrees(in x86.Instruction, words []string) bool {
	if len(words) == 0 {
		return false
	}
	name := words[0]
	indirect := len(words) > 1 && words[1][0] == '*'
	switch {
	case indirect && name == "jmp":
		return in.Kind == x86.IndirectJump
	case indirect && name == "call":
		return in.Kind == x86.IndirectCall
	case name[0] == 'j' || name == "call" || strings.HasPrefix(name, "loop"):
		return in.Direct() && in.Text() == name+" 0x"+strings.TrimPrefix(words[1], "0x")
	}
	return in.Kind == map[string]x86.Kind{"ret": x86.Return, "syscall": x86.Syscall, "int": x86.Syscall, "int3": x86.Trap, "ud1": x86.Trap, "ud2": x86.Trap, "hlt": x86.Trap}[name]
}

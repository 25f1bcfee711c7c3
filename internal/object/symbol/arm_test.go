package symbol

import (
	"debug/dwarf"
	"debug/elf"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/branchd/branchd/internal/object"
	"github.com/branchd/branchd/internal/testenv"
)

func TestStubsOfARM64AreNamedAtEachInstruction(t *testing.T) {
	testenv.NeedProgram(t, "ld.lld-14")
	dir := t.TempDir()
	source, library := filepath.Join(dir, "calls.c"), filepath.Join(dir, "calls.so")
	if err := os.WriteFile(source, []byte("void first(void), second(void); void calls(void) { first(); second(); }"), 0o600); err != nil {
		t.Fatal(err)
	}
	// Stubs with a landing pad and authentication are longer.
	for flags, instructions := range map[string]int{"none": 4, "standard -Wl,-z,pac-plt": 6} {
		words := strings.Fields("--target=aarch64-linux-gnu -fuse-ld=lld-14 -nostdlib -shared -mbranch-protection=" + flags)
		run(t, nil, "clang-14", append(words, "-o", library, source)...)
		f, got := open(t, read(t, library)), ""
		var addresses []object.Address
		for s := f.SectionHeader(".plt"); uint64(4*len(addresses)) < s.Size; {
			addresses = append(addresses, object.Address(s.Addr)+object.Address(4*len(addresses)))
		}
		places, err := f.ResolveAddresses(addresses, nil)
		for _, frames := range places {
			got += frames[0].Function
		}
		if want := strings.Repeat(pltGlue, 8) + strings.Repeat("first@plt", instructions) + strings.Repeat("second@plt", instructions); got != want {
			t.Errorf("with %s: got %s, want %s: %v", flags, got, want, err)
		}
	}
}

func TestGoRuntimeOfARM64AgreesWithDWARF(t *testing.T) {
	program := filepath.Join(t.TempDir(), "program")
	run(t, []string{"GOARCH=arm64", "CGO_ENABLED=0"}, "go", "build", "-o", program, "../../stacks/testdata/spin")
	offsets := fieldOffsets(t, program)
	got, _ := open(t, read(t, program)).GoRuntime(false)
	if got.CurG != offsets["runtime.m.curg"] || got.SchedBP != offsets["runtime.g.sched"]+offsets["runtime.gobuf.bp"] || got.CurG == 0 || got.Morestack == 0 || got.Cgocall == 0 {
		t.Errorf("got %+v, and DWARF has %v", got, offsets)
	}
	// The eBPF program takes these for granted.
	fixed := [...]uint32{offsets["runtime.g.m"], offsets["runtime.g.sched"] + offsets["runtime.gobuf.pc"], offsets["runtime.gobuf.bp"] - offsets["runtime.gobuf.lr"]}
	if fixed != [...]uint32{48, 64, 8} {
		t.Errorf("g.m, g.sched.pc and the distance from lr to bp are %v", fixed)
	}
}

// fieldOffsets lists those of the runtime's g, m and gobuf.
func fieldOffsets(t *testing.T, program string) map[string]uint32 {
	file, err := elf.Open(program)
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	data, err := file.DWARF()
	if err != nil {
		t.Fatal(err)
	}
	offsets, within := map[string]uint32{}, ""
	for r := data.Reader(); ; {
		entry, _ := r.Next()
		if entry == nil {
			return offsets
		}
		name := fmt.Sprint(entry.Val(dwarf.AttrName))
		if offset, isField := entry.Val(dwarf.AttrDataMemberLoc).(int64); !isField {
			within = name
		} else if within == "runtime.g" || within == "runtime.m" || within == "runtime.gobuf" {
			offsets[within+"."+name] = uint32(offset)
		}
	}
}

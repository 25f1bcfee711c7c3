package symbol

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/branchd/branchd/internal/object"
)

func TestStubsAgreeWithObjdump(t *testing.T) {
	for _, flags := range [][]string{{"-no-pie"}, {"-Wl,-z,ibtplt"}, {"-Wl,-z,now"}, {"-fuse-ld=gold"}} {
		t.Run(flags[0], func(t *testing.T) {
			program := filepath.Join(t.TempDir(), "stubs")
			run(t, nil, "gcc", append(flags, "-O2", "-o", program, "testdata/stubs.c")...)
			addresses, want := stubsOf(t, program)
			got, err := open(t, read(t, program)).ResolveAddresses(addresses, nil)
			if err != nil || !slices.Contains(want, "puts@plt") || !slices.Contains(want, "chosen@plt") {
				t.Fatalf("objdump has %q: %v", want, err)
			}
			for i, frames := range got {
				if len(frames) != 1 || frames[0].Function != want[i] {
					t.Errorf("at %#x: got %v, want %s", addresses[i], frames, want[i])
				}
			}
		})
	}
}

// stubsOf lists the instructions of a program's stubs, with objdump's names.
func stubsOf(t *testing.T, program string) (addresses []object.Address, names []string) {
	var name string
	for line := range strings.Lines(run(t, nil, "objdump", "-d", "--no-show-raw-insn", program)) {
		var address object.Address
		if label, isLabel := strings.CutSuffix(line, ">:\n"); isLabel {
			if _, name, _ = strings.Cut(label, "<"); strings.HasPrefix(name, "*ABS*") && strings.HasSuffix(name, "@plt") {
				name = "chosen@plt" // objdump does not name an ifunc
			}
		} else if _, err := fmt.Sscanf(line, " %x:", &address); err == nil && strings.HasSuffix(name, "@plt") {
			addresses, names = append(addresses, address), append(names, name)
		}
	}
	return addresses, names
}

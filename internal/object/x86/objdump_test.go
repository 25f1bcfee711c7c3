package x86_test

import (
	"cmp"
	"debug/elf"
	"flag"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/branchd/branchd/internal/object"
	"github.com/branchd/branchd/internal/object/symbol"
	"github.com/branchd/branchd/internal/object/unwind"
	"github.com/branchd/branchd/internal/object/x86"
	"github.com/branchd/branchd/internal/testenv"
)

var otherFiles = flag.String("files", "", "hold the ELF files at or under these `paths`, such as /usr/bin:/usr/lib, to objdump")

// The C library is stripped and full of AVX-512, and this test's own binary is Go.
func TestAgainstObjdump(t *testing.T) {
	if runtime.GOARCH != "amd64" {
		t.Skip("needs x86-64 programs")
	}
	libc, err := exec.Command(testenv.NeedProgram(t, "gcc"), "-print-file-name=libc.so.6").Output()
	check(t, err)
	self, err := os.Executable()
	check(t, err)
	for path, limit := range map[string]object.Address{strings.TrimSpace(string(libc)): 2 << 20, self: 256 << 10} {
		var sum tally
		sum.holdToObjdump(t, path, limit)
		if t.Logf("%s: %+v", path, sum); sum.accepted < 300 || sum.refused > sum.accepted/100 {
			t.Error("too few functions are accepted")
		}
	}
}

func TestOtherFilesAgainstObjdump(t *testing.T) {
	if *otherFiles == "" {
		t.Log("-files names more files to compare")
	}
	var sum tally
	for _, root := range filepath.SplitList(*otherFiles) {
		check(t, filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
			if err == nil && entry.Type().IsRegular() && isProgram(path) {
				sum.holdToObjdump(t, path, 1<<40)
			}
			return err
		}))
	}
	t.Logf("%+v", sum)
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// isProgram reports an executable or a library for x86-64.
func isProgram(path string) bool {
	file, err := elf.Open(path)
	if err != nil {
		return false
	}
	defer file.Close()
	return file.Class == elf.ELFCLASS64 && file.Machine == elf.EM_X86_64 && (file.Type == elf.ET_EXEC || file.Type == elf.ET_DYN)
}

// A tally counts files, functions, and the instructions of those that the decoder accepts.
type tally struct{ files, accepted, refused, instructions, differing int }

// holdToObjdump compares the functions that lie within limit bytes of a file's first.
func (sum *tally) holdToObjdump(t *testing.T, path string, limit object.Address) {
	opened, err := os.Open(path)
	check(t, err)
	defer opened.Close()
	info, err := opened.Stat()
	check(t, err)
	file, err := symbol.Open(opened, info.Size())
	check(t, err)
	all := functionsOf(file)
	if all = slices.DeleteFunc(all, func(b bounds) bool { return b.start == b.end }); len(all) == 0 {
		return
	}
	sum.files++
	whole := bounds{all[0].start, min(all[len(all)-1].end, all[0].start+limit)}
	sweep := objdump(t, path, whole)
	defer sweep.close()
	for _, b := range all {
		code := make([]byte, b.end-b.start)
		if b.end > whole.end || file.ReadLoaded(code, b.start) != nil {
			continue
		}
		f, err := x86.Decode(code, b.start)
		if err != nil {
			t.Logf("%s: %v", path, err)
			sum.refused++
			continue
		}
		sum.accepted++
		sum.instructions += len(f.Instructions)
		if err := compareFunction(t, path, f, sweep); err != nil {
			t.Errorf("%s: %v", path, err)
			if sum.differing++; sum.differing == 200 {
				t.FailNow()
			}
		}
	}
}

type bounds struct{ start, end object.Address }

func functionsOf(file *symbol.File) (all []bounds) {
	for f := range file.GoFunctions {
		all = append(all, bounds{f.Start, f.Start + object.Address(f.Size)})
	}
	unwind.Open(file.File).Functions(func(f unwind.Function, _ []object.Address, _ bool) bool {
		all = append(all, bounds{f.Start, f.Start + object.Address(f.Size)})
		return true
	})
	slices.SortFunc(all, func(a, b bounds) int { return cmp.Compare(a.start, b.start) })
	return slices.Compact(all)
}

func compareFunction(t *testing.T, path string, f *x86.Function, l *listing) error {
	if !l.seek(f.Start()) { // data before the function has put the sweep out of step
		l = objdump(t, path, bounds{f.Start(), f.End()})
		defer l.close()
		l.seek(f.Start())
	}
	const fwait = "\x9b"
	for i, in := range f.Instructions {
		if i > 0 && string(f.Instructions[i-1].Bytes) == fwait && l.address > in.Address {
			continue // objdump shows the two as one
		}
		if l.address != in.Address {
			return fmt.Errorf("an instruction starts at %#x, and objdump's at %#x", in.Address, l.address)
		}
		if what := parseLine(l.text).differs(in); what != "" {
			return fmt.Errorf("at %#x (% x), the %s is not that of %q", in.Address, in.Bytes, what, l.text)
		}
		l.next()
	}
	if l.address < f.End() {
		return fmt.Errorf("objdump has one more instruction, at %#x", l.address)
	}
	return nil
}

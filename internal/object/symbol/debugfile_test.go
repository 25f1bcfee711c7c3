package symbol

import (
	"bytes"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/branchd/branchd/internal/object/symfs"
	"github.com/branchd/branchd/internal/testenv"
)

// shell runs commands in a folder that has a program as "full", and stripped as "shipped".
func shell(t testing.TB, program, commands string) (dir string) {
	t.Helper()
	dir = t.TempDir()
	run(t, nil, "sh", "-ec", `cd "$0"; cp "$1" full; strip -o shipped full; mkdir -p symfs/deep; `+commands, dir, program)
	return dir
}

func resolveShipped(t *testing.T, dir, program string) ([][]Frame, error) {
	t.Helper()
	_, offsets := textOf(t, program)
	shipped := filepath.Join(dir, "shipped")
	return open(t, read(t, shipped)).Resolve(offsets, &DebugSearch{Path: shipped, Open: os.Open, Symfs: symfs.New(filepath.Join(dir, "symfs"))})
}

func wantFramesOf(t *testing.T, dir, program string) {
	t.Helper()
	_, offsets := textOf(t, program)
	want, _ := open(t, read(t, program)).Resolve(offsets, nil)
	got, err := resolveShipped(t, dir, program)
	if err != nil || len(want) == 0 {
		t.Fatalf("%d places: %v", len(want), err)
	}
	for i := range want {
		if len(want[i]) == 0 || !slices.EqualFunc(got[i], want[i], func(a, b Frame) bool { return a.Frame == b.Frame && a.Column == b.Column }) {
			t.Fatalf("at %#x:\n got %v\nwant %v", offsets[i], got[i], want[i])
		}
	}
}

const splitByDWZ = "cp full twin; dwz $five -m common -M elsewhere/common full twin; mv full symfs/deep/a; "

func TestEachFormOfDebugFileGivesTheSameFrames(t *testing.T) {
	for _, c := range []struct{ name, id, needs, commands string }{
		{"a copy under another name", "0xabcdef01", "", "cp shipped symfs; mv full symfs/deep/other"},
		{"a copy without a build id", "none", "", "mv full symfs/shipped"},
		{"DWARF before symbols", "0xabcdef01", "", "strip -g -o symfs/shipped full; objcopy --only-keep-debug full symfs/deep/a"},
		{"zstd", "0xabcdef01", "", "objcopy --only-keep-debug --compress-debug-sections=zstd full symfs/deep/a; readelf -t symfs/deep/a | grep -q ZSTD"},
		{"dwz", "0xabcdef01", "dwz", splitByDWZ + "objcopy --compress-debug-sections common symfs/b"},
		{"dwz beside the program", "0xabcdef01", "dwz", splitByDWZ + "mv symfs/deep/a shipped; mkdir elsewhere; mv common elsewhere"},
		{"dwz for DWARF 5", "0xabcdef01", "dwz", "five=-5; " + splitByDWZ + "mv common symfs/b"},
	} {
		t.Run(c.name, func(t *testing.T) {
			if c.needs != "" {
				testenv.NeedProgram(t, c.needs)
			}
			program := shapesWithID(t, c.id)
			wantFramesOf(t, shell(t, program, c.commands), program)
		})
	}
}

func TestACopyWithOtherCodeIsNotUsed(t *testing.T) {
	program := shapesWithID(t, "none")
	dir, other := shell(t, program, ""), read(t, program)
	_, offsets := textOf(t, program)
	other[offsets[0]]++
	write(t, filepath.Join(dir, "symfs/shipped"), other)
	if got, _ := resolveShipped(t, dir, program); len(slices.Concat(got...)) > 0 {
		t.Errorf("it gave %v", got)
	}
}

func TestAMissingSupplementIsNamed(t *testing.T) {
	testenv.NeedProgram(t, "dwz")
	program := shapesWithID(t, "0xabcdef01")
	got, err := resolveShipped(t, shell(t, program, splitByDWZ+"cp twin symfs/common"), program)
	if err == nil || !strings.Contains(err.Error(), "elsewhere/common") || !hasFunction(got, "shapes::total") {
		t.Errorf("got %v, and %d frames", err, len(slices.Concat(got...)))
	}
}

func hasFunction(resolved [][]Frame, name string) bool {
	return slices.ContainsFunc(slices.Concat(resolved...), func(f Frame) bool { return f.Function == name })
}

const embedSymbols = "objcopy --only-keep-debug full mini; strip -g mini; xz $level mini; objcopy --add-section .gnu_debugdata=mini.xz shipped"

func TestMiniDebugInfo(t *testing.T) {
	testenv.NeedProgram(t, "xz")
	program := shapesWithID(t, "0xabcdef01")
	dir := shell(t, program, embedSymbols)
	if got, err := resolveShipped(t, dir, program); err != nil || !hasFunction(got, "shapes::total") {
		t.Errorf("got %v, and %d frames", err, len(slices.Concat(got...)))
	}
	for name, content := range map[string]string{
		"holds over 24 MiB": "head -c 26M /dev/zero | xz -0",
		"dictionary size":   "echo | xz --lzma2=dict=96MiB,mf=hc3",
		"not an ELF file":   "echo | xz",
	} {
		dir := shell(t, program, content+" >bad; objcopy --add-section .gnu_debugdata=bad shipped")
		if _, err := resolveShipped(t, dir, program); err == nil || !strings.Contains(err.Error(), name) {
			t.Errorf("%s: got %v", name, err)
		}
	}
}

func TestLargeCompressedDWARFIsKeptOutOfMemory(t *testing.T) {
	program := shapesWithID(t, "0xabcdef01")
	padded := func(noise int) (dir string) {
		padding, random := make([]byte, 26<<20), rand.NewChaCha8([32]byte{})
		_, _ = random.Read(padding[:noise]) // it never fails
		path := filepath.Join(t.TempDir(), "padding")
		write(t, path, padding)
		return shell(t, program, "objcopy --dump-section .debug_str=str full; cat "+path+" >>str; objcopy --update-section .debug_str=str full;"+
			"objcopy --compress-debug-sections=zstd full shipped")
	}
	dir := padded(1 << 20)
	wantFramesOf(t, dir, program)
	units := openUnits(open(t, read(t, filepath.Join(dir, "shipped"))).File, nil)
	defer units.close()
	if inMemory, onDisk := units.size(); inMemory != 0 || onDisk < 26<<20 {
		t.Errorf("%d bytes are in memory, and %d on disk", inMemory, onDisk)
	}
	got, err := resolveShipped(t, padded(64<<10), program)
	if err == nil || !strings.Contains(err.Error(), "compressed over 64 times") || !hasFunction(got, "shapes::total") {
		t.Errorf("a bomb gives %v, and %d frames", err, len(slices.Concat(got...)))
	}
}

// FuzzFile has a seed for each parser. It is its own debug file and supplement too.
func FuzzFile(f *testing.F) {
	testenv.NeedProgram(f, "dwz")
	testenv.NeedProgram(f, "xz")
	program := filepath.Join(f.TempDir(), "stubs")
	run(f, nil, "gcc", "-g", "-O2", "-Wl,-z,ibtplt", "-o", program, "testdata/stubs.c")
	for _, commands := range []string{
		"cp full shipped", embedSymbols, "objcopy --compress-debug-sections=zstd full shipped",
		splitByDWZ + "mv twin shipped", "five=-5; " + splitByDWZ + "mv twin shipped",
	} {
		f.Add(read(f, filepath.Join(shell(f, program, commands), "shipped")))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		offsets := spread(0x1000, 0x1200, 64)
		exercise(t, data, offsets)
		if file, err := Open(bytes.NewReader(data), int64(len(data))); err == nil {
			file.DebugID()
			r := newResolver(file, nil)
			defer r.close()
			r.supplement.File = file.File
			_, _ = r.resolve(file.addressesOf(offsets))
		}
	})
}

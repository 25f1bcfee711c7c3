package stacks

import (
	"debug/elf"
	"encoding/binary"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"testing"

	"github.com/branchd/branchd/internal/object/unwind"
	"github.com/branchd/branchd/internal/process"
	"github.com/branchd/branchd/internal/testenv"
	"github.com/branchd/branchd/sampler"
)

const (
	codeStart, generatedStart = 0x100000, 0x200000
	stackStart                = 0x300000
)

// mapARM64 gives a space the functions of package unwind's tests, and some generated code.
func mapARM64(t *testing.T, in *tracker, s *space) (functions map[string]uint64) {
	testenv.NeedProgram(t, "ld.lld-14")
	path := filepath.Join(t.TempDir(), "library")
	cmd := exec.Command(testenv.NeedProgram(t, "clang-14"), "--target=aarch64-linux-gnu", "-fuse-ld=lld-14", "-nostdlib", "-shared", "-Wl,--no-rosegment",
		"-o", path, "../object/unwind/testdata/arm64.s")
	if output, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, output)
	}
	id, library := process.FileID{Inode: 1}, &file{path: path}
	in.files.hold(library, func() (*os.File, error) { return os.Open(path) })
	in.files.byID[id] = library
	s.insert(in.files.mapping(process.Mapping{Start: codeStart, Limit: generatedStart, File: id, Path: path}))
	s.insert(in.files.mapping(process.Mapping{Start: generatedStart, Limit: stackStart}))
	parsed, err := elf.NewFile(library.handle)
	if err != nil {
		t.Fatal(err)
	}
	symbols, _ := parsed.Symbols() // else no walk comes out right
	functions = map[string]uint64{}
	for _, symbol := range symbols {
		functions[symbol.Name] = codeStart + symbol.Value
	}
	return functions
}

func TestWalksOfARM64(t *testing.T) {
	arch = unwind.ARM64
	defer func() { arch = unwind.Host() }()
	in := newTracker(Options{})
	defer in.close()
	s := in.space(1)
	f := mapARM64(t, in, s)
	// These are return addresses, but for the first two.
	leaf, generated, signed, unpointed, sigreturn := f["leaf"]+8, uint64(generatedStart+8), f["signed"]+16, f["unpointed"]+16, f["sigreturn"]
	for name, c := range map[string]struct {
		bp, link uint64
		stack    map[int]uint64 // by offset
		want     []uint64
		end      sampler.WalkEnd
	}{
		"a leaf, a record at the foot of its frame, and none": {
			link: signed, stack: map[int]uint64{32 + 8: unpointed, 32 + 96 + 4104: signed},
			want: []uint64{leaf, signed, unpointed, signed}, end: sampler.Whole,
		},
		"generated code whose frame goes on above its record": {
			bp: stackStart + 16, stack: map[int]uint64{16: stackStart + 192, 24: signed, 40: generated, 200: unpointed},
			want: []uint64{generated, signed, unpointed}, end: sampler.Whole,
		},
		"a signal in a leaf": {
			link: sigreturn, stack: map[int]uint64{32 + 552: signed, 32 + 560: stackStart + 5000, 32 + 568: leaf},
			want: []uint64{leaf, sigreturn, leaf + 1, signed}, end: sampler.Whole,
		},
		"a handler that is known only by its frame pointer": {
			bp: stackStart, stack: map[int]uint64{0: stackStart + 64 + 4688, 8: sigreturn, 64 + 552: signed, 64 + 560: stackStart + 5000, 64 + 568: leaf, 64 + 4696: signed},
			want: []uint64{generated, sigreturn, leaf + 1, signed}, end: sampler.Whole,
		},
		"a leaf that seems to have made a call": {link: leaf + 4, want: []uint64{leaf, leaf + 4}, end: sampler.Broken},
	} {
		rest := &sampler.Rest{Copy: make([]byte, 8<<10)}
		rest.Registers[unwind.SP], rest.Registers[unwind.BP], rest.Registers[unwind.LR] = stackStart, c.bp, c.link
		for at, value := range c.stack {
			binary.LittleEndian.PutUint64(rest.Copy[at:], value)
		}
		sample := &sampler.Sample{Stack: []process.Address{process.Address(c.want[0])}, End: sampler.Unfinished, Rest: rest}
		in.finishWalk(s, sample)
		if !slices.EqualFunc(sample.Stack, c.want, func(a process.Address, b uint64) bool { return uint64(a) == b }) || sample.End != c.end {
			t.Errorf("%s: got %x and end %d, want %x and %d", name, sample.Stack, sample.End, c.want, c.end)
		}
	}
}

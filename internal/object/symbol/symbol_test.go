package symbol

import (
	"bytes"
	"crypto/sha256"
	"debug/elf"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/branchd/branchd/internal/process"
	"github.com/branchd/branchd/internal/testenv"
)

func run(t testing.TB, env []string, name string, args ...string) string {
	t.Helper()
	cmd := exec.Command(testenv.NeedProgram(t, name), args...)
	cmd.Env = append(os.Environ(), env...)
	var stderr bytes.Buffer
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		t.Fatalf("%s: %v\n%s", cmd, err, &stderr)
	}
	return string(out)
}

func read(t testing.TB, path string) []byte {
	t.Helper()
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return data
}

func open(t testing.TB, data []byte) *File {
	t.Helper()
	f, err := Open(bytes.NewReader(data), int64(len(data)))
	if err != nil {
		t.Fatal(err)
	}
	return f
}

// built holds the programs that the tests share, and must not change.
var built string

func TestMain(m *testing.M) {
	var err error
	if built, err = os.MkdirTemp("", "symbol"); err != nil {
		panic(err)
	}
	defer os.RemoveAll(built)
	m.Run()
}

// buildOnce returns the path of a program, and has build make it if it is the first to ask.
func buildOnce(command []string, build func(program string)) string {
	program := filepath.Join(built, fmt.Sprintf("%x", sha256.Sum256(fmt.Append(nil, command))))
	if _, err := os.Stat(program); err != nil {
		build(program)
	}
	return program
}

func write(t testing.TB, path string, data []byte) string {
	t.Helper()
	if err := os.WriteFile(path, data, 0o644); err != nil {
		t.Fatal(err)
	}
	return path
}

// copyOf is for a test that changes a program.
func copyOf(t testing.TB, program string) string {
	t.Helper()
	return write(t, filepath.Join(t.TempDir(), "shapes"), read(t, program))
}

func buildGo(t testing.TB, toolchain string, flags ...string) string {
	t.Helper()
	return buildOnce(append([]string{toolchain}, flags...), func(program string) { compileGo(t, program, toolchain, flags) })
}

func compileGo(t testing.TB, program, toolchain string, flags []string) {
	t.Helper()
	dir := t.TempDir()
	// Outside the module, which an old toolchain would refuse.
	write(t, filepath.Join(dir, "main.go"), read(t, "testdata/self/main.go"))
	var env []string
	if toolchain != "" {
		env = []string{"GOTOOLCHAIN=" + toolchain}
		probe := exec.Command("go", "version")
		probe.Dir, probe.Env = dir, append(os.Environ(), env...)
		if probe.Run() != nil {
			testenv.Missing(t, "needs "+toolchain)
		}
	}
	run(t, env, "go", slices.Concat([]string{"-C", dir, "build", "-o", program}, flags, []string{"main.go"})...)
}

func TestGoAgreesWithItsRuntime(t *testing.T) {
	for _, c := range []struct {
		name, toolchain string
		flags           []string
	}{
		{"stripped", "", []string{"-ldflags=-s -w"}},
		{"external stripped PIE", "", []string{"-buildmode=pie", "-ldflags=-s -w -linkmode=external"}},
		{"1.27", "go1.27.3", []string{"-ldflags=-s -w"}},
		{"1.20", "go1.20.14", []string{"-ldflags=-s -w"}},
	} {
		t.Run(c.name, func(t *testing.T) {
			if strings.Contains(c.name, "external") {
				testenv.NeedProgram(t, "gcc")
			}
			checkAgainstRuntime(t, buildGo(t, c.toolchain, c.flags...))
		})
	}
}

func checkAgainstRuntime(t *testing.T, program string) {
	var offsets []process.FileOffset
	var want []string
	for line := range strings.Lines(run(t, nil, program)) {
		offset, frames, _ := strings.Cut(strings.TrimSpace(line), "\t")
		n, _ := strconv.ParseUint(offset, 10, 64)
		offsets, want = append(offsets, process.FileOffset(n)), append(want, frames)
	}
	resolved, err := open(t, read(t, program)).Resolve(offsets, nil)
	if err != nil {
		t.Fatal(err)
	}
	shape := regexp.MustCompile(`\[.*\]`) // runtime.Frame shortens it; profiles do not
	// An old runtime gives only the innermost frame.
	expands := strings.Contains(strings.Join(want, ""), "\t")
	inlined, wrappers, strays := 0, 0, 0
	for i, frames := range resolved {
		var got []string
		for j, f := range frames {
			if f.Wrapper {
				wrappers++
			}
			if j == 0 || !f.Wrapper {
				got = append(got, fmt.Sprintf("%s %s:%d %d", shape.ReplaceAllString(f.Function, "[...]"), f.File, f.Line, f.StartLine))
			}
		}
		// The runtime puts some inlined code in its caller, at the inlined line.
		if last := len(frames) - 1; last > 0 && want[i] != got[0] &&
			want[i] == fmt.Sprintf("%s %s:%d %d", shape.ReplaceAllString(frames[last].Function, "[...]"), frames[0].File, frames[0].Line, frames[last].StartLine) {
			strays++
			continue
		}
		if text := strings.Join(got, "\t"); len(got) == 0 || text != want[i] && (expands || got[0] != want[i]) {
			t.Fatalf("at %#x:\n got %s\nwant %s", offsets[i], text, want[i])
		}
		if len(got) > 1 {
			inlined++
		}
	}
	if len(offsets) < 3000 || inlined < 300 || wrappers == 0 || wrappers > len(offsets)/10 || strays > len(offsets)/100 {
		t.Errorf("%d addresses, %d inlined, %d in wrappers, %d strays", len(offsets), inlined, wrappers, strays)
	}
}

// textOf lists the addresses of a program's own functions, and their file offsets.
func textOf(t testing.TB, program string) (addresses []string, offsets []process.FileOffset) {
	t.Helper()
	f, err := elf.Open(program)
	if err != nil {
		t.Fatal(err)
	}
	defer f.Close()
	symbols, _ := f.Symbols()
	text := f.Section(".text")
	for _, s := range symbols {
		if elf.ST_TYPE(s.Info) == elf.STT_FUNC && s.Name != "_start" && s.Value-text.Addr < text.Size {
			for a := s.Value; a < s.Value+s.Size; a += 3 {
				addresses, offsets = append(addresses, fmt.Sprintf("%#x", a)), append(offsets, process.FileOffset(a-text.Addr+text.Offset))
			}
		}
	}
	return addresses, offsets
}

func buildShapes(t testing.TB, compiler string, flags ...string) string {
	t.Helper()
	return buildOnce(append([]string{compiler}, flags...), func(program string) {
		run(t, nil, compiler, append(flags, "-O2", "-o", program, "testdata/shapes.cc")...)
	})
}

// shapesWithID only links anew for each build id.
func shapesWithID(t testing.TB, id string) string {
	t.Helper()
	return buildOnce([]string{"build id", id}, func(program string) {
		run(t, nil, "g++", "-Wl,--build-id="+id, "-o", program, shapesObject(t))
	})
}

func shapesObject(t testing.TB) string {
	t.Helper()
	return buildShapes(t, "g++", "-g", "-c")
}

func TestDWARFAgreesWithLLVM(t *testing.T) {
	for _, build := range [][]string{
		{"g++", "-gdwarf-5"},
		{"g++", "-gdwarf-4", "-gz", "-no-pie"},
		{"g++", "-gdwarf-5", "-flto"},
		{"clang++-14", "-gdwarf-5", "-ffunction-sections", "-Wl,--gc-sections"},
	} {
		t.Run(strings.Join(build, " "), func(t *testing.T) {
			program := buildShapes(t, build[0], build[1:]...)
			addresses, offsets := textOf(t, program)
			answers := strings.Split(run(t, nil, "llvm-symbolizer-14", append([]string{"--functions=none", "-e", program}, addresses...)...), "\n\n")
			resolved, err := open(t, read(t, program)).Resolve(offsets, nil)
			if err != nil {
				t.Fatal(err)
			}
			sawInlinedMethod := false
			for i, frames := range resolved {
				var got, want []string
				for _, f := range frames {
					got = append(got, fmt.Sprintf("%s:%d", f.File, f.Line))
					sawInlinedMethod = sawInlinedMethod || f.Function == "shapes::Square::area" && f.Symbol == "_ZNK6shapes6Square4areaEv" && f.StartLine == 10
				}
				for line := range strings.Lines(answers[i]) {
					want = append(want, filepath.Clean(strings.TrimPrefix(line[:strings.LastIndexByte(line, ':')], "??")))
				}
				if !slices.Equal(got, want) {
					t.Fatalf("at %s:\n got %v\nwant %v", addresses[i], got, want)
				}
			}
			if !sawInlinedMethod {
				t.Error("shapes::Square::area is nowhere")
			}
		})
	}
}

func TestStrippedAndSeparateDebugFiles(t *testing.T) {
	for _, id := range []string{"none", "0xabcdef01"} {
		t.Run("build id "+id, func(t *testing.T) {
			program := copyOf(t, shapesWithID(t, id))
			_, offsets := textOf(t, program)
			root := t.TempDir()
			debugFile := filepath.Join(root, "usr/lib/debug/.build-id/ab/cdef01.debug")
			if id == "none" {
				debugFile = filepath.Join(root, "bin/.debug/shapes.dbg")
			}
			if err := os.MkdirAll(filepath.Dir(debugFile), 0o755); err != nil {
				t.Fatal(err)
			}
			search := &DebugSearch{Path: "/bin/shapes", Open: func(path string) (*os.File, error) { return os.Open(root + path) }}
			total := func() (named, withLine bool) {
				resolved, err := open(t, read(t, program)).Resolve(offsets, search)
				if err != nil {
					t.Fatal(err)
				}
				for _, f := range slices.Concat(resolved...) {
					if f.Function == "shapes::total" {
						named, withLine = true, withLine || f.Line == 18
					}
				}
				return named, withLine
			}
			run(t, nil, "objcopy", "--only-keep-debug", program, program+".dbg")
			run(t, nil, "objcopy", "--strip-debug", program)
			if named, withLine := total(); !named || withLine {
				t.Errorf("with a symbol table alone: named %v, with a line %v", named, withLine)
			}
			run(t, nil, "cp", program+".dbg", debugFile)
			run(t, nil, "objcopy", "--strip-all", "--add-gnu-debuglink="+debugFile, program)
			if _, withLine := total(); !withLine {
				t.Error("the debug file was not used")
			}
			run(t, nil, "cp", os.Args[0], debugFile)
			if named, _ := total(); named {
				t.Error("a stripped program has names from a file that does not match")
			}
		})
	}
}

// exercise reads all that can be read, and returns the number of frames.
func exercise(t testing.TB, data []byte, offsets []process.FileOffset) int {
	f, err := Open(bytes.NewReader(data), int64(len(data)))
	if err != nil {
		return 0
	}
	for _, offset := range offsets {
		f.FrameSize(offset)
	}
	f.FunctionStarts(offsets)
	resolved, _ := f.Resolve(offsets, nil)
	if len(resolved) != len(offsets) {
		t.Fatalf("%d results for %d offsets", len(resolved), len(offsets))
	}
	return len(slices.Concat(resolved...))
}

func spread(from, to, n int) (offsets []process.FileOffset) {
	for offset := from; offset < to; offset += (to - from) / n {
		offsets = append(offsets, process.FileOffset(offset))
	}
	return offsets
}

func TestDamageCostsOnlyNames(t *testing.T) {
	for name, c := range map[string]struct {
		program string
		offsets []process.FileOffset
	}{
		"C++": {shapesWithID(t, "0xabcdef01"), spread(0x1000, 0x1800, 50)},
		"Go":  {buildGo(t, "", "-ldflags=-s -w"), spread(0x1000, 0x80000, 50)},
	} {
		data := read(t, c.program)
		parsed, err := elf.NewFile(bytes.NewReader(data))
		if err != nil {
			t.Fatal(err)
		}
		sound, changed := exercise(t, data, c.offsets), 0
		random := rand.New(rand.NewPCG(1, 2))
		damaged := slices.Clone(data)
		for range 300 {
			start, size := 0, 1024 // the headers
			if s := parsed.Sections[random.IntN(len(parsed.Sections))]; s.FileSize > 0 && s.Type != elf.SHT_NOBITS {
				start, size = int(s.Offset), int(s.FileSize)
			} else if random.IntN(2) == 0 {
				start, size = len(data)-2048, 2048
			}
			for range 1 + size>>random.IntN(12)/8 {
				damaged[start+random.IntN(size)] = []byte{0, 0xff, byte(random.Uint32())}[random.IntN(3)]
			}
			if exercise(t, damaged, c.offsets) != sound {
				changed++
			}
			copy(damaged[start:], data[start:start+size])
		}
		if sound < 25 || changed == 0 {
			t.Errorf("%s: %d frames when sound, and damage showed %d times", name, sound, changed)
		}
	}
}

func TestTruncatedWhileOpen(t *testing.T) {
	program := copyOf(t, buildGo(t, "", "-ldflags=-s -w"))
	file, err := os.Open(program)
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	f, err := Open(file, int64(len(read(t, program))))
	if err != nil || !f.IsGo() {
		t.Fatalf("not opened as Go: %v", err)
	}
	if err := os.Truncate(program, 0x3000); err != nil {
		t.Fatal(err)
	}
	if resolved, _ := f.Resolve(spread(0x1000, 0x80000, 50), nil); len(slices.Concat(resolved...)) > 0 {
		t.Errorf("frames from nowhere: %v", resolved)
	}
}

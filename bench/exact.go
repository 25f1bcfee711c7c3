package main

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"
)

// The sections on --exact need libpython3.11-dev, zlib1g-dev, liblzma-dev, libzstd-dev, libsqlite3-dev, bolt-16 and valgrind.

var nativeWorkloads = []string{"zlib", "lzma", "zstd", "sqlite", "python3"}

var nativeLibraries = []string{"-lz", "-llzma", "-lzstd", "-lsqlite3"}

// nativeProgram has Python linked in, as /usr/bin/python3 has.
func (b *bench) nativeProgram() string {
	path := b.path("libraries")
	if _, err := os.Stat(path); err != nil {
		output(exec.Command("gcc", slices.Concat([]string{"-O2", "-no-pie", "-rdynamic", "-o", path, "native/libraries.c", "-l:libpython3.11.a"}, nativeLibraries, []string{"-lexpat", "-lm"})...))
	}
	return path
}

func (b *bench) startNative(name string, words ...string) *variant {
	cmd := exec.Command(words[0], append(words[1:], output(exec.Command("go", "env", "GOROOT")))...)
	cmd.Dir, cmd.Env = b.dir, append(cmd.Environ(), "GOCOVERDIR="+b.dir, "PYTHONHASHSEED=0", "PYTHONHOME=/usr")
	return b.startVariant(name, cmd)
}

// attachExact keeps a variant at work until it is counted, as a service would be. It returns the function that ends the window.
func (b *bench) attachExact(v *variant, workload string, flags ...string) (end func()) {
	attach := exec.Command(b.branchd, slices.Concat([]string{"attach", "--exact", v.pid, "-d", "1h", "-o", b.path(v.pid + ".pb.gz")}, flags)...)
	attach.Stderr = os.Stderr
	one, _ := v.slice(workload, 1, 1)
	rounds := 1 + int(800*time.Millisecond/one)
	b.start(attach)
	for range 600 {
		// Its threads must be there when the first moment's samples begin.
		v.slice(workload, 1, rounds)
		if b.isLeased(v.pid) {
			return func() {
				must(0, attach.Process.Signal(syscall.SIGINT))
				must(0, attach.Wait())
			}
		}
	}
	panic("attach did not begin")
}

func (b *bench) isLeased(pid string) bool {
	status, _ := exec.Command(b.branchd, "counters", "status", pid).Output()
	return strings.Contains(string(status), "leased")
}

// exactTable has new processes for each workload, since an attachment's first moment sees only one.
func (b *bench) exactTable(title, program string, workloads []string, threads int) {
	printTable(fmt.Sprintf("%s, %d thread(s)", title, threads), []string{"A/A", "on", "after"}, workloads, func(workload string) (ratios [][]float64) {
		b.do(section{run: func(b *bench) {
			plain, same, on, after := b.startNative("plain", program), b.startNative("A/A", program), b.startNative("on", program), b.startNative("after", program)
			b.attachExact(after, workload)()
			end := b.attachExact(on, workload)
			ratios = inPairs(plain, []*variant{same, on, after}, workload, threads)
			end()
		}})
		return ratios
	})
}

func (b *bench) exact() {
	for _, threads := range []int{1, 2} {
		b.exactTable("--exact, native", b.nativeProgram(), nativeWorkloads, threads)
		b.exactTable("--exact, Go", b.plainWorkloads(), goWorkloads, threads)
	}
}

// exactPeers sets each against the plain build that it starts from.
func (b *bench) exactPeers() {
	// BOLT takes one file, with its relocations. With Python in it, what BOLT 16 writes does not run.
	linked, instrumented := b.path("linked"), b.path("instrumented")
	output(exec.Command("gcc", slices.Concat([]string{"-O2", "-DWITHOUT_PYTHON", "-o", linked, "native/libraries.c", "-Wl,--emit-relocs,-Bstatic"}, nativeLibraries, []string{"-Wl,-Bdynamic", "-lm"})...))
	output(exec.Command("/usr/lib/llvm-16/bin/llvm-bolt", linked, "-instrument", "-instrumentation-file", b.path("bolt.fdata"), "-o", instrumented))
	built := filepath.Join(must(os.UserCacheDir()), "branchd-bench")
	if _, err := os.Stat(filepath.Join(built, "covered")); err != nil {
		output(exec.Command("native/from-source", built))
	}
	program := b.nativeProgram()
	for _, threads := range []int{1, 2} {
		compare := func(name string, workloads []string, plain string, peer ...string) {
			b.do(section{run: func(b *bench) {
				printRatios(fmt.Sprintf("%d thread(s)", threads), b.startNative("plain", plain), []*variant{b.startNative(name, peer...)}, workloads, threads)
			}})
		}
		compare("llvm-bolt -instrument", nativeWorkloads[:4], linked, instrumented)
		compare("gcc --coverage", nativeWorkloads[:4], filepath.Join(built, "source"), filepath.Join(built, "covered"))
		compare("go build -cover", goWorkloads, b.plainWorkloads(), b.coveredWorkloads("atomic"))
		all := *pairs
		*pairs = 1 // each takes seconds
		compare("callgrind", nativeWorkloads, program, "valgrind", "-q", "--tool=callgrind", "--collect-jumps=yes", "--dump-instr=yes", program)
		*pairs = all
	}
}

package lbr

import (
	"bytes"
	"debug/elf"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/branchd/branchd/branch"
	"github.com/branchd/branchd/internal/object"
	"github.com/branchd/branchd/internal/object/symbol"
	"github.com/branchd/branchd/internal/process"
	"github.com/branchd/branchd/internal/testenv"
	"github.com/branchd/branchd/sampler"
)

// A program is testdata/code.s, assembled.
type program struct {
	content   []byte
	symbols   *symbol.File
	addresses map[string]process.Address // at run time
	names     map[uint64]string          // by ELF address
}

const loadBias = 0x7f0000000000

func assemble(t testing.TB) *program {
	t.Helper()
	if runtime.GOARCH != "amd64" {
		t.Skip("needs an x86-64 assembler")
	}
	path := filepath.Join(t.TempDir(), "code.so")
	if out, err := exec.Command(testenv.NeedProgram(t, "gcc"), "-nostdlib", "-shared", "-o", path, "testdata/code.s").CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	content, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	p := &program{content: content, names: map[uint64]string{0: "?"}}
	p.addresses = map[string]process.Address{"kernel": 0xffffffff81000000, "jit": 0x1000}
	if p.symbols, err = symbol.Open(bytes.NewReader(content), int64(len(content))); err != nil {
		t.Fatal(err)
	}
	file, err := elf.NewFile(bytes.NewReader(content))
	if err != nil {
		t.Fatal(err)
	}
	labels, _ := file.Symbols()
	for _, label := range labels {
		if label.Value != 0 {
			p.addresses[label.Name], p.names[label.Value] = process.Address(loadBias+label.Value), label.Name
		}
	}
	p.addresses["inside"] = p.addresses["head"] + 2
	return p
}

// stack reads records such as "coin>odd again>head!", oldest first. "!" marks a misprediction.
func (p *program) stack(text string) []sampler.BranchRecord {
	words := strings.Fields(text)
	stack := make([]sampler.BranchRecord, len(words))
	for i, word := range words {
		word, missed := strings.CutSuffix(word, "!")
		from, to, _ := strings.Cut(word, ">")
		stack[len(words)-1-i] = sampler.BranchRecord{From: p.addresses[from], To: p.addresses[to], Mispredicted: missed}
	}
	return stack
}

// loaded is the program in memory, and a Space.
type loaded struct {
	*program
	*Tally
	file *File
}

func (p *program) load() *loaded {
	l := &loaded{program: p, Tally: NewTally()}
	l.file = l.Open(bytes.NewReader(p.content), p.symbols, func(process.FileOffset) *branch.Location { return &branch.Location{} })
	return l
}

func (l *loaded) Find(address process.Address) (*File, process.FileOffset) {
	if offset, ok := l.symbols.OffsetOf(object.Address(address - loadBias)); ok {
		return l.file, offset
	}
	return nil, 0
}

func (l *loaded) Place(address process.Address) *branch.Location {
	return &branch.Location{Address: uint64(address)}
}

func (l *loaded) result() (samples branch.Samples) {
	l.file.Close()
	l.Export(&samples)
	return samples
}

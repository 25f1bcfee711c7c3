package unwind

import (
	"bytes"
	"debug/elf"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/branchd/branchd/internal/object"
	"github.com/branchd/branchd/internal/testenv"
)

func openARM64(t *testing.T) (*Table, map[string]object.Symbol) {
	testenv.NeedProgram(t, "ld.lld-14")
	path := filepath.Join(t.TempDir(), "library")
	cmd := exec.Command(testenv.NeedProgram(t, "clang-14"), "--target=aarch64-linux-gnu", "-fuse-ld=lld-14", "-nostdlib", "-shared", "-o", path, "testdata/arm64.s")
	if output, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, output)
	}
	data := read(t, path)
	file, err := object.Open(bytes.NewReader(data), int64(len(data)))
	if err != nil {
		t.Fatal(err)
	}
	table, symbols, functions := Open(file), file.SymbolTable(elf.SHT_SYMTAB), map[string]object.Symbol{}
	for s := range symbols.Functions {
		functions[symbols.Name(s.NameAt)] = s
	}
	if len(functions) != 6 {
		t.Fatalf("the functions, among which no mapping symbol belongs, are %v", functions)
	}
	return table, functions
}

func TestRulesOfARM64(t *testing.T) {
	table, functions := openARM64(t)
	at := func(offset int32) Slot { return Slot{Where: AtCFA, Offset: offset} }
	for _, c := range []struct {
		function    string
		instruction object.Address
		want        Rule
	}{
		{"leaf", 0, ARM64.Frameless},
		{"leaf", 2, Rule{Kind: Call, Base: SP, Offset: 32, Return: ARM64.Frameless.Return}},
		{"signed", 3, Rule{Kind: Call, Base: SP, Offset: 96, Return: at(-88), BP: at(-96), Record: true}},
		{"signed", 6, ARM64.Frameless},
		{"unpointed", 3, Rule{Kind: Call, Base: SP, Offset: 4112, Return: at(-8)}},
		{"sized", 3, Rule{Kind: Call, Base: BP, Offset: 32, Return: at(-24), BP: at(-32), Record: true}},
		{"elsewhere", 0, Rule{Kind: Call, Base: SP, Return: Slot{Where: InRegister, Register: 15}}},
		{"clone", 1, ARM64.Frameless},
		{"clone", 2, Rule{Kind: Clone}},
	} {
		if got, _ := table.RuleAt(functions[c.function].Start + 4*c.instruction); got != c.want {
			t.Errorf("instruction %d of %s has\n%+v, want\n%+v", c.instruction, c.function, got, c.want)
		}
	}
}

func TestInferenceAgreesWithTablesOnARM64(t *testing.T) {
	table, functions := openARM64(t)
	for _, name := range []string{"leaf", "signed", "unpointed", "sized"} {
		f := functions[name]
		for at := f.Start; at < f.Start+object.Address(f.Size); at += 4 {
			want, _ := table.RuleAt(at)
			if name == "unpointed" && at+4 == f.Start+object.Address(f.Size) {
				want = Rule{} // and not that of the function which follows
			}
			got, until := table.Infer(at + 3) // as a return address is looked up
			if last, _ := table.Infer(until - 1); got != want || last != got && last.Kind != NoRule {
				t.Errorf("instruction %d of %s has\n%+v and at its end\n%+v, want\n%+v", (at-f.Start)/4, name, got, last, want)
			}
		}
	}
}

func TestEachRegisterOfARM64HasItsOwnPlace(t *testing.T) {
	values := make([]uint64, Registers)
	for i := range values {
		values[i] = 100 + uint64(i)
	}
	r, seen := ARM64.Arrange(values), map[uint64]bool{0: true}
	for _, value := range r {
		seen[value] = true
	}
	if got := [...]uint64{r[AX], r[R9], r[BP], r[LR], r[SP], r[PC]}; got != [...]uint64{100, 119, 129, 130, 131, 132} || len(seen) != Registers+1 {
		t.Errorf("they are arranged as %v", r)
	}
}

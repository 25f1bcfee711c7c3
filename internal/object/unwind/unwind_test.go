package unwind

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/branchd/branchd/internal/object"
	"github.com/branchd/branchd/internal/testenv"
)

const source = `#include <stdio.h>
#include <stdlib.h>
__attribute__((noinline)) int aligned(int n) { char b[64] __attribute__((aligned(64))), v[n]; fgets(b, 9, stdin); fgets(v, n, stdin); return b[1] + v[1]; }
__attribute__((noinline)) int early(int n) { if (n < 2) return n; int a = rand(), b = rand(); return early(n - a) * b + a; }
int main(int n, char **v) { return aligned(n) + early(n); }
`

func build(t testing.TB, flags ...string) string {
	testenv.NeedProgram(t, "gcc")
	path := filepath.Join(t.TempDir(), "program")
	cmd := exec.Command("gcc", append([]string{"-O2", "-w", "-xc", "-", "-o", path}, flags...)...)
	cmd.Stdin = strings.NewReader(source)
	if output, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, output)
	}
	return path
}

func read(t testing.TB, path string) []byte {
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return data
}

var names = strings.Fields("rax rdx rcx rbx rsi rdi rbp rsp r8 r9 r10 r11 r12 r13 r14 r15 rip other")

// spell writes a slot as readelf does.
func (s Slot) spell() string {
	return map[Where]string{Unchanged: "u", Undefined: "u", AtCFA: fmt.Sprintf("c%+d", s.Offset), AtRegister: "exp", InRegister: fmt.Sprint("r", s.Register)}[s.Where]
}

func TestRulesAreThoseThatReadelfGives(t *testing.T) {
	testenv.NeedProgram(t, "readelf")
	testenv.NeedProgram(t, "gcc")
	libc, _ := exec.Command("gcc", "-print-file-name=libc.so.6").Output()
	for name, path := range map[string]string{
		"libc":           strings.TrimSpace(string(libc)),
		"without header": build(t, "-Wl,--no-eh-frame-hdr"),
		".debug_frame":   build(t, "-g", "-gz", "-fno-asynchronous-unwind-tables"),
	} {
		data := read(t, path)
		file, err := object.Open(bytes.NewReader(data), int64(len(data)))
		if err != nil {
			t.Fatal(err)
		}
		listing, err := exec.Command("readelf", "--debug-dump=frames-interp,no-follow-links", path).Output()
		if err != nil {
			t.Fatal(err)
		}
		table, rows := Open(file), 0
		var columns []string
		var start, end uint64
		for line := range strings.Lines(string(listing)) {
			var fields []string
			for _, field := range strings.Fields(line) {
				if field[0] != '(' { // a register's name, after its number
					fields = append(fields, field)
				}
			}
			switch {
			case len(fields) < 3:
				start, end = 0, 0
			case fields[0] == "LOC":
				columns = fields
			case strings.Contains(line, " FDE "):
				_, _ = fmt.Sscanf(fields[5], "pc=%x..%x", &start, &end)
			default:
				address, _ := strconv.ParseUint(fields[0], 16, 64)
				if address < start || address >= end {
					continue
				}
				rule, _ := table.RuleAt(object.Address(address))
				if rule.Kind == Signal {
					continue
				}
				if f, _ := table.FunctionAt(object.Address(address)); f != (Function{object.Address(start), end - start}) {
					t.Fatalf("%s: at %#x the function is %x", name, address, f)
				}
				got := map[string]string{"CFA": fmt.Sprintf("%s%+d", names[rule.Base], rule.Offset), "ra": rule.Return.spell(), "rbp": rule.BP.spell(), "rbx": rule.BX.spell()}
				for i, column := range columns {
					want := fields[i]
					if value, known := got[column]; known && value != want && column+want != "CFAexp" || rule.Kind == NoRule {
						t.Fatalf("%s: got %+v for %q\n%s", name, rule, columns, line)
					}
				}
				rows++
			}
		}
		if rows < 20 {
			t.Errorf("%s: only %d rows were compared", name, rows)
		}
	}
}

func TestAPLTStubHasPushedAWordInItsLastBytes(t *testing.T) {
	data := read(t, build(t, "-fcf-protection=none", "-Wl,-z,lazy"))
	file, err := object.Open(bytes.NewReader(data), int64(len(data)))
	if err != nil {
		t.Fatal(err)
	}
	stub := object.Address(file.SectionHeader(".plt").Addr) + 16
	for at, want := range map[object.Address][2]int{0: {8, 11}, 10: {8, 11}, 11: {16, 16}, 16: {8, 27}} {
		if rule, until := Open(file).RuleAt(stub + at); rule.Kind != Call || [2]int{int(rule.Offset), int(until - stub)} != want {
			t.Errorf("at %d: got %+v until %d, want %v", at, rule, until-stub, want)
		}
	}
}

func TestPaddingHasTheRuleOfTheNextEntry(t *testing.T) {
	path := build(t, "-falign-functions=64")
	data := read(t, path)
	file, err := object.Open(bytes.NewReader(data), int64(len(data)))
	if err != nil {
		t.Fatal(err)
	}
	table := Open(file)
	symbols, _ := exec.Command("nm", path).Output()
	var early object.Address
	for line := range strings.Lines(string(symbols)) {
		if strings.HasSuffix(line, " early\n") {
			_, _ = fmt.Sscanf(line, "%x", &early) // else the function is not found
		}
	}
	before, found := table.FunctionAt(early - 64)
	if !found {
		t.Fatal("no function stands before early")
	}
	if rule, until := table.Infer(before.Start + object.Address(before.Size)); rule != Frameless || until != early {
		t.Errorf("got %+v until %#x, want a function's first rule until %#x", rule, until, early)
	}
}

func TestInferredRulesAreThoseOfTheTable(t *testing.T) {
	testenv.NeedProgram(t, "gcc")
	libc, _ := exec.Command("gcc", "-print-file-name=libc.so.6").Output()
	data := read(t, strings.TrimSpace(string(libc)))
	file, err := object.Open(bytes.NewReader(data), int64(len(data)))
	if err != nil {
		t.Fatal(err)
	}
	table, text := Open(file), file.SectionHeader(".text")
	var all, inferred, wrong int
	for address := object.Address(text.Addr); address < object.Address(text.Addr+text.Size); address += 397 {
		want, _ := table.RuleAt(address)
		in, _ := table.instructionAround(address)
		if want.Kind != Call || want.Base != SP || strings.Contains(in.Text(), "nop") { // padding never runs
			continue
		}
		got, _ := table.Infer(address)
		if all++; got.Kind == NoRule {
			continue
		}
		// A table goes on giving the place of a register that has been popped.
		if inferred++; got.Base == SP && got.Offset != want.Offset || got.BP != want.BP && got.BP != (Slot{}) {
			wrong++
			t.Logf("at %#x: got %+v, want %+v", address, got, want)
		}
	}
	t.Logf("of %d rules, %d were inferred and %d of those are wrong", all, inferred, wrong)
	if inferred < all*9/10 || wrong > inferred/200 {
		t.Fail()
	}
}

// FuzzTable overwrites the tables, as nearly every other change to a file misses them.
func FuzzTable(f *testing.F) {
	data := read(f, build(f, "-s"))
	file, err := object.Open(bytes.NewReader(data), int64(len(data)))
	if err != nil {
		f.Fatal(err)
	}
	header, frames, text := file.SectionHeader(".eh_frame_hdr"), file.SectionHeader(".eh_frame"), file.SectionHeader(".text")
	tables := data[header.Off : frames.Off+frames.Size]
	f.Add(tables)
	for i := range tables {
		damaged := bytes.Clone(tables)
		damaged[i] ^= 0x8f
		f.Add(damaged)
	}
	f.Fuzz(func(t *testing.T, tables []byte) {
		data := bytes.Clone(data)
		copy(data[header.Off:], tables)
		file, err := object.Open(bytes.NewReader(data), int64(len(data)))
		if err != nil {
			return
		}
		table := Open(file)
		for address := object.Address(text.Addr - 64); address < object.Address(text.Addr+text.Size); {
			_, until := table.RuleAt(address)
			if until <= address {
				t.Fatalf("the rule at %#x holds until %#x", address, until)
			}
			if _, end := table.Infer(address); end <= address {
				t.Fatalf("what is inferred at %#x holds until %#x", address, end)
			}
			address = until
		}
	})
}

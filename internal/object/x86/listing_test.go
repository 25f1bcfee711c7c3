package x86_test

import (
	"bufio"
	"fmt"
	"math"
	"os/exec"
	"strconv"
	"strings"
	"testing"

	"github.com/branchd/branchd/internal/object"
	"github.com/branchd/branchd/internal/object/x86"
	"github.com/branchd/branchd/internal/testenv"
)

// A listing is objdump's output, read an instruction at a time.
type listing struct {
	cmd   *exec.Cmd
	lines *bufio.Scanner
	// address is past all code once the output has ended.
	address object.Address
	text    string
}

func objdump(t *testing.T, path string, b bounds) *listing {
	cmd := exec.Command(testenv.NeedProgram(t, "objdump"), "-dz", "--no-show-raw-insn",
		fmt.Sprintf("--start-address=%#x", b.start), fmt.Sprintf("--stop-address=%#x", b.end), path)
	output, err := cmd.StdoutPipe()
	check(t, err)
	check(t, cmd.Start())
	l := &listing{cmd: cmd, lines: bufio.NewScanner(output)}
	l.lines.Buffer(make([]byte, 1<<16), 1<<24) // names in C++ are long
	l.next()
	return l
}

func (l *listing) close() {
	_ = l.cmd.Process.Kill()
	_ = l.cmd.Wait()
}

func (l *listing) next() {
	for l.lines.Scan() {
		place, text, _ := strings.Cut(l.lines.Text(), ":\t")
		if address, err := strconv.ParseUint(strings.TrimSpace(place), 16, 64); err == nil {
			l.address, l.text = object.Address(address), text
			return
		}
	}
	l.address, l.text = math.MaxUint64, ""
}

// seek goes forward to an address, and reports whether an instruction starts there.
func (l *listing) seek(address object.Address) bool {
	for l.address < address {
		l.next()
	}
	return l.address == address
}

// A line is an instruction as objdump has it, without prefixes or names of symbols.
type line struct {
	text, mnemonic, operands string
	reference                object.Address
}

func setOf(words string) map[string]bool {
	set := map[string]bool{}
	for word := range strings.FieldsSeq(words) {
		set[word] = true
	}
	return set
}

var (
	prefixes = setOf("notrack bnd rep repz repnz lock xacquire xrelease data16 addr32 cs ds es fs gs ss {vex} {evex}")
	// The instructions after which no flag but the carry is as it was before.
	setters = setOf("add adc sub sbb cmp and or xor test neg inc dec shl shr sar cmpxchg xadd popcnt " +
		"comiss comisd ucomiss ucomisd vcomiss vcomisd vucomiss vucomisd ptest vptest")
	// Those that read such a flag, apart from the families that have a condition in their name.
	readers = setOf("pushf pushfw lahf loope loopne loopel loopnel adox fcmove fcmovne fcmovbe fcmovnbe fcmovu fcmovnu syscall")
	kinds   = map[string]x86.Kind{
		"jmp": x86.Jump, "call": x86.Call, "ljmp": x86.IndirectJump, "lcall": x86.IndirectCall,
		"ret": x86.Return, "lret": x86.Return, "lretq": x86.Return, "iret": x86.Return, "iretq": x86.Return,
		"syscall": x86.Syscall, "sysenter": x86.Syscall, "int": x86.Syscall,
		"int1": x86.Trap, "int3": x86.Trap, "ud1": x86.Trap, "ud2": x86.Trap, "hlt": x86.Trap,
	}
)

func parseAddress(text string) object.Address {
	address, _ := strconv.ParseUint(strings.TrimPrefix(strings.TrimSpace(text), "0x"), 16, 64)
	return object.Address(address)
}

func parseLine(text string) line {
	text, _, _ = strings.Cut(text, "<")
	text, comment, _ := strings.Cut(text, "#")
	l := line{text: text, operands: text}
	for l.operands != "" && (l.mnemonic == "" || prefixes[l.mnemonic] || strings.HasPrefix(l.mnemonic, "rex")) {
		l.mnemonic, l.operands, _ = strings.Cut(l.operands, " ")
		l.operands = strings.TrimSpace(l.operands)
	}
	l.mnemonic, _, _ = strings.Cut(l.mnemonic, ",") // a hint, as in jne,pt
	if comment != "" {
		l.reference = parseAddress(comment)
	}
	return l
}

func (l line) kind() x86.Kind {
	kind, listed := kinds[l.mnemonic]
	switch indirect := strings.HasPrefix(l.operands, "*"); {
	case kind == x86.Jump && indirect:
		return x86.IndirectJump
	case kind == x86.Call && indirect:
		return x86.IndirectCall
	case l.mnemonic == "int" && l.operands == "$0x3":
		return x86.Trap
	case !listed && (strings.HasPrefix(l.mnemonic, "j") || strings.HasPrefix(l.mnemonic, "loop")):
		return x86.Conditional
	}
	return kind
}

func (l line) readsFlags() bool {
	for _, family := range []string{"j", "set", "cmov"} {
		if condition, ok := strings.CutPrefix(l.mnemonic, family); ok {
			return !strings.Contains(" b ae mp rcxz ecxz ssbsy ", " "+condition+" ")
		}
	}
	return readers[l.mnemonic]
}

// setsFlags allows for a suffix of size.
func (l line) setsFlags() bool { return setters[l.mnemonic] || setters[l.mnemonic[:len(l.mnemonic)-1]] }

// differs names the first thing that the decoder has otherwise.
func (l line) differs(in x86.Instruction) string {
	at, reference := in.Reference()
	switch {
	case l.mnemonic == "" || strings.Contains(l.text, "(bad)") || l.mnemonic == ".byte":
		return "validity"
	case in.Kind != l.kind():
		return "kind"
	case in.Direct() && in.Target != parseAddress(l.operands):
		return "target"
	case in.Kind == x86.Conditional && in.Condition.OnFlags() && l.mnemonic != "j"+in.Condition.String():
		return "condition"
	case (at != 0) != strings.Contains(l.operands, "ip)") || reference != l.reference:
		return "reference"
	case in.Flags() == x86.SetsFlags && !l.setsFlags(), in.Flags() != x86.ReadsFlags && l.readsFlags():
		return "use of flags"
	case !in.UsesGS() && (strings.Contains(l.operands, "%gs") || strings.HasSuffix(l.mnemonic, "gsbase")):
		return "use of GS"
	case in.TakesAddress() != (l.mnemonic == "lea"):
		return "use of its operand"
	case in.IsPadding() && !strings.HasPrefix(l.mnemonic, "nop") && l.mnemonic != "int3" && l.operands != "%ax,%ax":
		return "effect"
	}
	return ""
}

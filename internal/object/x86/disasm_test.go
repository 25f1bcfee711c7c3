package x86

import (
	"encoding/hex"
	"errors"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/branchd/branchd/internal/object"
)

func fromHex(t *testing.T, text string) []byte {
	t.Helper()
	code, err := hex.DecodeString(strings.ReplaceAll(text, " ", ""))
	if err != nil {
		t.Fatal(err)
	}
	return code
}

func TestInstructions(t *testing.T) {
	for _, c := range []struct {
		code string
		kind Kind
		text string
	}{
		{"75 10", Conditional, "jne 0x1012"},
		{"0f 8c 00 ff ff ff", Conditional, "jl 0xf06"},
		{"3e 74 10", Conditional, "je 0x1013"},
		{"e3 10", Conditional, "jrcxz 0x1012"},
		{"eb fe", Jump, "jmp 0x1000"},
		{"3e ff e0", IndirectJump, ""}, // notrack jmp *%rax
		{"e8 00 01 00 00", Call, "call 0x1105"},
		{"66 66 48 e8 00 01 00 00", Call, "call 0x1108"},
		{"ff 50 08", IndirectCall, ""}, // call *8(%rax)
		{"f3 c3", Return, ""},          // repz ret
		{"0f 05", Syscall, "syscall"},
		{"cc", Trap, "int3"},
		{"0f 0b", Trap, "ud2"},
		{"f3 0f 1e fa", Other, "(f3 0f 1e fa)"}, // endbr64
		{"c5 f8 77", Other, ""},                 // vzeroupper
		{"c5 fd 74 4e 20", Other, ""},           // vpcmpeqb 0x20(%rsi),%ymm0,%ymm1
		{"c4 e3 7d 38 c1 01", Other, ""},        // vinserti128 $1,%xmm1,%ymm0,%ymm0
		{"62 f1 7d 48 72 c0 07", Other, ""},     // vprord $7,%zmm0,%zmm0
		{"0f 38 cb ca", Other, ""},              // sha256rnds2 %xmm0,%xmm2,%xmm1
	} {
		f, err := Decode(fromHex(t, c.code), 0x1000)
		if err != nil || len(f.Instructions) != 1 {
			t.Errorf("%s: got %v, %v, want one instruction", c.code, f, err)
		} else if in := f.Instructions[0]; in.Kind != c.kind || c.text != "" && in.Text() != c.text {
			t.Errorf("%s: got %q of kind %d, want %q of kind %d", c.code, in.Text(), in.Kind, c.text, c.kind)
		}
	}
}

func TestUnclean(t *testing.T) {
	for name, code := range map[string]string{
		"empty":                  "",
		"cut short":              "90 e8 00 00",
		"vector, cut short":      "c4 e3 7d 38 c1",
		"lone prefix":            "c3 66",
		"invalid":                "06 c3",
		"unknown EVEX map":       "62 f4 7c 08 01 c0",
		"lock on a register":     "f0 01 c0",
		"lock on a jump":         "f0 74 00",
		"lea of a register":      "48 8d c0",
		"REX before a prefix":    "48 66 01 c0",
		"REX before VEX":         "48 c5 f8 77",
		"jump under VEX":         "c5 f8 84 00 00 00 00",
		"no such member":         "ff f8",
		"sysret":                 "48 0f 07",
		"uiret":                  "f3 0f 01 ec",
		"return of 16 bits":      "66 c3",
		"over 15 bytes":          "66 66 66 66 66 66 66 2e 0f 1f 84 00 00 00 00 00",
		"jump past a lock":       "74 01 f0 0f b1 17 c3",
		"jump of vendors' sizes": "66 0f 84 00 00 00 00 c3",
	} {
		if _, err := Decode(fromHex(t, code), 0x1000); !errors.Is(err, ErrUnclean) {
			t.Errorf("%s: got %v, want ErrUnclean", name, err)
		}
	}
}

func TestRandomBytes(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 50000 {
		code := make([]byte, 1+random.IntN(20))
		for i := range code {
			if code[i] = byte(random.Uint32()); random.IntN(3) == 0 {
				code[i] = []byte{0x0f, 0x62, 0xc4, 0xc5, 0x66, 0x48, 0xf3}[random.IntN(7)]
			}
		}
		if f, err := Decode(code, 0x1000); err == nil && (f.End() != 0x1000+object.Address(len(code)) || f.Instructions[0].Text() == "") {
			t.Fatalf("% x: ends at %#x, and starts with %q", code, f.End(), f.Instructions[0].Text())
		}
	}
}

func TestConditionsAfterCompare(t *testing.T) {
	for a := range 256 {
		for b := range 256 {
			signed, result := int(int8(a))-int(int8(b)), int8(a-b)
			var flags uint64
			for bit, set := range map[int]bool{0: a < b, 6: a == b, 7: result < 0, 11: signed != int(result)} {
				if set {
					flags |= 1 << bit
				}
			}
			want := []bool{signed != int(result), a < b, a == b, a <= b, result < 0, false, signed < 0, signed <= 0}
			for c := range OnCount {
				if c.Taken(flags) != (want[c/2] != (c%2 == 1)) {
					t.Fatalf("j%v is wrong after comparing %d with %d", c, a, b)
				}
			}
		}
	}
}

func TestTablesAreWhole(t *testing.T) {
	for i, table := range append(legacyForms[:], vector0F) {
		if len(table) != 256 {
			t.Errorf("table %d has %d opcodes", i, len(table))
		}
	}
}

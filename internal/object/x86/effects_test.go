package x86

import (
	"debug/elf"
	"os"
	"runtime"
	"strings"
	"testing"
)

// effectsOf names what the methods of effects.go say.
func effectsOf(in Instruction) string {
	at, address := in.Reference()
	var words []string
	for _, effect := range []struct {
		word  string
		holds bool
	}{
		{"reads", in.Flags() == ReadsFlags}, {"sets", in.Flags() == SetsFlags}, {"refers", at != 0 && address == in.Next()+0x10},
		{"lea", in.TakesAddress()}, {"padding", in.IsPadding()}, {"landing", in.IsLanding()}, {"gs", in.UsesGS()}, {"fixed", !in.CanMove()},
	} {
		if effect.holds {
			words = append(words, effect.word)
		}
	}
	return strings.Join(words, " ")
}

func TestEffects(t *testing.T) {
	for _, c := range []struct{ name, code, want string }{
		{"lea 0x10(%rip),%rax", "48 8d 05 10 00 00 00", "refers lea"},
		{"cmpw $1,0x10(%rip)", "66 81 3d 10 00 00 00 01 00", "sets refers"},
		{"vpalignr $1,0x10(%rip),%xmm0,%xmm0", "c4 e3 79 0f 05 10 00 00 00 01", "refers"},
		{"vmovups 0x10(%rip),%zmm0", "62 f1 7c 48 10 05 10 00 00 00", "refers"},
		{"mov 0x10(%eip),%eax", "67 8b 05 10 00 00 00", "refers fixed"},
		{"mov 0x10,%eax", "8b 04 25 10 00 00 00", ""},
		{"push $0x1005", "68 05 10 00 00", ""},
		{"adc %eax,%eax", "11 c0", "sets"},
		{"neg %eax", "f7 d8", "sets"},
		{"not %eax", "f7 d0", ""},
		{"div %ecx", "f7 f1", ""},
		{"imul %eax,%eax", "0f af c0", ""},
		{"bsf %eax,%eax", "0f bc c0", ""},
		{"bt $1,%eax", "0f ba e0 01", ""},
		{"shl $32,%rax", "48 c1 e0 20", "sets"},
		{"shl $32,%eax", "c1 e0 20", ""},
		{"rex.W shl $32,%al", "48 c0 e0 20", ""},
		{"shl %cl,%eax", "d3 e0", ""},
		{"rol %eax", "d1 c0", ""},
		{"repz cmpsb", "f3 a6", ""},
		{"sahf", "9e", ""},
		{"lahf", "9f", "reads"},
		{"setb %al", "0f 92 c0", ""},
		{"cmovbe %eax,%eax", "0f 46 c0", "reads"},
		{"fcmove %st(1),%st", "da c9", "reads"},
		{"adox %eax,%eax", "f3 0f 38 f6 c0", "reads"},
		{"mulx %eax,%eax,%eax", "c4 e2 7b f6 c0", ""},
		{"kmovw %k0,%k0", "c5 f8 90 c0", ""},
		{"vucomisd %xmm0,%xmm0", "c5 f9 2e c0", "sets"},
		{"loope", "e1 00", "reads fixed"},
		{"xbegin", "c7 f8 00 00 00 00", "fixed"},
		{"ljmp *(%rax)", "ff 28", "fixed"},
		{"cs nopw 0(%rax,%rax)", "66 2e 0f 1f 84 00 00 00 00 00", "padding"},
		{"xchg %eax,%r8d", "41 90", ""},
		{"pause", "f3 90", ""},
		{"endbr64", "f3 0f 1e fa", "landing"},
		{"mov %gs:(%rax),%eax", "65 8b 00", "gs"},
		{"wrgsbase %rax", "f3 48 0f ae d8", "gs"},
		{"wrfsbase %rax", "f3 48 0f ae d0", ""},
		{"mov %eax,%gs", "8e e8", "gs"},
		{"pop %gs", "0f a9", "gs"},
	} {
		code := fromHex(t, c.code)
		if in, ok := First(code, 0x1000); !ok || len(in.Bytes) != len(code) {
			t.Errorf("%s: got % x, %v", c.name, in.Bytes, ok)
		} else if got := effectsOf(in); got != c.want {
			t.Errorf("%s: got %q, want %q", c.name, got, c.want)
		}
	}
}

// BenchmarkFirst decodes this test's own code, and asks all that a copier does.
func BenchmarkFirst(b *testing.B) {
	if runtime.GOARCH != "amd64" {
		b.Skip("needs x86-64 code")
	}
	file, err := elf.Open(os.Args[0])
	if err != nil {
		b.Fatal(err)
	}
	defer file.Close()
	text, err := file.Section(".text").Data()
	if err != nil {
		b.Fatal(err)
	}
	b.ReportAllocs()
	for at := 0; b.Loop(); {
		in, ok := First(text[at:], 0)
		if ok {
			_, _ = in.Reference()
			_, _, _, _ = in.Flags(), in.CanMove(), in.UsesGS(), in.IsPadding()
		}
		if at += max(len(in.Bytes), 1); at == len(text) {
			at = 0
		}
	}
}

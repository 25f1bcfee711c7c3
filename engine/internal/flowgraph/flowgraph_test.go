package flowgraph

import (
	"slices"
	"testing"

	"github.com/branchd/branchd/internal/object/x86"
)

func TestWhatLiesAheadDependsOnTheCallee(t *testing.T) {
	f, err := x86.Decode([]byte{
		0x73, 0x06, // 0: JAE 3
		0xe8, 0x00, 0x10, 0x00, 0x00, // 1: CALL
		0x90,       // 2: NOP
		0x31, 0xc0, // 3: XORL %eax, %eax
		0xc3, // 4: RET
	}, 0x1000)
	if err != nil {
		t.Fatal(err)
	}
	for callee, want := range map[Callee][]int{
		Returns:    {3, 3, 3, 3, Elsewhere},
		Leaves:     {Elsewhere, Elsewhere, Nowhere, 3, Elsewhere},
		FailsCheck: {3, Nowhere, Nowhere, 3, Elsewhere},
	} {
		g := New(f, func(x86.Instruction) Callee { return callee })
		if got := g.Ahead(func(i int) bool { return i == 3 }); !slices.Equal(got, want) {
			t.Errorf("with callee %d, ahead lie %v, want %v", callee, got, want)
		}
	}
}

package image

import (
	"math/rand/v2"
	"testing"

	"github.com/branchd/branchd/internal/process"
)

func TestArenasAreInReachAndInNobodysWay(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	region := func(start, size process.Address, path string) process.Region {
		return process.Region{Mapping: process.Mapping{Start: start, Limit: start + size, Path: path}}
	}
	for _, base := range []process.Address{0x400000, 0x55550000_0000, 0x7fff0000_0000} {
		for range 200 {
			module := region(base, process.Address(1+random.IntN(1<<15))*pageSize, "module")
			heap := region(module.Limit+process.Address(random.IntN(1<<18))*pageSize, 1<<20, "[heap]")
			stack := region(0x7fff9000_0000, 1<<17, "[stack]")
			regions := []process.Region{module, heap, stack}
			size := markedSize(random.IntN(200 << 20))
			arena, found := NewSpace(regions, heap.Start).Beside(size, Span{module.Start, module.Limit})
			room := NewSpace(append(regions, region(heap.Start, 128<<20, ""), region(stack.Start-128<<20, 128<<20, "")), 0)
			if !found || arena.Size() != uint64(size) || !room.isFree(arena) || !MayBeOwn(process.Mapping{Start: arena.Start, Limit: arena.Limit}) ||
				max(arena.Limit, module.Limit)-min(arena.Start, module.Start) >= 1<<31 {
				t.Fatalf("%x bytes beside %x, with the heap at %x: got %x", size, module.Mapping, heap.Start, arena)
			}
		}
	}
}

package lbr

import (
	"cmp"
	"slices"

	"github.com/branchd/branchd/branch"
	"github.com/branchd/branchd/internal/object"
	"github.com/branchd/branchd/internal/object/symbol"
	"github.com/branchd/branchd/internal/object/x86"
)

// Paths are found for the functions with a file's hottest jumps, up to these bounds.
const maxPaths, maxPathBytes, maxSteps = 256, 16 << 20, 256

func (f *File) findPaths() {
	hottest := slices.DeleteFunc(slices.Clone(f.jumps), func(j *jump) bool { return j.all == 0 })
	slices.SortStableFunc(hottest, func(a, b *jump) int { return cmp.Compare(b.all, a.all) })
	byAddress := make(map[uint64]*jump, len(hottest))
	for _, j := range hottest {
		byAddress[j.Address] = j
	}
	var done []symbol.Code
	reader, read := f.symbols.CodeReader(), 0
	for _, j := range hottest {
		if len(done) == maxPaths || read > maxPathBytes {
			break
		}
		address := object.Address(j.Address)
		if slices.ContainsFunc(done, func(c symbol.Code) bool { return address-c.Address < object.Address(len(c.Bytes)) }) {
			continue
		}
		offset, _ := f.symbols.OffsetOf(address)
		code, err := reader.FunctionAt(offset)
		if err != nil {
			continue
		}
		done, read = append(done, code), read+len(code.Bytes)
		steps := f.follow(code, code.Address, byAddress)
		// A loop that outlasts the window shows nothing of the way into it.
		if len(steps) == 0 {
			steps = f.follow(code, address, byAddress)
		}
		entry := branch.Instruction{Location: f.place(code.Offset), Address: uint64(code.Address)}
		f.paths = append(f.paths, branch.JumpPath{Entry: entry, Steps: steps})
	}
}

// follow takes the likelier way at each jump, until it leaves the function, comes round
// to where it has been, or meets a jump that was never observed.
func (f *File) follow(code symbol.Code, address object.Address, jumps map[uint64]*jump) (steps []branch.JumpStep) {
	visited := map[object.Address]bool{}
	for address-code.Address < object.Address(len(code.Bytes)) && !visited[address] && len(steps) < maxSteps {
		in, ok := x86.First(code.Bytes[address-code.Address:], address)
		if !ok || in.Kind == x86.Return || in.Kind == x86.Trap {
			break
		}
		visited[address], address = true, in.Next()
		switch in.Kind {
		case x86.Jump:
			address = in.Target
		case x86.IndirectJump:
			e := f.likeliest[uint64(in.Address)]
			if e == nil {
				return steps
			}
			address = object.Address(e.to.Address)
		case x86.Conditional:
			j := jumps[uint64(in.Address)]
			if j == nil {
				return steps
			}
			taken := 2*j.taken > j.all
			steps = append(steps, branch.JumpStep{Address: uint64(in.Address), Taken: taken})
			if taken {
				address = in.Target
			}
		}
	}
	return steps
}

// Likeliest follows a function's likeliest jumps, for observations that came from
// elsewhere than records. It starts at the entry, or at the first of the jumps if the
// way from the entry was never seen.
func Likeliest(code symbol.Code, observed []branch.Jump) []branch.JumpStep {
	byAddress := make(map[uint64]*jump, len(observed))
	for _, j := range observed {
		counts := j.Observed.Counts
		byAddress[j.At.Address] = &jump{taken: counts[0], all: counts[0] + counts[1]}
	}
	var f File
	steps := f.follow(code, code.Address, byAddress)
	if len(steps) == 0 && len(observed) > 0 {
		steps = f.follow(code, object.Address(observed[0].At.Address), byAddress)
	}
	return steps
}

package plan

import (
	"github.com/branchd/branchd/engine/native/internal/code"
	"github.com/branchd/branchd/internal/object/x86"
)

// heat guesses how often code runs. A wrong guess costs time, and changes no count.
type heat struct {
	*code.Program
	// blocks has the block of each instruction, rates the samples for each instruction
	// of a block, and functions the samples in each function.
	blocks    []int32
	rates     []float32
	functions []int
}

// unsampled is the rate of a block with no sample: less than one sample would give it.
const unsampled = 0.02

func findHeat(p *code.Program, samples []code.Offset) heat {
	h := heat{Program: p, blocks: make([]int32, len(p.Code)), functions: make([]int, len(p.Functions))}
	var sizes []float32
	for i := range p.Code {
		if in := &p.Code[i]; i == 0 || in.Is(code.Entry|code.JumpTarget) || p.Code[i-1].Kind != x86.Other {
			sizes = append(sizes, 0)
		}
		h.blocks[i] = int32(len(sizes) - 1)
		sizes[len(sizes)-1]++
	}
	h.rates = make([]float32, len(sizes))
	for _, at := range samples {
		if i := p.Index(at); i >= 0 {
			// Time goes with the block more than with its length, as in a missed jump.
			h.rates[h.blocks[i]] += 1 / (sizes[h.blocks[i]] + 3)
			h.functions[p.Code[i].Function]++
		}
	}
	return h
}

// of is for an instruction, or -1.
func (h heat) of(i int32) float32 {
	if i < 0 {
		return unsampled
	}
	return h.rates[h.blocks[i]] + unsampled
}

// into is the rate at which control comes to an instruction from outside. What follows a loop's head says little of that.
func (h heat) into(i int32) float32 {
	if h.Code[i].Is(code.JumpTarget) {
		return unsampled
	}
	return h.of(i)
}

// throughPad goes by the call that returns there, if one does.
func (h heat) throughPad(i int32) float32 {
	if !h.Starts(i) && h.Code[i-1].Calls() && h.Code[i].Is(code.JumpTarget) {
		return min(h.of(i-1), h.of(i))
	}
	return h.of(i) * 0.9
}

// split shares out the executions of a conditional jump. Compilers lay out the likely way straight, but for loops.
func (h heat) split(i int32) (taken, notTaken float32) {
	in, next := &h.Code[i], h.Next(i)
	taken, notTaken = 0.5*h.of(in.To), h.of(next)
	if in.To >= 0 && in.To <= i && h.Code[in.To].Function == in.Function {
		taken *= 6
	}
	// Where only this jump leads on, the samples there are samples of it too.
	total := h.of(i)
	if next >= 0 && !h.Code[next].Is(code.Entry|code.JumpTarget) {
		total = max(total, h.of(next))
	}
	share := taken / (taken + notTaken)
	return min(total*share, h.of(in.To)), min(total*(1-share), h.of(next))
}

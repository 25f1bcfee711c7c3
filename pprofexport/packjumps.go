package pprofexport

import "github.com/branchd/branchd/branch"

// The fields of the table's messages for machine code.
const (
	branchesSource      = 1
	branchesRecords     = 2
	branchesDuplicates  = 3
	branchesKernel      = 4
	branchesUnresolved  = 5
	branchesImpossible  = 6
	branchesMapping     = 7
	branchesInstruction = 8
	branchesJump        = 9
	branchesCall        = 10
	branchesRange       = 11
	branchesPath        = 12
	branchesMisses      = 13

	mappingStart   = 1
	mappingLimit   = 2
	mappingOffset  = 3
	mappingFile    = 4
	mappingBuildID = 5

	instructionAddress = 1
	instructionMapping = 2
	instructionRuntime = 3
	instructionFrame   = 4

	jumpAt       = 1
	jumpText     = 2
	jumpObserved = 3
	jumpTaken    = 4
	jumpNotTaken = 5

	callAt     = 1
	callTarget = 2

	targetTo          = 1
	targetCount       = 2
	targetMispredicts = 3

	rangeFrom        = 1
	rangeTo          = 2
	rangeFallThrough = 3
	rangeCount       = 4

	pathEntry = 1
	pathSteps = 2

	missesAt    = 1
	missesCount = 2
)

// eachInstruction visits every instruction that b refers to, as often as it does.
func eachInstruction(b *branch.Branches, visit func(branch.Instruction)) {
	for _, j := range b.Jumps {
		visit(j.At)
	}
	for _, c := range b.Calls {
		visit(c.At)
		for _, t := range c.Targets {
			visit(t.To)
		}
	}
	for _, r := range b.Ranges {
		visit(r.From)
		visit(r.To)
	}
	for _, p := range b.Paths {
		visit(p.Entry)
	}
	for _, m := range b.Misses {
		visit(m.At)
	}
}

func packBranches(e *encoder, b *branch.Branches) {
	if b.Source == "" && b.Records == 0 && len(b.Jumps)+len(b.Calls)+len(b.Ranges)+len(b.Paths)+len(b.Misses) == 0 {
		return
	}
	start := e.begin(tableBranches)
	e.string(branchesSource, b.Source)
	e.uint(branchesRecords, b.Records)
	e.uint(branchesDuplicates, b.Duplicates)
	e.uint(branchesKernel, b.Kernel)
	e.uint(branchesUnresolved, b.Unresolved)
	e.uint(branchesImpossible, b.Impossible)
	ids := packInstructions(e, b)
	for _, j := range b.Jumps {
		jump := e.begin(branchesJump)
		e.int(jumpAt, ids[j.At])
		e.string(jumpText, j.Text)
		packObservations(e, jumpObserved, j.Observed)
		for side, field := range [...]int{jumpTaken, jumpNotTaken} {
			if j.Leads[side] != (branch.Step{}) {
				packSteps(e, field, j.Leads[side:side+1])
			}
		}
		e.end(jump)
	}
	for _, c := range b.Calls {
		call := e.begin(branchesCall)
		e.int(callAt, ids[c.At])
		for _, t := range c.Targets {
			target := e.begin(callTarget)
			e.int(targetTo, ids[t.To])
			e.uint(targetCount, t.Count)
			e.uint(targetMispredicts, t.Mispredicts)
			e.end(target)
		}
		e.end(call)
	}
	for _, r := range b.Ranges {
		span := e.begin(branchesRange)
		e.int(rangeFrom, ids[r.From])
		e.int(rangeTo, ids[r.To])
		e.bool(rangeFallThrough, r.FallThrough)
		e.uint(rangeCount, r.Count)
		e.end(span)
	}
	for _, p := range b.Paths {
		packPath(e, ids[p.Entry], p.Steps)
	}
	for _, m := range b.Misses {
		misses := e.begin(branchesMisses)
		e.int(missesAt, ids[m.At])
		e.uint(missesCount, m.Count)
		e.end(misses)
	}
	e.end(start)
}

// packInstructions writes each instruction and mapping once, and returns the
// instructions' ids. Both kinds are numbered from 1 in the order of writing.
func packInstructions(e *encoder, b *branch.Branches) map[branch.Instruction]int {
	ids, mappingIDs := map[branch.Instruction]int{}, map[branch.Mapping]int{}
	eachInstruction(b, func(at branch.Instruction) {
		if ids[at] != 0 {
			return
		}
		ids[at] = len(ids) + 1
		var mapping int
		if m := at.Location.Mapping; m != nil {
			if mappingIDs[*m] == 0 {
				mappingIDs[*m] = len(mappingIDs) + 1
				packMapping(e, m)
			}
			mapping = mappingIDs[*m]
		}
		start := e.begin(branchesInstruction)
		e.uint(instructionAddress, at.Address)
		e.int(instructionMapping, mapping)
		e.uint(instructionRuntime, at.Location.Address)
		for _, frame := range at.Location.Frames {
			inner := e.begin(instructionFrame)
			packFrame(e, frame)
			e.end(inner)
		}
		e.end(start)
	})
	return ids
}

func packMapping(e *encoder, m *branch.Mapping) {
	start := e.begin(branchesMapping)
	e.uint(mappingStart, m.Start)
	e.uint(mappingLimit, m.Limit)
	e.uint(mappingOffset, m.Offset)
	e.string(mappingFile, m.File)
	e.string(mappingBuildID, m.BuildID)
	e.end(start)
}

func packPath(e *encoder, entry int, steps []branch.JumpStep) {
	start := e.begin(branchesPath)
	e.int(pathEntry, entry)
	pairs := e.begin(pathSteps)
	for _, step := range steps {
		var taken uint64
		if step.Taken {
			taken = 1
		}
		e.varint(step.Address)
		e.varint(taken)
	}
	e.end(pairs)
	e.end(start)
}

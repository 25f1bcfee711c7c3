package pprofexport

import "github.com/branchd/branchd/branch"

// A jumpUnpacker decodes the records that refer to mappings and instructions by id.
type jumpUnpacker struct {
	*unpacker
	mappings     []*branch.Mapping
	instructions []branch.Instruction
}

func (u *unpacker) branches(message []byte) (b branch.Branches) {
	j := jumpUnpacker{unpacker: u}
	reserve(u, &j.mappings, message, branchesMapping)
	reserve(u, &j.instructions, message, branchesInstruction)
	reserve(u, &b.Jumps, message, branchesJump)
	reserve(u, &b.Calls, message, branchesCall)
	reserve(u, &b.Ranges, message, branchesRange)
	reserve(u, &b.Paths, message, branchesPath)
	reserve(u, &b.Misses, message, branchesMisses)
	// Fields may come in any order, so what is referred to takes a pass of its own.
	for f := range u.fields(message) {
		if f.number == branchesMapping {
			j.mappings = append(j.mappings, j.mapping(f.data))
		}
	}
	for f := range u.fields(message) {
		if f.number == branchesInstruction {
			j.instructions = append(j.instructions, j.instruction(f.data))
		}
	}
	for f := range u.fields(message) {
		switch f.number {
		case branchesSource:
			b.Source = string(f.data)
		case branchesRecords:
			b.Records = f.value
		case branchesDuplicates:
			b.Duplicates = f.value
		case branchesKernel:
			b.Kernel = f.value
		case branchesUnresolved:
			b.Unresolved = f.value
		case branchesImpossible:
			b.Impossible = f.value
		case branchesJump:
			b.Jumps = append(b.Jumps, j.jump(f.data))
		case branchesCall:
			b.Calls = append(b.Calls, j.call(f.data))
		case branchesRange:
			b.Ranges = append(b.Ranges, branch.Range{
				From: j.at(f.data, rangeFrom), To: j.at(f.data, rangeTo),
				FallThrough: u.number(f.data, rangeFallThrough) != 0, Count: u.number(f.data, rangeCount),
			})
		case branchesPath:
			b.Paths = append(b.Paths, j.path(f.data))
		case branchesMisses:
			b.Misses = append(b.Misses, branch.Misses{At: j.at(f.data, missesAt), Count: u.number(f.data, missesCount)})
		}
	}
	return b
}

// byID returns the item of that number, from 1. Without one, the table is malformed.
func byID[T any](u *unpacker, items []T, id uint64) (item T) {
	if id < 1 || id > uint64(len(items)) {
		u.malformed = true
		return item
	}
	return items[id-1]
}

// at returns the instruction that a field of the message refers to.
func (u *jumpUnpacker) at(message []byte, number int) branch.Instruction {
	at := byID(u.unpacker, u.instructions, u.number(message, number))
	if at.Location != nil { // reports go through its frames for each use
		u.charge(numberCost * len(at.Location.Frames))
	}
	return at
}

func (u *jumpUnpacker) mapping(message []byte) *branch.Mapping {
	u.charge(entryCost)
	m := &branch.Mapping{}
	for f := range u.fields(message) {
		switch f.number {
		case mappingStart:
			m.Start = f.value
		case mappingLimit:
			m.Limit = f.value
		case mappingOffset:
			m.Offset = f.value
		case mappingFile:
			m.File = u.word(f.data)
		case mappingBuildID:
			m.BuildID = u.word(f.data)
		}
	}
	return m
}

func (u *jumpUnpacker) instruction(message []byte) branch.Instruction {
	u.charge(entryCost)
	at := branch.Instruction{Location: &branch.Location{}}
	reserve(u.unpacker, &at.Location.Frames, message, instructionFrame)
	for f := range u.fields(message) {
		switch f.number {
		case instructionAddress:
			at.Address = f.value
		case instructionMapping:
			if f.value != 0 {
				at.Location.Mapping = byID(u.unpacker, u.mappings, f.value)
			}
		case instructionRuntime:
			at.Location.Address = f.value
		case instructionFrame:
			frame, _ := u.enclosing(f.data)
			at.Location.Frames = append(at.Location.Frames, frame)
		}
	}
	return at
}

func (u *jumpUnpacker) jump(message []byte) branch.Jump {
	jump := branch.Jump{At: u.at(message, jumpAt)}
	for f := range u.fields(message) {
		switch f.number {
		case jumpText:
			jump.Text = string(f.data)
		case jumpObserved:
			jump.Observed = u.observations(f.data)
		case jumpTaken:
			jump.Leads[0] = u.step(f.data)
		case jumpNotTaken:
			jump.Leads[1] = u.step(f.data)
		}
	}
	u.require(fits(jump.Observed, len(jump.Leads)))
	return jump
}

func (u *jumpUnpacker) call(message []byte) branch.IndirectCall {
	call := branch.IndirectCall{At: u.at(message, callAt)}
	reserve(u.unpacker, &call.Targets, message, callTarget)
	for f := range u.fields(message) {
		if f.number == callTarget {
			call.Targets = append(call.Targets, branch.CallTarget{
				To: u.at(f.data, targetTo), Count: u.number(f.data, targetCount), Mispredicts: u.number(f.data, targetMispredicts),
			})
		}
	}
	return call
}

func (u *jumpUnpacker) path(message []byte) branch.JumpPath {
	path := branch.JumpPath{Entry: u.at(message, pathEntry)}
	reservePacked(u.unpacker, &path.Steps, message, pathSteps, 2)
	for f := range u.fields(message) {
		if f.number != pathSteps {
			continue
		}
		for rest := f.data; len(rest) > 0 && !u.malformed; {
			var address, taken uint64
			address, taken, rest = u.pair(rest)
			path.Steps = append(path.Steps, branch.JumpStep{Address: address, Taken: taken != 0})
		}
	}
	return path
}

package report

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/branchd/branchd/branch"
	"github.com/branchd/branchd/internal/object"
	"github.com/branchd/branchd/internal/object/x86"
	"github.com/branchd/branchd/internal/regular"
)

// An instruction is a line of disassembly. jump is nil unless it is one that was counted.
type instruction struct {
	address int
	text    string
	jump    *branch.Decision
}

// A codeReader lists the functions of a binary: whole if that very build is at its path, and
// else only their jumps, which the profile has.
type codeReader struct {
	binary *branch.File
	handle *os.File
	file   *object.File
	// room is how many more bytes of code may be read.
	room int
}

func openCode(binary *branch.File) *codeReader {
	r := &codeReader{binary: binary, room: 4 << 20}
	if handle, err := regular.Open(binary.Path); err == nil {
		r.handle = handle
		if file, err := object.OpenFile(handle); err == nil && binary.Build.Key == cmp.Or(file.BuildID(), hashIfNeeded(binary)) {
			r.file = file
		}
	}
	return r
}

func hashIfNeeded(binary *branch.File) string {
	if binary.Build.ID != "" {
		return ""
	}
	return hashFile(binary.Path)
}

func (r *codeReader) close() {
	if r.handle != nil {
		r.handle.Close()
	}
}

func (r *codeReader) list(f *branch.Function) (code []instruction) {
	var decoded []x86.Instruction
	if size := f.Lines.Last - f.Lines.First + 1; r.file != nil && size > 0 && size <= r.room {
		bytes, start := make([]byte, size), object.Address(f.Lines.First)
		if r.room -= size; r.file.ReadLoaded(bytes, start) == nil {
			if function, err := x86.Decode(bytes, start); err == nil {
				decoded = function.Instructions
			}
		}
	}
	for i := range f.Decisions {
		code = append(code, instruction{f.Decisions[i].Line, f.Decisions[i].Text, &f.Decisions[i]})
	}
	jumps := code
	if decoded != nil {
		code = nil
	}
	for _, in := range decoded {
		line := instruction{address: int(in.Address), text: in.Text()}
		if len(jumps) > 0 && jumps[0].address == line.address {
			line.jump, jumps = jumps[0].jump, jumps[1:]
		}
		if callee := r.binary.FunctionAt(uint64(in.Target)); in.Kind == x86.Call && callee != nil && !isStandIn(callee.Name) {
			line.text += " <" + callee.Name + ">"
		}
		code = append(code, line)
	}
	return code
}

// Disassemble returns a copy of a profile in which each binary has a listing for its source, and
// the lines of that in place of addresses. It is not to be stored.
func Disassemble(p *branch.Profile) *branch.Profile {
	if !slices.ContainsFunc(p.Files, isBinary) {
		return p
	}
	p = shown(p).Clone()
	for i := range p.Files {
		if file := &p.Files[i]; byAddress(file) && len(file.Functions) > 0 {
			l := listCode(file, p.Whole)
			l.renumber(file)
			l.renumberFrames(p, file)
		}
	}
	return p
}

// lineStarts has the address of each line of a listing, in order. A function's heading has that of its first byte.
type lineStarts []int

func listCode(file *branch.File, whole bool) (starts lineStarts) {
	var text strings.Builder
	code := openCode(file)
	defer code.close()
	for _, f := range file.Functions {
		starts = append(starts, f.Lines.First)
		fmt.Fprintf(&text, "%s:\n", Escape(f.Name))
		if len(f.Decisions) == 0 && !entryOf(&f, whole).ran() {
			continue
		}
		for _, in := range code.list(&f) {
			starts = append(starts, in.address)
			fmt.Fprintf(&text, "  %#x  %s\n", in.address, Escape(in.text))
		}
	}
	file.Binary.Listing = text.String()
	sum := sha256.Sum256([]byte(file.Binary.Listing))
	file.Hash = hex.EncodeToString(sum[:])
	return starts
}

// from returns the first line that is not before an address, and upTo the last that is not after it.
func (l lineStarts) from(address int) int {
	i, _ := slices.BinarySearch(l, address)
	return i + 1
}

func (l lineStarts) upTo(address int) int { return l.from(address+1) - 1 }

func (l lineStarts) renumber(file *branch.File) {
	for i := range file.Functions {
		f := &file.Functions[i]
		f.Lines = branch.LineRange{First: l.from(f.Lines.First), Last: l.upTo(f.Lines.Last)}
		l.renumberSteps(f.HotPath)
		for j := range f.Decisions {
			d := &f.Decisions[j]
			d.Line = l.upTo(d.Line)
			for k := range d.Outcomes {
				var ranges []branch.LineRange
				for _, r := range d.Outcomes[k].Encloses {
					if r = (branch.LineRange{First: l.from(r.First), Last: l.upTo(r.Last)}); r.First <= r.Last {
						ranges = append(ranges, r)
					}
				}
				d.Outcomes[k].Encloses = ranges
			}
		}
	}
}

func (l lineStarts) renumberSteps(steps []branch.Step) []branch.Step {
	for i := range steps {
		steps[i].Line = l.upTo(steps[i].Line)
	}
	return steps
}

func (l lineStarts) renumberFrames(p *branch.Profile, file *branch.File) {
	copies := map[*branch.Location]*branch.Location{}
	enclosing := map[branch.Frame][]branch.Step{}
	for _, stack := range p.Samples.Stacks {
		for i, old := range stack.Locations {
			if len(old.Frames) != 1 || old.Frames[0].File != file.Path || !file.Build.Holds(old.Mapping) {
				continue
			}
			if frame := old.Frames[0]; copies[old] == nil {
				frame.Line, frame.StartLine = l.upTo(frame.Line), l.from(frame.StartLine)
				copies[old] = &branch.Location{Mapping: old.Mapping, Address: old.Address, Frames: []branch.Frame{frame}}
				if steps, counted := p.Enclosing[old.Frames[0]]; counted {
					enclosing[frame] = l.renumberSteps(slices.Clone(steps))
				}
			}
			stack.Locations[i] = copies[old]
		}
	}
	for frame, steps := range enclosing {
		p.Enclosing[frame] = steps
	}
}

package describe

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"io"
	"slices"
	"strings"

	"github.com/branchd/branchd/engine/native/internal/describe/internal/routine"
	"github.com/branchd/branchd/internal/object"
	"github.com/branchd/branchd/internal/object/symbol"
	"github.com/branchd/branchd/internal/object/x86"
)

// A surveyor reads all of a binary's code and line tables into a Description.
type surveyor struct {
	*Description
	sources
	file    *symbol.File
	symbols *symbol.Survey
	// callees has the names of the functions at some addresses, and entries the frames at each function's start.
	callees map[object.Address]string
	entries [][]symbol.Frame
	// err says that frames may be missing.
	err error
}

// A group is the machine functions that one function was compiled to: its own first, and then its cold parts.
type group []int

func (d *Description) survey(b Binary) error {
	info, err := b.File.Stat()
	if err != nil {
		return err
	}
	file, err := symbol.Open(b.File, info.Size())
	if err != nil {
		return err
	}
	d.build.ID = file.BuildID()
	if d.build.Key = d.build.ID; d.build.Key == "" {
		hash := sha256.New()
		_, err = io.Copy(hash, io.NewSectionReader(b.File, 0, info.Size()))
		d.build.Key = hex.EncodeToString(hash.Sum(nil))
	}
	if len(d.functions) == 0 {
		return err
	}
	offset, _ := file.OffsetOf(d.functions[0].Start)
	d.binary.Bias = uint64(d.functions[0].Start) - uint64(offset)
	s := &surveyor{Description: d, sources: newSources(b.OpenSource, info.ModTime()), file: file, symbols: file.Survey(b.Debug), callees: map[object.Address]string{}, err: err}
	defer s.symbols.Close()
	s.nameFunctions()
	// Each batch reads the DWARF of its units anew, and holds the frames of all its instructions.
	const batchBytes = 256 << 10
	var batch []group
	var size uint64
	for _, g := range s.groups() {
		if batch, size = append(batch, g), size+d.functions[g[0]].Size; size >= batchBytes {
			s.read(batch)
			batch, size = nil, 0
		}
	}
	s.read(batch)
	d.files = s.finish(s.err == nil)
	return s.err
}

func (s *surveyor) frames(addresses []object.Address) [][]symbol.Frame {
	frames, err := s.symbols.Frames(addresses)
	s.err = cmp.Or(s.err, err)
	return frames
}

func (s *surveyor) nameFunctions() {
	starts := make([]object.Address, len(s.functions))
	for i, f := range s.functions {
		starts[i] = f.Start
	}
	s.entries = s.frames(starts)
	for i, frames := range s.entries {
		if f := &s.functions[i]; len(frames) > 0 {
			outer := frames[len(frames)-1]
			f.name, f.inSource = outer.Function, outer.File != ""
			s.callees[f.Start] = f.name
		}
	}
}

// callee returns the name of the function at an address, which may be a stub for one in a library.
func (s *surveyor) callee(address object.Address) string {
	name, known := s.callees[address]
	if !known {
		name = s.symbols.Stub(address)
		s.callees[address] = name
	}
	return name
}

func (s *surveyor) groups() (groups []group) {
	byCopy := map[uint64]int{}
	for i, frames := range s.entries {
		var id uint64
		if len(frames) > 0 {
			id = frames[len(frames)-1].Copy
		}
		if n, known := byCopy[id]; !known || id == 0 {
			byCopy[id], groups = len(groups), append(groups, group{i})
		} else if s.isPart(i, ".cold") {
			groups[n] = append(groups[n], i)
		} else {
			groups[n] = slices.Insert(groups[n], 0, i)
		}
	}
	return groups
}

// isPart reports whether a compiler has marked a function's symbol, as in "parse.part.0".
func (s *surveyor) isPart(function int, mark string) bool {
	return !s.file.IsGo() && strings.Contains(s.symbols.Symbol(s.functions[function].Start), mark)
}

// decode returns a group's instructions in order. A byte that begins none is given as one.
func (s *surveyor) decode(g group) (code []x86.Instruction) {
	const largest = 16 << 20
	for _, i := range slices.Sorted(slices.Values(g)) {
		f := &s.functions[i]
		if !f.inSource && !f.counted() {
			continue
		}
		bytes := make([]byte, min(f.Size, largest))
		if err := s.file.ReadLoaded(bytes, f.Start); err != nil {
			s.err = cmp.Or(s.err, err)
		}
		for at := f.Start; len(bytes) > 0; {
			in, ok := x86.First(bytes, at)
			if !ok {
				in = x86.Instruction{Address: at, Bytes: []byte{0xcc}, Kind: x86.Trap}
			}
			code, bytes, at = append(code, in), bytes[len(in.Bytes):], in.Next()
		}
	}
	return code
}

func (s *surveyor) read(batch []group) {
	var addresses []object.Address
	codes := make([][]x86.Instruction, len(batch))
	for i, g := range batch {
		if codes[i] = s.decode(g); s.functions[g[0]].inSource {
			for _, in := range codes[i] {
				addresses = append(addresses, in.Address)
			}
		}
	}
	all := s.frames(addresses)
	for i, g := range batch {
		f, code := &s.functions[g[0]], codes[i]
		if len(code) == 0 {
			continue
		}
		frames := make([][]symbol.Frame, len(code))
		if f.inSource {
			frames, all = all[:len(code)], all[len(code):]
		}
		r := routine.New(code, frames, f.Start, s.callee)
		if jumps := s.describeJumps(g, r); f.inSource {
			s.place(g, r, jumps)
		}
	}
}

// describeJumps returns the index among all jumps of each instruction that is a counted one.
func (s *surveyor) describeJumps(g group, r *routine.Routine) map[int]int {
	indexes := map[int]int{}
	for _, part := range g {
		f := &s.functions[part]
		for n, address := range f.Jumps {
			if i, found := (&x86.Function{Instructions: r.Code}).Index(address); found {
				indexes[i] = f.firstJump + n
				s.jumps[indexes[i]].text = spellJump(r.Code[:i+1])
			}
		}
	}
	if len(indexes) == 0 {
		return nil
	}
	for way, ranges := range r.Encloses() {
		if n, counted := indexes[way.From]; counted {
			s.jumps[n].encloses[way.Side] = ranges
		}
	}
	return indexes
}

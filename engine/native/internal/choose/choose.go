// Package choose looks at a live process, and decides which of its code can be counted
// and is wanted. It refuses a process that is not known to be safe. It changes nothing.
package choose

import (
	"bytes"
	"cmp"
	"debug/elf"
	"encoding/binary"
	"errors"
	"fmt"
	"os"
	"path"
	"slices"
	"sort"
	"strings"

	"github.com/branchd/branchd/branch"
	"github.com/branchd/branchd/engine/internal/patch"
	"github.com/branchd/branchd/engine/native/internal/code"
	"github.com/branchd/branchd/internal/object"
	"github.com/branchd/branchd/internal/object/symbol"
	"github.com/branchd/branchd/internal/pattern"
	"github.com/branchd/branchd/internal/process"
)

// A Choice is a process's code.
type Choice struct {
	// Modules begin with the executable.
	Modules []*Module
	Skipped []branch.SkippedFile
	Notes   branch.Notes
	// Cancellation can refuse another process that has the same code.
	Cancellation Cancellation
}

// A Module is an executable or a library that is counted, or needs hooks.
type Module struct {
	Mapping process.Mapping
	*code.Text
	// At is the address of its Text, and Lowest and Highest those of all that is loaded of it.
	At, Lowest, Highest process.Address
	// Program is nil unless it is counted.
	Program *code.Program
	// File is open if it is counted.
	File      *os.File
	Main      bool
	Clones    []code.Clone
	Restorers []code.Span
}

// IsLibc reports whether it is a C library of its own.
func (m *Module) IsLibc() bool { return isLibc(path.Base(m.Mapping.Path)) }

// Close closes the files.
func (c *Choice) Close() {
	for _, m := range c.Modules {
		if m.File != nil {
			m.File.Close()
		}
	}
}

// mostModules keeps the hooks' search short.
const mostModules = 128

// planningMemory is the bytes that branchd needs for each of code.
const planningMemory = 32

type chooser struct {
	Choice
	process *process.Process
	memory  *patch.Memory
	regions []process.Region
	wishes  *wishes
}

// From gives errors that speak of the process as "it". starting says that it has yet to run.
func From(p *process.Process, memory *patch.Memory, regions []process.Region, chosen pattern.Set, starting bool) (*Choice, error) {
	c := &chooser{process: p, memory: memory, regions: regions, wishes: newWishes(chosen)}
	program, err := p.Readlink("exe")
	if err != nil {
		return nil, err
	}
	isMain := func(r process.Region) bool { return r.Path == strings.TrimSuffix(program, " (deleted)") }
	files := CodeOfFiles(regions)
	if i := slices.IndexFunc(files, isMain); i >= 0 {
		files = slices.Concat(files[i:i+1], files[:i], files[i+1:])
	}
	for _, r := range files {
		if err := c.add(r, isMain(r)); err != nil {
			c.Close()
			return nil, err
		}
	}
	if err := c.Cancellation.Refuse(p, starting); err != nil {
		c.Close()
		return nil, err
	}
	for _, complaint := range c.wishes.unmatched().Complaints("in this process") {
		c.Notes.Add(branch.NothingMatched.Notef("%s", complaint))
	}
	return &c.Choice, nil
}

// CodeOfFiles gives the executable regions that files back.
func CodeOfFiles(regions []process.Region) []process.Region {
	return slices.DeleteFunc(slices.Clone(regions), func(r process.Region) bool { return !r.Executable() || r.File.Inode == 0 })
}

// A refusal is a reason to leave the whole process alone.
type refusal struct{ error }

func (c *chooser) add(r process.Region, main bool) error {
	name := path.Base(r.Path)
	m := &Module{Mapping: r.Mapping, Main: main}
	err := c.read(m, r)
	if m.Program == nil && m.File != nil {
		m.File.Close()
		m.File = nil
	}
	switch {
	case errors.As(err, new(refusal)), errors.Is(err, process.ErrExited):
		return err
	case errors.Is(err, object.ErrNotELF):
		return nil
	case m.Text == nil && (main || isLibc(name)): // threads would start unseen
		return fmt.Errorf("%s cannot be read: %w", name, err)
	case err != nil:
		if skipped := (branch.SkippedFile{Name: r.Path, Reason: err.Error()}); !errors.Is(err, errUnwanted) && !slices.Contains(c.Skipped, skipped) {
			c.Skipped = append(c.Skipped, skipped)
		}
	}
	if m.Program != nil || len(m.Clones)+len(m.Restorers) > 0 {
		c.Modules = append(c.Modules, m)
	}
	return nil
}

var errUnwanted = errors.New("it was not asked for")

// read returns why a module is not counted, if it is not.
func (c *chooser) read(m *Module, r process.Region) (err error) {
	if m.File, err = c.process.OpenMapped(m.Mapping); err != nil {
		return err
	}
	info, err := m.File.Stat()
	if err != nil {
		return err
	}
	file, err := symbol.Open(m.File, info.Size())
	if err != nil {
		return err
	}
	file.Limit.Allow(readTime)
	name := path.Base(m.Mapping.Path)
	if err := cmp.Or(refuseFile(name, file), refuseGo(name, m.File, file)); err != nil {
		return refusal{err}
	}
	c.Cancellation.look(name, file)
	if err := m.locate(file); err != nil {
		return err
	}
	if !isLoader(name) {
		m.Clones, m.Restorers = m.Text.Clones(), m.Text.Restorers()
	}
	switch wanted := c.wishes.mayWant(m); {
	case !wanted && len(c.wishes.Include) == 0 && isRuntime(name) && !isLoader(name):
		return errors.New("it is part of a language's runtime, which is counted only if --include names it")
	case !wanted:
		return errUnwanted
	case r.Rights != "r-xp":
		return errors.New("the process can write to its code")
	case planningMemory*uint64(len(m.Bytes)) > process.OwnHeadroom():
		return fmt.Errorf("branchd lacks the %d MiB that its plan would take", planningMemory*len(m.Bytes)>>20)
	case len(c.Modules) >= mostModules:
		return fmt.Errorf("only %d libraries are counted at once: choose some with --include", mostModules)
	}
	loaded := make([]byte, len(m.Bytes))
	if err := c.memory.Read(loaded, m.At); err != nil {
		return err
	} else if !bytes.Equal(loaded, m.Bytes) {
		return errors.New("its code differs from its file, as under a breakpoint, a uprobe or a live patch")
	}
	program, err := code.Read(file, m.Text)
	if err != nil {
		return err
	}
	if slices.ContainsFunc(program.Functions, func(f code.Function) bool { return f.LeftOut == code.UsesGS }) {
		return refusal{fmt.Errorf("%s uses the GS register, which counters need", name)}
	}
	for _, clone := range m.Clones {
		program.LeaveOutAt(clone.Start, code.MakesSystemCalls) // its table may end before the call
	}
	if !c.wishes.narrow(m, program, file) {
		return errUnwanted
	}
	program.Bind(func(word code.Offset) (code.Offset, bool) { return c.constant(m, word) })
	m.Program = program
	return nil
}

// constant gives the place in a module's code to which a read-only word of its own points.
func (c *chooser) constant(m *Module, word code.Offset) (code.Offset, bool) {
	at, value := m.At+process.Address(word), make([]byte, 8)
	i := sort.Search(len(c.regions), func(i int) bool { return c.regions[i].Limit > at })
	if i == len(c.regions) || c.regions[i].Start > at || c.regions[i].Rights != "r--p" || c.regions[i].File != m.Mapping.File || c.memory.Read(value, at) != nil {
		return 0, false
	}
	to := binary.LittleEndian.Uint64(value) - uint64(m.At)
	return code.Offset(to), to < uint64(len(m.Bytes))
}

func (m *Module) locate(file *symbol.File) error {
	text, err := code.ReadText(file.File)
	if err != nil {
		return err
	}
	offset, _ := file.OffsetOf(text.Base)
	m.At = m.Mapping.Start + process.Address(offset-m.Mapping.Offset)
	if offset < m.Mapping.Offset || m.At+process.Address(len(text.Bytes)) > m.Mapping.Limit {
		return errors.New("its code is not mapped in one piece, as when it was moved to huge pages")
	}
	m.Text, m.Lowest, m.Highest = text, m.At, m.At
	for _, s := range file.Segments {
		if start := m.At + process.Address(object.Address(s.Vaddr)-text.Base); elf.ProgType(s.Type) == elf.PT_LOAD {
			m.Lowest, m.Highest = min(m.Lowest, start), max(m.Highest, start+process.Address(s.Memsz))
		}
	}
	return nil
}

//go:build amd64

package e2e

import (
	"bytes"
	"debug/elf"
	"debug/gosym"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// What the oracle knows of a program's code: which parts it watches, and where they are mapped.

// A watchedBinary is an executable or a library.
type watchedBinary struct {
	name, path string
	isGo       bool
	// shift is what an ELF address of its code is above its file offset.
	shift uint64
	parts []watchedPart
}

// A watchedPart is a run of code at an ELF address.
type watchedPart struct {
	address uint64
	code    []byte
}

// watchBinary watches all the code in a file, or only these packages of a Go program.
func watchBinary(t *testing.T, path string, goPackages ...string) *watchedBinary {
	path, err := filepath.EvalSymlinks(path)
	check(t, err)
	file, err := elf.Open(path)
	check(t, err)
	defer file.Close()
	b := &watchedBinary{name: filepath.Base(path), path: path}
	for _, section := range file.Sections {
		if section.Flags&elf.SHF_EXECINSTR != 0 {
			code, err := section.Data()
			check(t, err)
			b.shift, b.parts = section.Addr-section.Offset, append(b.parts, watchedPart{section.Addr, code})
		}
	}
	if goPackages != nil {
		b.keepPackages(t, file, goPackages)
	}
	return b
}

func (b *watchedBinary) keepPackages(t *testing.T, file *elf.File, packages []string) {
	data, err := file.Section(".gopclntab").Data()
	check(t, err)
	table, err := gosym.NewTable(nil, gosym.NewLineTable(data, file.Section(".text").Addr))
	check(t, err)
	var kept []watchedPart
	for _, f := range table.Funcs {
		if !slices.Contains(packages, f.PackageName()) {
			continue
		}
		code := b.codeAt(f.Entry)[:f.End-f.Entry]
		if last := len(kept) - 1; last >= 0 && kept[last].address+uint64(len(kept[last].code)) == f.Entry {
			kept[last].code = kept[last].code[:len(kept[last].code)+len(code)]
		} else {
			kept = append(kept, watchedPart{f.Entry, code})
		}
	}
	b.isGo, b.parts = true, kept
}

// codeAt gives nil for an address that is not watched.
func (b *watchedBinary) codeAt(address uint64) []byte {
	for _, part := range b.parts {
		if address-part.address < uint64(len(part.code)) {
			return part.code[address-part.address:]
		}
	}
	return nil
}

// A processImage is the memory of a traced process.
type processImage struct {
	test   *testing.T
	folder string
	memory *os.File
	// biases has what each mapped binary's runtime addresses are above its ELF addresses.
	biases       map[*watchedBinary]uint64
	instructions map[uint64][]byte
	watchedBytes int
}

func openImage(t *testing.T, pid int) *processImage {
	folder := fmt.Sprint("/proc/", pid)
	memory, err := os.OpenFile(folder+"/mem", os.O_RDWR, 0)
	check(t, err)
	return &processImage{test: t, folder: folder, memory: memory, biases: map[*watchedBinary]uint64{}, instructions: map[uint64][]byte{}}
}

// findBinaries reports whether any is newly mapped.
func (m *processImage) findBinaries(watched []*watchedBinary) (found bool) {
	if len(m.biases) == len(watched) {
		return false
	}
	for line := range strings.Lines(readFile(m.test, m.folder+"/maps")) {
		var start, end, offset uint64
		var rights string
		_, err := fmt.Sscanf(line, "%x-%x %s %x", &start, &end, &rights, &offset)
		check(m.test, err)
		for _, b := range watched {
			if _, known := m.biases[b]; !known && rights == "r-xp" && strings.HasSuffix(line, " "+b.path+"\n") {
				m.biases[b], found = start-offset-b.shift, true
				for _, part := range b.parts {
					m.watchedBytes += len(part.code)
				}
			}
		}
	}
	return found
}

func (m *processImage) place(pc uint64) (at codePlace, watched bool) {
	for b, bias := range m.biases {
		if b.codeAt(pc-bias) != nil {
			return codePlace{b.name, pc - bias}, true
		}
	}
	return codePlace{}, false
}

// instructionAt gives 15 bytes, which are zeros past the end of a mapping.
func (m *processImage) instructionAt(pc uint64) []byte {
	if m.instructions[pc] == nil {
		m.instructions[pc] = make([]byte, 15)
		if n, err := m.memory.ReadAt(m.instructions[pc], int64(pc)); n == 0 {
			m.test.Fatal(err)
		}
	}
	return m.instructions[pc]
}

// patience is the number of steps that take about as long as filling the code and putting it back.
func (m *processImage) patience() int { return 4 + m.watchedBytes>>15 }

var int3s []byte

// fill writes int3 over all watched code, or puts it back.
func (m *processImage) fill(withTraps bool) {
	for b, bias := range m.biases {
		for _, part := range b.parts {
			code := part.code
			if withTraps {
				if len(int3s) < len(code) {
					int3s = bytes.Repeat([]byte{0xcc}, len(code))
				}
				code = int3s[:len(code)]
			}
			_, err := m.memory.WriteAt(code, int64(part.address+bias))
			check(m.test, err)
		}
	}
}

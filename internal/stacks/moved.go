package stacks

import (
	"debug/elf"
	"os"
	"slices"
	"strings"

	"github.com/branchd/branchd/internal/object/symbol"
	"github.com/branchd/branchd/internal/process"
)

// Some servers copy their text to huge pages, and map the copy in its place. The file's other
// segments stay around it, and tell which part of the file it stands for.

const (
	// hugePageSize divides that of every machine.
	hugePageSize = 2 << 20
	// maxOrigins bounds how often a process's mappings are read for this.
	maxOrigins = 16
)

var pageSize = uint64(os.Getpagesize())

func mayBeMovedText(m process.Mapping) bool {
	return m.Start%hugePageSize == 0 && m.Limit%hugePageSize == 0 && isMemory(m)
}

// isMemory reports whether a mapping's file, if it has one, only provides pages.
func isMemory(m process.Mapping) bool {
	return isGenerated(m) || m.Path == "/anon_hugepage" || m.Path == "/dev/zero" ||
		strings.HasPrefix(m.Path, "/memfd:") || strings.Contains(m.Path, "/libhugetlbfs.tmp.")
}

// original gives the mapping of a file that a copy of its text has replaced, and any other as it is.
func (t *tracker) original(s *space, m process.Mapping) process.Mapping {
	if !mayBeMovedText(m) {
		return m
	}
	origin, known := s.origins[m]
	if known {
		return origin
	}
	if origin = m; len(s.origins) >= maxOrigins {
		return m
	}
	t.withProcess(s.pid, func(p *process.Process) {
		if p == nil {
			return
		}
		for _, n := range p.Neighbours(m, func(n process.Mapping) bool { return !mayBeMovedText(n) }) {
			if found, ok := t.files.textBeside(p, n, m); ok {
				origin = found
				return
			}
		}
	})
	if s.origins == nil {
		s.origins = map[process.Mapping]process.Mapping{}
	}
	s.origins[m] = origin
	return origin
}

// textBeside gives the text that a neighbour's file would have where m is.
func (c *files) textBeside(p *process.Process, n process.Region, m process.Mapping) (text process.Mapping, ok bool) {
	if c.needsOpening(n.Mapping) {
		c.open(p, n.Mapping)
	}
	var segments []elf.Prog64
	if f := c.byID[n.File]; f != nil {
		_ = c.read(f, func(symbols *symbol.File) { segments = slices.Clone(symbols.Segments) }) // else it has no text
	}
	bias, ok := biasOf(n, segments, n.Start < m.Start)
	for _, s := range segments {
		start, limit := pagesOf(s)
		from, to := max(m.Start, process.Address(start+bias)), min(m.Limit, process.Address(limit+bias))
		if ok && isCode(s) && from < to && m.Limit-m.Start < to-from+2*hugePageSize {
			offset := process.FileOffset(uint64(from) - bias - s.Vaddr + s.Off)
			return process.Mapping{Start: from, Limit: to, Offset: offset, File: n.File, Path: n.Path}, true
		}
	}
	return text, false
}

// biasOf gives the distance from a file's addresses to the process's. Segments may share a
// page of the file, so a neighbour is taken for the one with its rights that is nearest to the text.
func biasOf(n process.Region, segments []elf.Prog64, below bool) (bias uint64, ok bool) {
	pastText := false
	for _, s := range segments {
		pastText = pastText || isCode(s)
		shown := elf.ProgType(s.Type) == elf.PT_LOAD && s.Off&^(pageSize-1) <= uint64(n.Offset) && uint64(n.Offset) < s.Off+s.Filesz
		if !shown || isCode(s) != n.Executable() || !n.Executable() && pastText == below {
			continue
		}
		if bias, ok = uint64(n.Start)-(s.Vaddr+uint64(n.Offset)-s.Off), true; !below {
			break
		}
	}
	return bias, ok
}

func isCode(s elf.Prog64) bool {
	return elf.ProgType(s.Type) == elf.PT_LOAD && elf.ProgFlag(s.Flags)&elf.PF_X != 0
}

// pagesOf gives the ELF addresses of the whole pages that hold a segment.
func pagesOf(s elf.Prog64) (start, limit uint64) {
	return s.Vaddr &^ (pageSize - 1), (s.Vaddr + s.Memsz + pageSize - 1) &^ (pageSize - 1)
}

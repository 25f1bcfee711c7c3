package image

import (
	"cmp"
	"encoding/binary"
	"hash/fnv"
	"math"
	"slices"
)

// FileExits are the exit counters of one source file, as the runtime will name it.
type FileExits struct {
	File  string
	Exits []Exit
}

// An Exit says which of its package's counters a panic through a line adds to.
type Exit struct {
	Line       int
	NilPointer bool `json:",omitempty"`
	Counter    int
	// First and Last are the ends of its function's counters.
	First, Last int
}

// In the table, exits are a uint32 of their number and then linkedExits, in the order of their keys.
type linkedExit struct {
	Key     uint64
	Counter uint32
	// Site is the offset from Text of a site of the same function. The exit counts while that
	// is on, or always if it is noSite.
	Site uint32
}

const (
	exitsHeadSize, exitSize = 4, 16
	noSite                  = math.MaxUint32
)

// exitKey is the FNV-1a hash of a file's name, and of twice the line plus 1 for a nil pointer.
func exitKey(file string, e Exit) uint64 {
	place := 2 * uint32(e.Line)
	if e.NilPointer {
		place++
	}
	hash := fnv.New64a()
	hash.Write(binary.LittleEndian.AppendUint32([]byte(file), place))
	return hash.Sum64()
}

func (p *Plan) exits(t *Table, code []byte, base Address) (linked []linkedExit) {
	sites := slices.Repeat([]uint32{noSite}, t.CounterCount)
	for _, site := range t.Sites {
		sites[t.CounterAt(site, code[site-base:])] = uint32(site - t.Sites[0])
	}
	for i, pkg := range p.packages {
		own := t.Units[i].FirstCounter
		for _, file := range pkg.Exits {
			site, first := uint32(noSite), -1
			for _, e := range file.Exits {
				if e.First != first {
					site, first = slices.Min(sites[own+e.First:own+e.Last+1]), e.First
				}
				linked = append(linked, linkedExit{exitKey(file.File, e), uint32(own + e.Counter), site})
			}
		}
	}
	slices.SortFunc(linked, func(a, b linkedExit) int { return cmp.Compare(a.Key, b.Key) })
	return linked
}

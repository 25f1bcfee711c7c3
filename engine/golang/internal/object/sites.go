package object

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"

	"github.com/branchd/branchd/engine/golang/internal/image"
)

// The layout of a Go object file, from cmd/internal/goobj.
const (
	objectMagic = "\x00go120ld"

	blockSymbols       = 3 // the first of four blocks of definitions
	blockNonPackage    = 6 // the last of them, followed by references by name
	blockNonPackageRef = 7
	blockRefFlags      = 8
	blockRelocIndex    = 11
	blockDataIndex     = 13
	blockRelocs        = 14
	blockData          = 16

	symbolSize = 21
	relocSize  = 23
	// byName is the package index of a symbol that is known by its name alone, as counters are.
	byName = 1<<31 - 1
)

// errShape reports that the compiler did not emit a site as one instruction.
var errShape = errors.New("the compiler gave a counter a shape that cannot be switched")

// CountSites checks that every use of a counter in an archive's code is a site,
// and returns how many there are. Counters are the symbols whose names have the prefix.
//
// Any other use would go uncounted, and the relocations are the one sure way to find them.
func CountSites(path, prefix string) (sites int, err error) {
	member, err := readMember(path, codeMember)
	if err != nil {
		return 0, err
	}
	_, data, found := bytes.Cut(member, []byte("\n!\n"+objectMagic))
	if !found {
		return 0, errors.New("this Go's object files have a format that branchd does not know: upgrade branchd")
	}
	o := objectFile(member[len(member)-len(data)-len(objectMagic):])

	counters := map[uint32]bool{}
	for at := o.block(blockNonPackage); at < o.block(blockRefFlags); at += symbolSize {
		if bytes.HasPrefix(o.name(at), []byte(prefix)) {
			counters[(at-o.block(blockNonPackage))/symbolSize] = true
		}
	}
	if len(counters) == 0 {
		return 0, nil
	}
	for i := range (o.block(blockNonPackageRef) - o.block(blockSymbols)) / symbolSize {
		name := o.name(o.block(blockSymbols) + i*symbolSize)
		if len(name) == 0 || bytes.HasPrefix(name, []byte("go:info.")) {
			continue // debug information
		}
		relocs, content := o.block(blockRelocIndex)+4*i, o.block(blockDataIndex)+4*i
		code := o[o.block(blockData):][o.word(content):o.word(content+4)]
		for r := o.word(relocs); r < o.word(relocs+4); r++ {
			reloc := o.block(blockRelocs) + r*relocSize
			if o.word(reloc+15) != byName || !counters[o.word(reloc+19)] {
				continue
			}
			if start := int(o.word(reloc)) - image.CompiledDisplacement; start < 0 || !image.IsCompiledSite(code[start:]) {
				return 0, fmt.Errorf("%w, in %s", errShape, name)
			}
			sites++
		}
	}
	return sites, nil
}

type objectFile []byte

func (o objectFile) word(at uint32) uint32 { return binary.LittleEndian.Uint32(o[at:]) }

// block returns a block's offset, from the list after the magic, fingerprint and flags.
func (o objectFile) block(n uint32) uint32 { return o.word(8 + 8 + 4 + 4*n) }

func (o objectFile) name(symbol uint32) []byte { return o[o.word(symbol+4):][:o.word(symbol)] }

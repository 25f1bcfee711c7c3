package feedback

import (
	"cmp"
	"crypto/sha256"
	"debug/elf"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"slices"

	"github.com/branchd/branchd/internal/object"
	"github.com/branchd/branchd/internal/object/symfs"
	"github.com/branchd/branchd/internal/report/feedback/internal/flow"
)

// A copyOfBuild is a binary on this machine.
type copyOfBuild struct {
	path    string
	file    *os.File
	headers *object.File
	// functions are in the order of their addresses, and do not overlap. A stripped file has none.
	functions []symbol
}

// A symbol is a function, by the name that BOLT has for it.
type symbol struct {
	flow.Span
	name string
}

var errNoCode = errors.New("it has no code")

func openCopy(path string) (*copyOfBuild, error) {
	file, err := symfs.Open(path)
	if err != nil {
		return nil, err
	}
	headers, err := object.OpenFile(file)
	if err == nil {
		if _, hasCode := headers.FirstCode(); !hasCode {
			err = errNoCode
		}
	}
	if err != nil {
		file.Close()
		return nil, err
	}
	return &copyOfBuild{path: path, file: file, headers: headers}, nil
}

func (c *copyOfBuild) close() { c.file.Close() }

func (c *copyOfBuild) String() string {
	return fmt.Sprintf("%q (build id %s)", c.path, cmp.Or(c.headers.BuildID(), "missing"))
}

// is reports whether it is a build. Of one that has neither a build id nor counts, only the name is known.
func (c *copyOfBuild) is(b *build) bool {
	switch id := c.headers.BuildID(); {
	case id != "" || b.buildID != "":
		return id == b.buildID
	case len(b.files) == 0:
		return b.hasName(path.Base(c.path))
	}
	hash := sha256.New()
	_, err := io.Copy(hash, c.headers.Whole().Stream())
	return err == nil && hex.EncodeToString(hash.Sum(nil)) == b.key
}

func (c *copyOfBuild) base() object.Address {
	const page = 0x1000 // llvm-profgen's, on any machine
	start, _ := c.headers.FirstCode()
	return start &^ (page - 1)
}

// open finds a copy of a build, and prefers one with symbols: where the user points, in the symfs, or where it ran.
func (b *build) open(o Options) (found *copyOfBuild, err error) {
	byID, _ := o.Symfs.Index() // a folder that is too large is searched in part
	places := append([]string{o.Binary}, byID[b.buildID]...)
	for _, path := range b.paths {
		places = append(places, o.Symfs.Places(path)...)
	}
	for _, place := range append(places, b.paths...) {
		c, err := openCopy(place)
		if err != nil {
			continue
		}
		same := c.is(b)
		if same {
			c.readFunctions()
		}
		if same && (found == nil || len(found.functions) == 0) {
			found, c = c, found
		}
		if c != nil {
			c.close()
		}
	}
	if found == nil {
		return nil, fmt.Errorf("no copy of %v is at hand, and its code is needed: give the path of that very build with --binary", b)
	}
	return found, nil
}

func (c *copyOfBuild) readFunctions() {
	file, err := elf.NewFile(c.file)
	if err != nil {
		return
	}
	symbols, _ := file.Symbols() // a stripped file has none
	slices.SortStableFunc(symbols, func(a, b elf.Symbol) int { return cmp.Or(cmp.Compare(a.Value, b.Value), cmp.Compare(b.Size, a.Size)) })
	// BOLT numbers the local symbols of each name, in the order of their addresses.
	locals, end := map[string]int{}, uint64(0)
	for _, s := range symbols {
		if s.Section == elf.SHN_UNDEF || s.Value == 0 {
			continue
		}
		if elf.ST_BIND(s.Info) == elf.STB_LOCAL {
			locals[s.Name]++
			s.Name = fmt.Sprintf("%s/%d", s.Name, locals[s.Name])
		}
		if elf.ST_TYPE(s.Info) == elf.STT_FUNC && s.Size > 0 && s.Value >= end {
			end = s.Value + s.Size
			c.functions = append(c.functions, symbol{flow.Span{Start: object.Address(s.Value), End: object.Address(end)}, s.Name})
		}
	}
}

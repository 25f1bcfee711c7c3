package process

import (
	"bufio"
	"fmt"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// An Address is a runtime address: a place in a process's memory.
type Address uint64

// A FileOffset is a place in a file, in bytes from its start.
type FileOffset uint64

// A FileID tells files apart. It is zero for memory that no file backs.
type FileID struct{ Device, Inode uint64 }

// A Mapping is an executable range of a process's memory.
type Mapping struct {
	Start, Limit Address
	Offset       FileOffset // of Start
	File         FileID
	// Path is a file's path, a name such as "[vdso]", or empty. The target chose it.
	Path string
}

// OffsetOf gives the place in the file that an address of the mapping shows.
func (m Mapping) OffsetOf(address Address) FileOffset {
	return m.Offset + FileOffset(address-m.Start)
}

// Originals give, for an address in a copy of code, that of the original or else 0, and the end of the stretch that was copied with it.
// The stack pointer there is some bytes lower than in the original.
type Originals func(at Address) (original, until Address, lower int32)

// MaxMappings bounds the executable mappings that are tracked for one process.
const MaxMappings = 1 << 16

// Mappings lists the executable mappings, lowest first.
func (p *Process) Mappings() ([]Mapping, error) {
	var mappings []Mapping
	err := p.eachMapping(func(r Region) (more bool) {
		if r.Executable() {
			mappings = append(mappings, r.Mapping)
		}
		return len(mappings) < MaxMappings
	})
	if err != nil {
		return nil, err
	}
	return mappings, nil
}

// A Region is a range of a process's memory, of code or of data.
type Region struct {
	Mapping
	// Rights are as /proc shows them, such as "r-xp".
	Rights string
}

// Executable reports whether it may hold code.
func (r Region) Executable() bool { return strings.Contains(r.Rights, "x") }

// Regions lists all of a process's memory, lowest first.
func (p *Process) Regions() (all []Region, err error) {
	const most = 1 << 20
	err = p.eachMapping(func(r Region) (more bool) {
		all = append(all, r)
		return len(all) < most
	})
	if err == nil && len(all) == 0 {
		err = ErrExited
	}
	return all, err
}

func (p *Process) eachMapping(visit func(Region) (more bool)) error {
	file, err := p.OpenFile("maps", unix.O_RDONLY)
	if err != nil {
		return err
	}
	defer file.Close()
	lines := bufio.NewScanner(file)
	lines.Buffer(nil, 1<<20)
	for lines.Scan() {
		if r, ok := parseMapping(lines.Text()); ok && !visit(r) {
			break
		}
	}
	if err := lines.Err(); err != nil {
		return p.explain(fmt.Errorf("reading %s: %w", file.Name(), err))
	}
	return nil
}

// parseMapping reads a line such as "400000-401000 r-xp 00001000 fe:01 42   /bin/x".
func parseMapping(line string) (_ Region, ok bool) {
	fields := strings.SplitN(line, " ", 6)
	if len(fields) < 5 {
		return Region{}, false
	}
	ok = true
	number := func(text string, base int) uint64 {
		n, err := strconv.ParseUint(text, base, 64)
		ok = ok && err == nil
		return n
	}
	start, limit, _ := strings.Cut(fields[0], "-")
	major, minor, _ := strings.Cut(fields[3], ":")
	m := Mapping{
		Start:  Address(number(start, 16)),
		Limit:  Address(number(limit, 16)),
		Offset: FileOffset(number(fields[2], 16)),
		File:   FileID{unix.Mkdev(uint32(number(major, 16)), uint32(number(minor, 16))), number(fields[4], 10)},
	}
	if len(fields) == 6 {
		m.Path = strings.TrimSuffix(strings.TrimLeft(fields[5], " "), " (deleted)")
	}
	return Region{m, fields[1]}, ok
}

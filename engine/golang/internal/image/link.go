package image

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"hash/crc32"
	"os"
	"slices"
	"strings"

	"github.com/branchd/branchd/internal/object"
)

// A Package is what the compile step found out about one package.
type Package struct {
	// Symbol names the package's array of Counters counters, if it has any.
	Symbol   string
	Counters int
	// Unit is its encoded decisions, if it was included.
	Unit []byte
	// Sites is the number in its code, those inlined from other packages included.
	Sites  int
	Traits Traits `json:",omitempty"`
	// ValuesSymbol names the variable that its ValueSites need, if it has any. Its last counter is then a spare one.
	ValuesSymbol string `json:",omitempty"`
	ValueSites   int    `json:",omitempty"`
	// Exits and Calm are of tree placement. Calm is for the packages that import this one.
	Exits []FileExits         `json:",omitempty"`
	Calm  map[string][2]uint8 `json:",omitempty"`
}

// A Plan carries a program's table through the linker. Only the linker knows the
// addresses, and a stripped binary has no symbols to tell them. So Assembly
// reserves room for the table and takes each package's address after a marker,
// and Finish reads those back and fills the room.
type Plan struct {
	packages []Package
	sites    int
	traits   Traits
	room     int
	marker   [16]byte
}

// NewPlan plans the table for the packages of one program.
func NewPlan(packages []Package) *Plan {
	p := &Plan{room: TableHeadSize + exitsHeadSize}
	hash := sha256.New()
	for _, pkg := range packages {
		p.sites, p.traits = p.sites+pkg.Sites, p.traits|pkg.Traits
		if pkg.Unit != nil {
			p.packages = append(p.packages, pkg)
			p.room += 8 + len(pkg.Unit)
			hash.Write(pkg.Unit)
			for _, file := range pkg.Exits {
				p.room += exitSize * len(file.Exits)
			}
		}
	}
	p.sites++                   // the one that switches values
	p.room += p.sites * (4 + 4) // at worst each has a page to itself
	// Derived from the content, so that no program can hold it as a constant.
	p.marker = [16]byte(hash.Sum(nil))
	return p
}

// Counters is the number of counters in the program.
func (p *Plan) Counters() (n int) {
	for _, pkg := range p.packages {
		n += pkg.Counters
	}
	return n
}

const nosplit, rodata, noPointers = 4, 8, 16 // from textflag.h

func assemblyName(symbol string) string { return strings.ReplaceAll(symbol, ".", "·") }

// Assembly returns the source of an object to link in, as part of package runtime.
func (p *Plan) Assembly() []byte {
	var s bytes.Buffer
	fmt.Fprintf(&s, "DATA ·branchdTableData+0(SB)/8, $%q\nGLOBL ·branchdTableData(SB), %d, $%d\n", tableMagic, rodata, p.room)
	fmt.Fprintf(&s, "TEXT ·branchdTable<ABIInternal>(SB), %d, $0-0\nLEAQ ·branchdTableData(SB), AX\nRET\n", nosplit)
	for _, b := range p.marker {
		fmt.Fprintf(&s, "BYTE $%d\n", b)
	}
	s.WriteString("LEAQ ·branchdTableData(SB), AX\n")
	for _, pkg := range p.packages {
		if pkg.Counters > 0 {
			fmt.Fprintf(&s, "LEAQ %s(SB), AX\n", assemblyName(pkg.Symbol))
		}
	}
	s.WriteString("RET\n")
	fmt.Fprintf(&s, "DATA ·branchdTraits+0(SB)/4, $%d\nGLOBL ·branchdTraits(SB), %d, $4\n", p.traits, noPointers)
	p.valuesAssembly(&s)
	return s.Bytes()
}

// valuesAssembly tells each package the number of its first value site, and the address of
// the byte that says whether they are on. That is the third of a site which never runs.
func (p *Plan) valuesAssembly(s *bytes.Buffer) {
	first := 0
	for _, pkg := range p.packages {
		if pkg.ValueSites == 0 {
			continue
		}
		if first == 0 {
			fmt.Fprintf(s, "TEXT ·branchdValueSwitch(SB), %d, $0-0\nADDQ $2, %s+%d(SB)\nRET\n", nosplit, assemblyName(pkg.Symbol), 8*(pkg.Counters-1))
		}
		fmt.Fprintf(s, "DATA %[1]s+0(SB)/8, $·branchdValueSwitch+2(SB)\nDATA %[1]s+8(SB)/8, $%[2]d\nGLOBL %[1]s(SB), %[3]d, $16\n", assemblyName(pkg.ValuesSymbol), first, noPointers)
		first += pkg.ValueSites
	}
	fmt.Fprintf(s, "DATA ·branchdValueSites+0(SB)/8, $%d\nGLOBL ·branchdValueSites(SB), %d, $8\n", first, noPointers)
}

// Finish switches every site in the linked program off, and writes its table.
func (p *Plan) Finish(path string) (err error) {
	file, err := os.OpenFile(path, os.O_RDWR, 0)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, file.Close()) }()
	program, err := object.OpenFile(file)
	if err != nil {
		return err
	}
	section := program.SectionHeader(".text")
	if section.Size == 0 {
		return errors.New("the program has no .text section")
	}
	code, err := program.Contents(section).ReadAll(section.Size)
	if err != nil {
		return err
	}
	base := Address(section.Addr)
	table, err := p.locate(code, base)
	if err != nil {
		return err
	}
	if table.switchOff(code, base); len(table.Sites) > p.sites {
		return fmt.Errorf("the program holds %d sites, but only %d were compiled", len(table.Sites), p.sites)
	}
	table.exits = p.exits(table, code, base)
	if _, err := file.WriteAt(code, int64(section.Off)); err != nil {
		return err
	}
	offset, loaded := program.OffsetOf(table.Self)
	if !loaded || program.LoadedAt(table.Self).Size() < uint64(p.room) {
		return errors.New("the linker left no room for the counter table")
	}
	_, err = file.WriteAt(table.encode(), int64(offset))
	return err
}

// locate reads the addresses that follow the marker.
func (p *Plan) locate(code []byte, base Address) (*Table, error) {
	at := bytes.Index(code, p.marker[:])
	if at < 0 {
		return nil, errors.New("the linker dropped the counter table")
	}
	at += len(p.marker)
	intact := true
	next := func() Address {
		const leaq = "\x48\x8d\x05" // LEAQ d32(%rip), %rax
		if intact = intact && at+7 <= len(code) && string(code[at:at+3]) == leaq; !intact {
			return 0
		}
		at += 7
		return target(base+Address(at)-SiteSize, code[at-4:])
	}
	table := &Table{Self: next()}
	var starts, ends []Address
	for _, pkg := range p.packages {
		if pkg.Counters > 0 {
			start := next()
			starts, ends = append(starts, start), append(ends, start+Address(pkg.Counters)*8)
		}
	}
	if !intact {
		return nil, errors.New("the linker changed the references to the counters")
	}
	if len(starts) > 0 {
		// The compiler's coverage mode has the linker put them side by side.
		table.Counters = slices.Min(starts)
		table.CounterCount = int(slices.Max(ends)-table.Counters) / 8
		if table.CounterCount > p.Counters()+8*len(starts) {
			return nil, errors.New("the linker put other data among the counters")
		}
	}
	for _, pkg := range p.packages {
		unit := Unit{Encoded: pkg.Unit}
		if pkg.Counters > 0 {
			unit.FirstCounter, starts = int(starts[0]-table.Counters)/8, starts[1:]
		}
		table.Units = append(table.Units, unit)
	}
	return table, nil
}

// switchOff finds the compiled sites, and gives each its off form.
func (t *Table) switchOff(code []byte, base Address) {
	for at := 0; ; at++ {
		n := bytes.Index(code[at:], []byte(compiledPrefix))
		if n < 0 {
			break
		}
		at += n
		site, displacement := base+Address(at), code[at+CompiledDisplacement:]
		if IsCompiledSite(code[at:]) && t.isCounter(target(site, displacement)) {
			off := Form(site, false)
			copy(code[at+len(off):], displacement[:4])
			copy(code[at:], off[:])
			t.Sites = append(t.Sites, site)
			at += SiteSize - 1
		}
	}
	for _, span := range t.Spans() {
		t.Checksums = append(t.Checksums, crc32.ChecksumIEEE(code[span.Start-base:][:span.Size]))
	}
}

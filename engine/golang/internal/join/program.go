package join

import (
	"debug/elf"
	"os"
	"slices"
	"sort"
	"strings"

	"github.com/branchd/branchd/branch"
	"github.com/branchd/branchd/engine/golang/internal/image"
	"github.com/branchd/branchd/engine/internal/flowgraph"
	"github.com/branchd/branchd/engine/internal/table"
	"github.com/branchd/branchd/internal/object"
	"github.com/branchd/branchd/internal/object/symbol"
	"github.com/branchd/branchd/internal/process"
)

// A program is a prepared binary.
type program struct {
	file    *os.File
	symbols *symbol.File
	table   *image.Table
	// units are those of the table that have counters, in their order. Each is read on first need.
	units   []image.Unit
	read    map[int]bool
	owners  map[int]outcome // by counter
	callees map[object.Address]flowgraph.Callee
	// sitesOf counts the sites of each counter. It is nil until needed.
	sitesOf map[int]int
}

// A decision is one of the source, with what the join needs around it.
type decision struct {
	*branch.Decision
	file     *branch.File
	function *branch.Function
	// counters are those that each count one of its outcomes.
	counters []int
	// uncertain is set once it has executions that no label accounts for, or that two do.
	uncertain bool
}

// hasAllSites is false where a spanning tree has left some outcome's count to be derived.
func (d *decision) hasAllSites() bool { return len(d.counters) == len(d.Outcomes) }

type outcome struct {
	*decision
	index int
}

func (o outcome) step() branch.Step {
	return branch.Step{File: o.file.Name, Line: o.Line, Column: o.Column, Kind: o.Kind, Outcome: o.Outcomes[o.index].Name}
}

// openProgram returns nil for a file that is not prepared, or is damaged.
func openProgram(file *os.File) *program {
	info, err := file.Stat()
	if err != nil {
		return nil
	}
	p := &program{file: file, read: map[int]bool{}, owners: map[int]outcome{}, callees: map[object.Address]flowgraph.Callee{}}
	if p.symbols, err = symbol.Open(file, info.Size()); err != nil || !p.symbols.IsGo() || p.symbols.Machine() != elf.EM_X86_64 {
		return nil
	}
	p.table, err = image.FindTable(file, func(offset int64) (image.Address, bool) {
		return p.symbols.AddressOf(process.FileOffset(offset))
	})
	if p.table == nil || err != nil {
		return nil
	}
	p.units = slices.SortedStableFunc(slices.Values(p.table.Units), func(a, b image.Unit) int { return a.FirstCounter - b.FirstCounter })
	return p
}

// ownerOf gives the outcome that a counter counts, if it counts one.
func (p *program) ownerOf(counter int) (outcome, bool) {
	// A unit without counters claims to start at 0, and so several may start at one place.
	last := sort.Search(len(p.units), func(i int) bool { return p.units[i].FirstCounter > counter }) - 1
	for i := last; i >= 0 && p.units[i].FirstCounter == p.units[last].FirstCounter && !p.read[i]; i-- {
		p.read[i] = true
		p.readUnit(p.units[i])
	}
	o, ok := p.owners[counter]
	return o, ok
}

func (p *program) readUnit(unit image.Unit) {
	var resolver table.Resolver
	links, err := resolver.Link(unit.Encoded)
	if err != nil {
		return // reading the counts says so
	}
	outcomes := map[branch.Step]outcome{}
	for i := range resolver.Counts.Files {
		file := &resolver.Counts.Files[i]
		for j := range file.Functions {
			function := &file.Functions[j]
			for k := range function.Decisions {
				d := &decision{Decision: &function.Decisions[k], file: file, function: function}
				for index := range d.Outcomes {
					outcomes[outcome{d, index}.step()] = outcome{d, index}
				}
			}
		}
	}
	for counter, step := range links.Owners {
		if o, ok := outcomes[step]; ok {
			o.counters = append(o.counters, unit.FirstCounter+int(counter))
			p.owners[unit.FirstCounter+int(counter)] = o
		}
	}
}

// isCopied reports whether a decision was inlined or instantiated in several places.
func (p *program) isCopied(d *decision) bool {
	if p.sitesOf == nil {
		p.sitesOf = map[int]int{}
		var code [image.SiteSize]byte
		for _, site := range p.table.Sites {
			offset, _ := p.symbols.OffsetOf(site)
			n, _ := p.file.ReadAt(code[:], int64(offset)) // what is cut short is no site
			if counter, ok := p.table.CounterOf(site, code[:n]); ok {
				p.sitesOf[counter]++
			}
		}
	}
	return slices.ContainsFunc(d.counters, func(counter int) bool { return p.sitesOf[counter] > 1 })
}

// framesAt gives the frames at each ELF address, innermost first.
func (p *program) framesAt(addresses []object.Address) [][]symbol.Frame {
	offsets := make([]process.FileOffset, len(addresses))
	for i, address := range addresses {
		offsets[i], _ = p.symbols.OffsetOf(address)
	}
	frames, _ := p.symbols.Resolve(offsets, nil) // what has no frames is not joined
	return frames
}

// learnCallees looks up the functions at those addresses that are new.
func (p *program) learnCallees(addresses []object.Address) {
	addresses = slices.DeleteFunc(addresses, func(address object.Address) bool {
		_, known := p.callees[address]
		return known
	})
	for i, frames := range p.framesAt(addresses) {
		p.callees[addresses[i]] = flowgraph.Returns
		if len(frames) == 0 {
			continue
		}
		switch name := frames[len(frames)-1].Function; {
		case name == "runtime.gopanic":
			p.callees[addresses[i]] = flowgraph.Leaves
		case strings.HasPrefix(name, "runtime.panic"), strings.HasPrefix(name, "runtime.goPanic"):
			p.callees[addresses[i]] = flowgraph.FailsCheck
		}
	}
}

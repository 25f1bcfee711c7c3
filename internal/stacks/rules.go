package stacks

import (
	"bytes"
	"encoding/hex"
	"math"
	"regexp"

	"github.com/branchd/branchd/branch"
	"github.com/branchd/branchd/internal/object"
	"github.com/branchd/branchd/internal/object/symbol"
	"github.com/branchd/branchd/internal/object/unwind"
	"github.com/branchd/branchd/internal/process"
	"github.com/branchd/branchd/sampler"
)

// arch is that of the processes whose stacks are walked. Tests set another.
var arch = unwind.Host()

// fileRules says how to leave the frames of one file's code.
type fileRules struct {
	symbols *symbol.File
	table   *unwind.Table // nil once it has been too slow
	golang  symbol.GoRuntime
	known   map[object.Address]heldRule
}

type heldRule struct {
	unwind.Rule
	size uint32 // of the code from here on that it holds for
}

// rulesOf gives nil for memory that no readable ELF file backs.
func (c *files) rulesOf(m *Mapping) *fileRules {
	f := m.file
	if f != nil && f.rules == nil {
		_ = c.read(f, func(symbols *symbol.File) { // a note says why it has no names, too
			f.rules = &fileRules{symbols: symbols, table: unwind.Open(symbols.File)}
			f.rules.golang, _ = symbols.GoRuntime(c.withLabels)
		})
	}
	if f == nil {
		return nil
	}
	return f.rules
}

// goRuntimeIn gives the zero runtime for a mapping without Go code.
func (c *files) goRuntimeIn(m *Mapping) sampler.GoRuntime {
	r := c.rulesOf(m)
	if r == nil || r.golang.TextEnd == 0 {
		return sampler.GoRuntime{}
	}
	// The text may have been split into several mappings, which all keep this distance.
	offset, _ := r.symbols.OffsetOf(r.golang.Text)
	g, shift := r.golang, uint64(m.Start)+uint64(offset-m.Offset)-uint64(r.golang.Text)
	moved := func(address object.Address) uint64 {
		if address == 0 {
			return 0
		}
		return uint64(address) + shift
	}
	return sampler.GoRuntime{
		Text: uint64(g.Text) + shift, TextEnd: uint64(g.TextEnd) + shift,
		Morestack: uint64(g.Morestack) + shift, MorestackEnd: uint64(g.MorestackEnd) + shift, Crosscall: moved(g.Crosscall), Cgocall: moved(g.Cgocall),
		G: g.G, CurG: g.CurG, SchedBP: g.SchedBP, Labels: g.Labels,
	}
}

func (c *files) ruleAt(m *Mapping, at process.Address) (rule unwind.Rule, until process.Address) {
	r := c.rulesOf(m)
	if r == nil || r.table == nil {
		return arch.FramePointer, m.Limit
	}
	address, loaded := r.symbols.AddressOf(m.OffsetOf(at))
	if !loaded {
		return arch.FramePointer, at + 1
	}
	held, known := r.known[address]
	if !known {
		const mostKept = 1 << 13
		if r.known == nil || len(r.known) >= mostKept {
			r.known = map[object.Address]heldRule{}
		}
		held = r.lookUp(address)
		if r.known[address] = held; r.symbols.Limit.Spent() {
			r.table = nil
			c.notes = append(c.notes, branch.StacksIncomplete.Notef("stacks may break in %q, as its unwind tables take too long to read", m.Path))
		}
	}
	return held.Rule, at + process.Address(held.size)
}

// signalReturns are what a signal handler returns to, in musl and wherever no table marks it.
var signalReturns = map[*unwind.Arch][]byte{
	unwind.X86:   {0x48, 0xc7, 0xc0, 0x0f, 0, 0, 0, 0x0f, 0x05},    // mov $15, %rax; syscall
	unwind.ARM64: {0x68, 0x11, 0x80, 0xd2, 0x01, 0x00, 0x00, 0xd4}, // mov x8, #139; svc #0
}

// afterClone is where glibc's table has a hole: syscall; test %rax, %rax; jl error; je child; ret.
var afterClone = regexp.MustCompile(`0f054885c07c..7401c3`)

func (r *fileRules) lookUp(address object.Address) heldRule {
	switch g := r.golang; {
	case address < g.Text || address >= g.TextEnd:
	case address == g.Crosscall:
		return heldRule{inCrosscall, 1}
	case address < g.Crosscall:
		return heldRule{arch.FramePointer, uint32(g.Crosscall - address)}
	default:
		return heldRule{arch.FramePointer, uint32(g.TextEnd - address)}
	}
	rule, until := r.table.RuleAt(address)
	if rule.Kind == unwind.NoRule {
		rule, until = r.guess(address, until)
	}
	return heldRule{rule, uint32(min(until-address, math.MaxUint32))}
}

// guess is for code that no table covers. If nothing else fits, it is taken to keep frame pointers, as a JIT's does.
func (r *fileRules) guess(address, until object.Address) (unwind.Rule, object.Address) {
	const reach = 256
	entrySize := object.Address(64)
	if arch == unwind.ARM64 {
		entrySize = 80 // older C libraries take four instructions for each of three addresses
	}
	until = min(until, address+reach)
	// Each is the rule, and the code that it holds for.
	type stretch struct {
		rule     unwind.Rule
		from, to object.Address
	}
	entry := r.symbols.Entry
	stretches := []stretch{{unwind.Rule{Kind: unwind.Outermost}, entry, entry + entrySize}}
	for _, name := range []string{".plt", ".plt.got", ".plt.sec", ".iplt"} { // lld writes no table for these
		s := r.symbols.SectionHeader(name)
		stretches = append(stretches, stretch{arch.Frameless, object.Address(s.Addr), object.Address(s.Addr + s.Size)})
	}
	restoreRT := signalReturns[arch]
	before := address - object.Address(len(restoreRT))
	code, _ := r.symbols.LoadedAt(before).Slice(0, 2*reach).ReadAll(2 * reach) // else it is neither of these
	if at := afterClone.FindStringIndex(hex.EncodeToString(code)); arch == unwind.X86 && at != nil && at[0]%2 == 0 {
		stretches = append(stretches, stretch{unwind.Rule{Kind: unwind.Clone}, before + object.Address(at[0]/2), before + object.Address(at[1]/2)})
	}
	if i := bytes.Index(code, restoreRT); i >= 0 {
		// A return address is looked up a byte early.
		start := before + object.Address(i)
		stretches = append(stretches, stretch{unwind.Rule{Kind: unwind.Signal}, start - 1, start + object.Address(len(restoreRT))})
	}
	for _, s := range stretches {
		if s.from <= address && address < s.to {
			return s.rule, min(until, s.to)
		} else if address < s.from {
			until = min(until, s.from)
		}
	}
	rule, end := r.table.Infer(address)
	if rule.Kind == unwind.NoRule {
		rule = arch.FramePointer
	}
	return rule, min(until, end)
}

package uprobe

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"sort"

	"golang.org/x/sys/unix"

	"github.com/branchd/branchd/branch"
	"github.com/branchd/branchd/internal/object"
	"github.com/branchd/branchd/internal/object/symbol"
	"github.com/branchd/branchd/internal/object/x86"
	"github.com/branchd/branchd/internal/process"
	"github.com/branchd/branchd/internal/stacks"
)

// Bounds on what a target can make a session hold.
const (
	maxFiles     = 64
	maxSites     = 1 << 16
	maxCodeBytes = 32 << 20
)

// A file is an executable or a library that samples fell in.
type file struct {
	path    string
	handle  *os.File // lent by the stack builder
	symbols *symbol.File
	reader  *symbol.CodeReader
	// functions are keyed by the offset of their first byte.
	functions map[process.FileOffset]*function
	samples   int
	err       error // why it is not probed
}

// A function is one that samples fell in.
type function struct {
	file *file
	code symbol.Code
	// mapping is where it was last sampled.
	mapping *stacks.Mapping
	// sites are in order of address. There are none unless it decoded cleanly.
	sites   []*site
	clean   bool
	samples int
	// inMemory is the code as the process last had it, if that was fit to probe.
	inMemory []byte
}

// A site is a conditional jump that can be probed.
type site struct {
	x86.Instruction
	function *function
	// next has the first site that comes after it is taken, and after it is not, or nil.
	next [2]*site
	// samples fell in the code that leads up to it.
	samples int
	// tries is the number of windows that it was chosen for, and misses those in which it
	// had no hit though its function ran.
	tries, misses int
	// ways is the number of times that it is another's next.
	ways int
	// heat is the weighted hits that a window is expected to give. inflow and outflow are
	// what the sites before it and after it say of that.
	heat, inflow, outflow float64
	// importance is 1 for the hottest sites, and less for the rest.
	importance float64
	tally
}

// A catalog holds the sampled functions of a process.
type catalog struct {
	files     map[process.FileID]*file
	sites     []*site
	codeBytes int
	// samples counts them all, and unfit those in code that cannot be probed, by the reason.
	samples int
	unfit   map[string]int
}

func newCatalog() *catalog {
	return &catalog{files: map[process.FileID]*file{}, unfit: map[string]int{}}
}

// add takes in a sample.
func (c *catalog) add(m *stacks.Mapping, address process.Address) {
	c.samples++
	fn, why := c.functionAt(m, address)
	if fn == nil {
		c.unfit[why]++
		return
	}
	fn.mapping = m
	fn.samples++
	fn.file.samples++
	at := fn.code.Address + object.Address(m.OffsetOf(address)-fn.code.Offset)
	if i := sort.Search(len(fn.sites), func(i int) bool { return fn.sites[i].Address >= at }); i < len(fn.sites) {
		fn.sites[i].samples++
	}
}

// functionAt finds a function that may be probed, or says what kind of code is there instead.
func (c *catalog) functionAt(m *stacks.Mapping, address process.Address) (*function, string) {
	const tooMuch = "code beyond the limits on what is tracked"
	if m == nil || m.File.Inode == 0 {
		return nil, "code that no file holds, such as a JIT's"
	}
	f := c.files[m.File]
	if f == nil {
		if len(c.files) == maxFiles {
			return nil, tooMuch
		}
		f = &file{path: m.Path, functions: map[process.FileOffset]*function{}}
		f.err = f.open(m)
		c.files[m.File] = f
	}
	if f.err != nil {
		return nil, fmt.Sprintf("%q (%v)", f.path, f.err)
	}
	code, err := f.reader.FunctionAt(m.OffsetOf(address))
	if err != nil {
		return nil, fmt.Sprintf("parts of %q whose functions have no known bounds", f.path)
	}
	fn := f.functions[code.Offset]
	if fn == nil {
		if len(c.sites) > maxSites || c.codeBytes > maxCodeBytes {
			return nil, tooMuch
		}
		fn = newFunction(f, code)
		f.functions[code.Offset] = fn
		c.sites, c.codeBytes = append(c.sites, fn.sites...), c.codeBytes+len(code.Bytes)
	}
	if !fn.clean {
		return nil, "functions that do not decode cleanly"
	}
	return fn, ""
}

func (f *file) open(m *stacks.Mapping) (err error) {
	if f.handle, f.symbols, err = m.Read(); err != nil {
		return err
	}
	if !f.symbols.IsAMD64() {
		return errors.New("it is not for x86-64")
	}
	f.reader = f.symbols.CodeReader()
	return nil
}

func newFunction(f *file, code symbol.Code) *function {
	fn := &function{file: f, code: code, inMemory: code.Bytes}
	decoded, err := x86.Decode(code.Bytes, code.Address)
	if fn.clean = err == nil; !fn.clean {
		return fn
	}
	byAddress := map[object.Address]*site{}
	for _, in := range decoded.Instructions {
		if emulated(in) {
			byAddress[in.Address] = &site{Instruction: in, function: fn}
			fn.sites = append(fn.sites, byAddress[in.Address])
		}
	}
	for _, s := range fn.sites {
		s.next = [2]*site{byAddress[nextJump(decoded, s.Target)], byAddress[nextJump(decoded, s.Next())]}
		for _, next := range s.next {
			if next != nil {
				next.ways++
			}
		}
	}
	return fn
}

// emulated reports whether the kernel carries out a probed jump itself. Any other it
// copies to a page of its own and single-steps, where a signal, an unwinder or Go's
// runtime may find the thread; and it refuses some prefixes. So only the two bare forms
// pass, 7x and 0F 8x. The counter sites of a prepared Go program are no jumps at all.
func emulated(in x86.Instruction) bool {
	return in.Kind == x86.Conditional && (in.Bytes[0]&0xf0 == 0x70 || in.Bytes[0] == 0x0f)
}

// nextJump gives the address of the conditional jump that an address leads to, or 0.
func nextJump(f *x86.Function, address object.Address) object.Address {
	const maxSteps = 256
	i, ok := f.Index(address)
	for step := 0; step < maxSteps && ok && i < len(f.Instructions); step++ {
		switch in := f.Instructions[i]; in.Kind {
		case x86.Conditional:
			return in.Address
		case x86.Jump:
			i, ok = f.Index(in.Target)
		case x86.IndirectJump, x86.Return, x86.Trap:
			return 0
		default:
			i++
		}
	}
	return 0
}

func (fn *function) offsetOf(address object.Address) process.FileOffset {
	return fn.code.Offset + process.FileOffset(address-fn.code.Address)
}

// runtimeAddress gives where the process has one of the function's ELF addresses.
func (fn *function) runtimeAddress(address object.Address) process.Address {
	return fn.mapping.Start + process.Address(fn.offsetOf(address)-fn.mapping.Offset)
}

// intact reports whether the process has the function's jumps where the file has them.
// The kernel writes its breakpoint without looking, so in code that was patched since it
// was loaded, that could land inside another instruction. Counters that are switched on
// change no length, and pass.
func (fn *function) intact(pid int) (bool, error) {
	now := make([]byte, len(fn.code.Bytes))
	local := unix.Iovec{Base: &now[0]}
	local.SetLen(len(now))
	remote := unix.RemoteIovec{Base: uintptr(fn.runtimeAddress(fn.code.Address)), Len: len(now)}
	n, err := unix.ProcessVMReadv(pid, []unix.Iovec{local}, []unix.RemoteIovec{remote}, 0)
	if errors.Is(err, unix.EPERM) || errors.Is(err, unix.ENOSYS) {
		return false, branch.WithRemedy(fmt.Errorf("the process's code cannot be checked: process_vm_readv: %w", err), process.PtraceRemedy)
	}
	return n == len(now) && fn.accept(now), nil
}

func (fn *function) accept(now []byte) bool {
	if bytes.Equal(now, fn.inMemory) {
		return true
	}
	decoded, err := x86.Decode(now, fn.code.Address)
	if err != nil {
		return false
	}
	for _, s := range fn.sites {
		if i, ok := decoded.Index(s.Address); !ok || !bytes.Equal(decoded.Instructions[i].Bytes, s.Bytes) {
			return false
		}
	}
	fn.inMemory = now
	return true
}

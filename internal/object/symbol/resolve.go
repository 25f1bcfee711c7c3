package symbol

import (
	"cmp"
	"debug/elf"
	"fmt"
	"slices"
	"time"

	"github.com/branchd/branchd/internal/object"
	"github.com/branchd/branchd/internal/process"
)

// Resolve gives the frames at each offset, innermost first, and none where nothing
// is known. The error says why some may be missing; the result holds all the same.
// debug may be nil. It keeps no index: a Library suits a file that is asked again and again.
func (f *File) Resolve(offsets []process.FileOffset, debug *DebugSearch) ([][]Frame, error) {
	return f.ResolveAddresses(f.addressesOf(offsets), debug)
}

// ResolveAddresses is Resolve by address, which works in a debug file too.
func (f *File) ResolveAddresses(addresses []object.Address, debug *DebugSearch) ([][]Frame, error) {
	r := newResolver(f, debug)
	defer r.close()
	return r.resolve(addresses)
}

// nowhere is the address of an offset that is not loaded.
const nowhere = ^object.Address(0)

func (f *File) addressesOf(offsets []process.FileOffset) []object.Address {
	addresses := make([]object.Address, len(offsets))
	for i, offset := range offsets {
		var loaded bool
		if addresses[i], loaded = f.AddressOf(offset); !loaded {
			addresses[i] = nowhere
		}
	}
	return addresses
}

// A resolver is a file with its debug files, its indexes, and the frames found so far.
type resolver struct {
	file              *File
	known             map[object.Address][]Frame
	search            *DebugSearch // nil once it is made
	debug, supplement companion
	plt               pltIndex
	// These are nil until they are needed. names are best first.
	names []*nameIndex
	units *unitIndex
	// mini is the file in .gnu_debugdata, which is read only for want of a symbol table.
	mini    *object.File
	miniErr error
}

func newResolver(f *File, debug *DebugSearch) *resolver {
	return &resolver{file: f, known: map[object.Address][]Frame{nowhere: nil}, search: debug, plt: pltIndex{file: f.File}}
}

func (r *resolver) findDetails() {
	if r.search != nil {
		r.debug, r.supplement = r.search.find(r.file)
	}
	r.search = nil
}

func (r *resolver) trim() {
	for _, f := range []*object.File{r.file.File, r.debug.File, r.supplement.File, r.mini} {
		if f != nil {
			f.Trim()
		}
	}
	if r.units != nil {
		r.units.trim()
	}
}

func (r *resolver) close() {
	r.debug.close()
	r.supplement.close()
	if r.units != nil {
		r.units.close()
	}
}

func (r *resolver) resolve(addresses []object.Address) ([][]Frame, error) {
	defer r.trim()
	f := r.file
	f.Limit.Allow(r.timeLimit())
	var fresh, native []object.Address
	for _, address := range addresses {
		if _, known := r.known[address]; !known {
			r.known[address], fresh = nil, append(fresh, address)
		}
	}
	slices.Sort(fresh)
	for _, address := range fresh {
		if f.golang != nil {
			r.known[address] = f.golang.frames(address)
		}
		if r.known[address] == nil {
			native = append(native, address)
		}
	}
	err := f.goErr
	if len(native) > 0 {
		err = cmp.Or(err, r.resolveNative(native))
	}
	if f.Limit.Spent() {
		err = r.tooSlow()
	}
	result := make([][]Frame, len(addresses))
	for i, address := range addresses {
		result[i] = r.known[address]
	}
	return result, err
}

func (r *resolver) tooSlow() error {
	return fmt.Errorf("its tables take over %v to read", r.timeLimit())
}

// timeLimit grows with the DWARF.
func (r *resolver) timeLimit() time.Duration {
	const bytesASecond, mostSeconds = 16 << 20, 25
	if r.units == nil {
		return resolveTime
	}
	return resolveTime + time.Duration(min(r.units.info.Size()/bytesASecond, mostSeconds))*time.Second
}

// resolveNative resolves sorted addresses. Symbol tables go first, as they are
// quick, and so are never what the time limit cuts off.
func (r *resolver) resolveNative(addresses []object.Address) error {
	limit := r.file.Limit
	r.findDetails()
	addresses = slices.DeleteFunc(addresses, func(address object.Address) bool {
		if limit.Left() {
			r.known[address] = r.stubFrames(address)
		}
		return r.known[address] != nil
	})
	names := make([]string, len(addresses))
	for i, address := range addresses {
		names[i] = r.symbolAt(address)
	}
	if r.units == nil {
		if r.units = openUnits(cmp.Or(r.debug.File, r.file.File), r.supplement.File); !limit.Spent() {
			limit.Allow(r.timeLimit())
		}
		r.units.index()
	}
	d := demangler{names: map[string]string{}, limit: limit}
	for i, frames := range r.units.frames(addresses, limit) {
		r.known[addresses[i]] = d.finish(frames, names[i])
	}
	return cmp.Or(r.units.err, r.miniErr)
}

func (r *resolver) symbolAt(address object.Address) string {
	if r.names == nil {
		r.names = []*nameIndex{{table: r.fullTable()}, {table: r.file.SymbolTable(elf.SHT_DYNSYM)}}
	}
	for _, index := range r.names {
		if name := index.name(address, r.file.Limit); name != "" {
			return name
		}
	}
	return ""
}

// fullTable finds the symbols of the functions that are not exported.
func (r *resolver) fullTable() object.SymbolTable {
	for _, f := range []*object.File{r.debug.File, r.file.File} {
		if f != nil && f.SymbolTable(elf.SHT_SYMTAB).Len() > 0 {
			return f.SymbolTable(elf.SHT_SYMTAB)
		}
	}
	if r.mini, r.miniErr = r.file.MiniDebugInfo(); r.mini == nil {
		return object.SymbolTable{}
	}
	return r.mini.SymbolTable(elf.SHT_SYMTAB)
}

// finish joins an address's frames from DWARF with its name from the symbol table.
func (d demangler) finish(frames []Frame, name string) []Frame {
	if name != "" {
		if len(frames) == 0 {
			frames = make([]Frame, 1)
		}
		// DWARF has no qualified name for a C++ function that is local to its file.
		// In libc it often has an internal alias, such as __GI_munmap.
		outer := &frames[len(frames)-1]
		if outer.Function == "" || !isMangled(outer.Function) && (isMangled(name) || underscores(name) < underscores(outer.Function)) {
			outer.Function = name
		}
	}
	frames = slices.DeleteFunc(frames, func(frame Frame) bool { return frame.Function == "" })
	for i := range frames {
		d.apply(&frames[i].Frame)
	}
	return frames
}

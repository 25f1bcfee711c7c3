package symbol

import (
	"cmp"
	"debug/elf"
	"fmt"
	"os"
	"slices"

	"github.com/branchd/branchd/internal/object"
	"github.com/branchd/branchd/internal/process"
)

var errTooSlow = fmt.Errorf("its tables take over %v to read", resolveTime)

// Resolve gives the frames at each offset, innermost first, and none where nothing
// is known. The error says why some may be missing; the result holds all the same.
// debug may be nil. It keeps no index: a Library suits a file that is asked again and again.
func (f *File) Resolve(offsets []process.FileOffset, debug *DebugSearch) ([][]Frame, error) {
	r := newResolver(f, debug)
	defer r.close()
	return r.resolve(offsets)
}

// A resolver is a file with its debug file, its indexes, and the frames found so far.
type resolver struct {
	file  *File
	known map[object.Address][]Frame
	// detailed has the DWARF. It is the file itself, unless the search finds a debugFile.
	detailed  *object.File
	search    *DebugSearch // nil once it is made
	debugFile *os.File
	// These are nil until they are needed.
	names, dynamicNames *nameIndex
	units               *unitIndex
}

func newResolver(f *File, debug *DebugSearch) *resolver {
	return &resolver{file: f, known: map[object.Address][]Frame{}, detailed: f.File, search: debug}
}

func (r *resolver) findDetails() {
	if r.search != nil && r.file.SectionHeader(".debug_info").Size == 0 {
		if separate, handle := r.search.find(r.file); separate != nil {
			r.detailed, r.debugFile = separate, handle
		}
	}
	r.search = nil
}

func (r *resolver) trim() {
	r.file.Trim()
	r.detailed.Trim()
}

func (r *resolver) close() {
	if r.debugFile != nil {
		r.debugFile.Close()
	}
}

func (r *resolver) resolve(offsets []process.FileOffset) ([][]Frame, error) {
	defer r.trim()
	f := r.file
	f.Limit.Allow(resolveTime)
	var fresh, native []object.Address
	for _, offset := range offsets {
		address, ok := f.AddressOf(offset)
		if _, known := r.known[address]; ok && !known {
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
		err = errTooSlow
	}
	result := make([][]Frame, len(offsets))
	for i, offset := range offsets {
		if address, ok := f.AddressOf(offset); ok {
			result[i] = r.known[address]
		}
	}
	return result, err
}

// resolveNative resolves sorted addresses. Symbol tables go first, as they are
// quick, and so are never what the time limit cuts off.
func (r *resolver) resolveNative(addresses []object.Address) error {
	limit := r.file.Limit
	if r.findDetails(); r.names == nil {
		r.names = indexNames(r.detailed, elf.SHT_SYMTAB)
	}
	names := make([]string, len(addresses))
	for i, address := range addresses {
		if names[i] = r.names.name(address, limit); names[i] == "" {
			if r.dynamicNames == nil {
				r.dynamicNames = indexNames(r.file.File, elf.SHT_DYNSYM)
			}
			names[i] = r.dynamicNames.name(address, limit)
		}
	}
	if r.units == nil {
		r.units = indexUnits(r.detailed)
	}
	d := demangler{names: map[string]string{}, limit: limit}
	for i, frames := range r.units.frames(addresses, limit) {
		r.known[addresses[i]] = d.finish(frames, names[i])
	}
	return r.units.err
}

// finish joins an address's frames from DWARF with its name from the symbol table.
func (d demangler) finish(frames []Frame, name string) []Frame {
	if name != "" {
		if len(frames) == 0 {
			frames = make([]Frame, 1)
		}
		// DWARF has no qualified name for a C++ function that is local to its file.
		if outer := &frames[len(frames)-1]; outer.Function == "" || !isMangled(outer.Function) && isMangled(name) {
			outer.Function = name
		}
	}
	frames = slices.DeleteFunc(frames, func(frame Frame) bool { return frame.Function == "" })
	for i := range frames {
		d.apply(&frames[i].Frame)
	}
	return frames
}

package symbol

import "github.com/branchd/branchd/internal/object"

// A GoFunction is one that Go's own table has. Its size includes the padding after it.
type GoFunction struct {
	Name     string
	Start    object.Address
	Size     uint64
	Assembly bool
}

// GoFunctions yields them in the order of their addresses.
func (f *File) GoFunctions(yield func(GoFunction) bool) {
	const flagAssembly, longestName = 4, 256
	for t, i := f.golang, 0; t != nil && i < t.count; i++ {
		f.Limit.Allow(lookupTime)
		fn := t.funcAt(i)
		name := string(t.names.At(fn.name).ScanString(longestName))
		if fn.lineTable != 0 && !yield(GoFunction{name, t.text + object.Address(fn.entry), fn.size, fn.flags&flagAssembly != 0}) {
			return
		}
	}
}

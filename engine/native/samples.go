package native

import (
	"slices"

	"github.com/branchd/branchd/engine/native/internal/code"
	"github.com/branchd/branchd/engine/native/internal/image"
	"github.com/branchd/branchd/engine/native/internal/plan"
	"github.com/branchd/branchd/internal/process"
)

func (*nativeEngine) MayBeCopy(m process.Mapping) bool { return image.MayBeOwn(m) }

// Originals knows its own copies even after their process has ended. Those of another branchd it reads from the process.
func (e *nativeEngine) Originals(p *process.Process, m process.Mapping) process.Originals {
	module := e.ownArena(image.Span{Start: m.Start, Limit: m.Limit})
	if module == nil && p != nil {
		if memory, err := p.OpenFile("mem", 0); err == nil {
			defer memory.Close()
			module = image.ReadArena(readerAt{memory.ReadAt}, m.Start)
		}
	}
	if module == nil {
		return nil
	}
	runs := module.Table.Outward
	return func(at process.Address) (original, until process.Address) {
		offset := code.Offset(at - module.Copy.At)
		i := runs.Index(offset)
		if !module.Copied().Holds(at) || i < 0 || i+1 == len(runs) {
			return 0, at + 1
		}
		place, until := runs[i].Place(offset), module.Copy.At+process.Address(runs[i+1].From)
		if place.Kind == plan.Nowhere {
			return 0, until
		}
		return module.Address(place.At), until
	}
}

func (e *nativeEngine) ownArena(arena image.Span) *image.Module {
	e.mutex.Lock()
	defer e.mutex.Unlock()
	for _, p := range slices.Backward(e.prepared) {
		if r := p.record; slices.Contains(r.Arenas, arena) {
			if i := slices.IndexFunc(r.Modules, func(m image.Module) bool { return arena.Holds(m.Copy.At) }); i >= 0 {
				return &r.Modules[i]
			}
			return new(image.Module) // it has only hooks
		}
	}
	return nil
}

type readerAt struct {
	read func([]byte, int64) (int, error)
}

func (r readerAt) Read(into []byte, at process.Address) error {
	_, err := r.read(into, int64(at))
	return err
}

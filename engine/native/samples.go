package native

import (
	"os"
	"runtime"
	"slices"

	"github.com/branchd/branchd/engine/native/internal/image"
	"github.com/branchd/branchd/internal/process"
)

func (*nativeEngine) MayBeCopy(m process.Mapping) bool { return image.MayBeOwn(m) }

// Originals knows its own copies even after their process has ended. Those of another branchd it reads from the process.
func (e *nativeEngine) Originals(p *process.Process, m process.Mapping) process.Originals {
	record := e.recordOf(image.Span{Start: m.Start, Limit: m.Limit})
	if record == nil && p != nil {
		if memory, err := p.OpenFile("mem", os.O_RDONLY); err == nil {
			defer memory.Close()
			record = e.readArena(memory, image.Span{Start: m.Start, Limit: m.Limit})
		}
	}
	if record == nil {
		return nil
	}
	return record.Original
}

// readArena keeps all that it has read, and that is still in use, within one budget.
func (e *nativeEngine) readArena(memory *os.File, arena image.Span) *image.Record {
	const forAll = 128 << 20
	left := image.Budget(max(forAll-e.borrowed.Load(), 0))
	before := left
	record := image.ReadArena(memoryFile{memory}, arena, &left)
	if taken := int64(before - left); record != nil {
		e.borrowed.Add(taken)
		runtime.AddCleanup(record, func(taken int64) { e.borrowed.Add(-taken) }, taken)
	}
	return record
}

func (e *nativeEngine) recordOf(arena image.Span) *image.Record {
	e.mutex.Lock()
	defer e.mutex.Unlock()
	for _, p := range e.prepared {
		if slices.Contains(p.record.Arenas, arena) {
			return p.record
		}
	}
	return nil
}

type memoryFile struct{ *os.File }

func (f memoryFile) Read(into []byte, at process.Address) error {
	_, err := f.ReadAt(into, int64(at))
	return err
}

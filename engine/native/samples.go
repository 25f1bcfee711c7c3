package native

import (
	"os"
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
			record = image.ReadArena(memoryFile{memory}, m.Start)
		}
	}
	if record == nil {
		return nil
	}
	return record.Original
}

func (e *nativeEngine) recordOf(arena image.Span) *image.Record {
	e.mutex.Lock()
	defer e.mutex.Unlock()
	for _, p := range slices.Backward(e.prepared) {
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

package live

import (
	"encoding/binary"
	"errors"
	"os"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/branchd/branchd/engine/native/internal/hooks"
	"github.com/branchd/branchd/engine/native/internal/image"
	"github.com/branchd/branchd/internal/process"
)

// slabs are the counters of a process's threads. Slab 0 is branchd's, for the threads that it moves.
// The hooks' on_child says what the owners are.
type slabs struct {
	file     *os.File
	settings hooks.Settings
}

func (s slabs) close() {
	if s.file != nil {
		s.file.Close()
	}
}

// counts reports whether a thread with this GS base is counted.
func (s slabs) counts(base uint64) bool {
	return base-uint64(s.settings.Slabs) < s.settings.SlabCount*s.settings.Stride
}

func (s slabs) owners() ([]uint64, error) {
	raw, owners := make([]byte, image.OwnersSize), make([]uint64, image.OwnersSize/8)
	_, err := s.file.ReadAt(raw, 0)
	_, _ = binary.Decode(raw, binary.LittleEndian, owners) // they are of one size
	return owners[:max(s.settings.SlabCount, 1)], err
}

// assign gives each thread the slab that it had, or a free one.
func (s slabs) assign(threads []process.Thread) error {
	owners, err := s.owners()
	if err != nil {
		return err
	}
	had, free := map[uint64][]int{}, len(owners)
	for i := len(owners) - 1; i > 0; i-- {
		if had[owners[i]] = append(had[owners[i]], i); owners[i] == 0 {
			free = i
		}
	}
	bases := make([]uint64, len(threads))
	for i, thread := range threads {
		key, slab := thread.FSBase|1, free
		if old := had[key]; len(old) > 0 {
			slab, had[key] = old[0], old[1:]
		} else if free < len(owners) {
			owners[free] = key
			free++
		}
		if bases[i] = uint64(s.settings.Slabs) + uint64(slab)*s.settings.Stride; slab == len(owners) {
			bases[i] = uint64(s.settings.Scratch)
			owners[0]++
		}
	}
	if _, err := s.file.WriteAt(image.Bytes(owners), 0); err != nil {
		return err
	}
	for i := range threads {
		if err := threads[i].SetGSBase(bases[i]); err != nil {
			return err
		}
	}
	return nil
}

// doubled reports whether two threads have one slab, as when one was started in a way that has no hook.
func (s slabs) doubled(threads []process.Thread) bool {
	seen := map[uint64]bool{}
	return slices.ContainsFunc(threads, func(t process.Thread) bool {
		again := seen[t.GSBase]
		seen[t.GSBase] = true
		return again && s.counts(t.GSBase)
	})
}

func (s slabs) add(all ...addition) {
	for _, a := range all {
		var cell [8]byte
		if at := int64(image.OwnersSize + 8*a.cell); s.file != nil && uint64(8*a.cell) < s.settings.Stride {
			// Only the process itself could have these fail, by shortening the file.
			_, _ = s.file.ReadAt(cell[:], at)
			_, _ = s.file.WriteAt(image.Bytes(binary.LittleEndian.Uint64(cell[:])+a.n), at)
		}
	}
}

// sum adds up the slabs into cells, and reads only the pages that were touched.
func (s slabs) sum(cells []uint64, progress func()) error {
	buffer, fd, stride := make([]byte, 256<<10), int(s.file.Fd()), int64(s.settings.Stride)
	for at, end := int64(image.OwnersSize), image.OwnersSize+int64(s.settings.SlabCount)*stride; at < end; progress() {
		start, err := unix.Seek(fd, at, unix.SEEK_DATA)
		if errors.Is(err, unix.ENXIO) {
			break
		}
		hole, holeErr := unix.Seek(fd, start, unix.SEEK_HOLE)
		if err := errors.Join(err, holeErr); err != nil {
			return err
		}
		inSlab := (start - image.OwnersSize) % stride
		n, err := s.file.ReadAt(buffer[:min(hole-start, stride-inSlab, int64(len(buffer)))], start)
		if err != nil || n == 0 {
			return errors.Join(err, image.ErrDamaged)
		}
		for i := range n / 8 {
			cells[int(inSlab/8)+i] += binary.LittleEndian.Uint64(buffer[8*i:])
		}
		at = start + int64(n)
	}
	return nil
}

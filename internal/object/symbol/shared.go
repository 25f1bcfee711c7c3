package symbol

import (
	"debug/elf"
	"errors"
	"io"
	"os"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"

	"github.com/branchd/branchd/internal/object"
	"github.com/branchd/branchd/internal/process"
)

const (
	// maxKeptInflated bounds the inflated DWARF of all shared files together. A file that
	// finds no room is inflated again whenever it is asked about new code.
	maxKeptInflated = 32 << 20
	maxKeptFrames   = 1 << 15
	// A file with indexes outlasts its last user for a while, as the next process is likely to map it too.
	linger, maxLingering = 5 * time.Minute, 16
)

// A Library holds the files that many recordings ask about, each read once. It is safe
// for concurrent use, and the zero Library is empty.
type Library struct {
	mu        sync.Mutex
	files     map[[2]fileVersion]*Shared
	lingering []*Shared // oldest first
	inflated  atomic.Int64
}

// A fileVersion tells a file from all others and from its own rewritings. A build id
// would not do, as any target can claim one, and so would choose the names of others.
type fileVersion struct {
	device, inode     uint64
	size              int64
	modified, changed unix.Timespec
}

func versionOf(file *os.File) (fileVersion, error) {
	var stat unix.Stat_t
	err := unix.Fstat(int(file.Fd()), &stat)
	return fileVersion{stat.Dev, stat.Ino, stat.Size, stat.Mtim, stat.Ctim}, err
}

// A Shared is a file with its debug file, its indexes, and the frames found so far.
type Shared struct {
	library *Library
	key     [2]fileVersion
	// These two are guarded by the library's lock.
	users int
	idle  *time.Timer

	mu       sync.Mutex
	opened   []io.Closer
	file     *File
	detailed *object.File
	// These are nil until they are needed.
	names, dynamicNames *nameIndex
	units               *unitIndex
	known               map[object.Address][]Frame
	variables           map[string][]byte
}

// Share returns the library's entry for a file, which the caller must Release. The caller's
// own descriptor is not kept. debug may be nil.
func (l *Library) Share(file *os.File, debug *DebugSearch) (*Shared, error) {
	fd, err := unix.FcntlInt(file.Fd(), unix.F_DUPFD_CLOEXEC, 0)
	if err != nil {
		return nil, os.NewSyscallError("dup", err)
	}
	own := os.NewFile(uintptr(fd), file.Name())
	s := &Shared{library: l, opened: []io.Closer{own}, known: map[object.Address][]Frame{}, variables: map[string][]byte{}}
	if err := s.open(own, debug); err != nil {
		s.close()
		return nil, err
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if earlier := l.files[s.key]; earlier != nil {
		s.close()
		s = earlier
	} else if l.files == nil {
		l.files = map[[2]fileVersion]*Shared{}
	}
	l.files[s.key] = s
	if s.users++; s.idle != nil {
		s.idle.Stop()
		s.idle, l.lingering = nil, slices.DeleteFunc(l.lingering, func(other *Shared) bool { return other == s })
	}
	return s, nil
}

func (s *Shared) open(file *os.File, debug *DebugSearch) (err error) {
	if s.key[0], err = versionOf(file); err != nil {
		return err
	}
	if s.file, err = Open(file, s.key[0].size); err != nil {
		return err
	}
	s.detailed = s.file.File
	if s.detailed.SectionHeader(".debug_info").Size == 0 && debug != nil {
		if separate, closer := debug.find(s.file); separate != nil {
			s.detailed, s.opened = separate, append(s.opened, closer)
			s.key[1], err = versionOf(closer.(*os.File))
		}
	}
	s.trim()
	return err
}

// Release undoes one Share.
func (s *Shared) Release() {
	l := s.library
	l.mu.Lock()
	defer l.mu.Unlock()
	if s.users--; s.users > 0 {
		return
	}
	if s.names == nil && len(s.variables) == 0 {
		l.drop(s)
		return
	}
	s.idle = time.AfterFunc(linger, func() {
		l.mu.Lock()
		defer l.mu.Unlock()
		if slices.Contains(l.lingering, s) {
			l.drop(s)
		}
	})
	if l.lingering = append(l.lingering, s); len(l.lingering) > maxLingering {
		l.drop(l.lingering[0])
	}
}

// drop is called with the lock, for a file that has no user.
func (l *Library) drop(s *Shared) {
	if s.idle != nil {
		s.idle.Stop()
	}
	l.lingering = slices.DeleteFunc(l.lingering, func(other *Shared) bool { return other == s })
	delete(l.files, s.key)
	s.dropUnits()
	s.close()
}

func (s *Shared) close() {
	for _, file := range s.opened {
		file.Close()
	}
}

func (s *Shared) dropUnits() {
	if s.units != nil {
		s.library.inflated.Add(-int64(s.units.inflated))
		s.units = nil
	}
}

func (s *Shared) trim() {
	s.file.Trim()
	s.detailed.Trim()
}

// Variable is as for a File. The caller must not change the result.
func (s *Shared) Variable(name string) []byte {
	s.mu.Lock()
	defer s.mu.Unlock()
	content, known := s.variables[name]
	if !known {
		content = s.file.Variable(name)
		s.variables[name] = content
		s.file.Limit.ForgetStrings() // the search has read every name
	}
	return content
}

// Resolve is as for a File. The caller must not change the frames.
func (s *Shared) Resolve(offsets []process.FileOffset) ([][]Frame, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	defer s.trim()
	f := s.file
	f.Limit.Allow(resolveTime)
	if len(s.known) > maxKeptFrames {
		s.known = map[object.Address][]Frame{}
		s.file.Limit.ForgetStrings()
	}
	var native []object.Address
	for _, offset := range offsets {
		address, ok := f.AddressOf(offset)
		if _, known := s.known[address]; !ok || known {
			continue
		}
		if s.known[address] = nil; f.golang != nil {
			s.known[address] = f.golang.frames(address)
		}
		if s.known[address] == nil {
			native = append(native, address)
		}
	}
	err := f.goErr
	if len(native) > 0 {
		slices.Sort(native)
		err = errors.Join(err, s.resolveNative(native))
	}
	result := make([][]Frame, len(offsets))
	for i, offset := range offsets {
		if address, ok := f.AddressOf(offset); ok {
			result[i] = s.known[address]
		}
	}
	if f.Limit.Spent() {
		// What was cut short is kept, since to try again would take as long at every window.
		err = errTooSlow
	}
	return result, err
}

func (s *Shared) resolveNative(addresses []object.Address) error {
	b := s.file.Limit
	if s.names == nil {
		s.names = indexNames(s.detailed, elf.SHT_SYMTAB)
	}
	names := make([]string, len(addresses))
	for i, address := range addresses {
		if names[i] = s.names.name(address, b); names[i] == "" {
			if s.dynamicNames == nil {
				s.dynamicNames = indexNames(s.file.File, elf.SHT_DYNSYM)
			}
			names[i] = s.dynamicNames.name(address, b)
		}
	}
	units := s.units
	if units == nil {
		units = indexUnits(s.detailed)
		if s.units = units; s.library.inflated.Add(int64(units.inflated)) > maxKeptInflated {
			s.dropUnits()
		}
	}
	d := demangler{names: map[string]string{}, limit: b}
	for i, frames := range units.frames(addresses, b) {
		s.known[addresses[i]] = d.finish(frames, names[i])
	}
	return units.err
}

// finish joins an address's frames from DWARF with its name from the symbol table.
func (d demangler) finish(frames []Frame, name string) []Frame {
	if name != "" {
		if len(frames) == 0 {
			frames = make([]Frame, 1)
		}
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

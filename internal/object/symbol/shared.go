package symbol

import (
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
	// These bound the inflated DWARF of all shared files together. A file that
	// finds no room is inflated again whenever it is asked about new code.
	maxKeptInMemory, maxKeptOnDisk = 32 << 20, 4 << 30

	maxKeptFrames = 1 << 15
	// A file with indexes outlasts its last user for a while, as the next process is likely to map it too.
	linger, maxLingering = 5 * time.Minute, 16
)

// A Library holds the files that many recordings ask about, each read once. It is safe
// for concurrent use, and the zero Library is empty.
type Library struct {
	mu               sync.Mutex
	files            map[[3]fileVersion]*Shared
	lingering        []*Shared // oldest first
	inMemory, onDisk atomic.Int64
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

// A Shared is a file whose indexes, and the frames found so far, serve all who have it.
type Shared struct {
	library *Library
	key     [3]fileVersion // of the file, its debug file and its supplement
	// These two are guarded by the library's lock.
	users int
	idle  *time.Timer

	mu     sync.Mutex
	handle *os.File
	*resolver
	variables map[string][]byte
}

// Share returns the library's entry for a file, which the caller must Release. The caller's
// own descriptor is not kept. debug may be nil.
func (l *Library) Share(file *os.File, debug *DebugSearch) (*Shared, error) {
	fd, err := unix.FcntlInt(file.Fd(), unix.F_DUPFD_CLOEXEC, 0)
	if err != nil {
		return nil, os.NewSyscallError("dup", err)
	}
	s := &Shared{library: l, handle: os.NewFile(uintptr(fd), file.Name()), resolver: &resolver{}, variables: map[string][]byte{}}
	if err := s.open(debug); err != nil {
		s.close()
		return nil, err
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if earlier := l.files[s.key]; earlier != nil {
		s.close()
		s = earlier
	} else if l.files == nil {
		l.files = map[[3]fileVersion]*Shared{}
	}
	l.files[s.key] = s
	if s.users++; s.idle != nil {
		s.idle.Stop()
		s.idle, l.lingering = nil, slices.DeleteFunc(l.lingering, func(other *Shared) bool { return other == s })
	}
	return s, nil
}

func (s *Shared) open(debug *DebugSearch) (err error) {
	if s.key[0], err = versionOf(s.handle); err != nil {
		return err
	}
	file, err := Open(s.handle, s.key[0].size)
	if err != nil {
		return err
	}
	s.resolver = newResolver(file, debug)
	defer s.trim()
	// The search is made now, as its result is part of the key, and as it may be lent only for this call.
	s.findDetails()
	for i, c := range []companion{s.debug, s.supplement} {
		if c.handle != nil && err == nil {
			s.key[i+1], err = versionOf(c.handle)
		}
	}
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
	s.resolver.close()
	s.handle.Close()
}

func (s *Shared) dropUnits() {
	if s.units != nil {
		inMemory, onDisk := s.units.size()
		s.library.inMemory.Add(-inMemory)
		s.library.onDisk.Add(-onDisk)
		s.units.close()
		s.units = nil
	}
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
	if len(s.known) > maxKeptFrames {
		s.known = map[object.Address][]Frame{nowhere: nil}
		s.file.Limit.ForgetStrings()
	}
	// What a time limit cuts short is kept too, since to try again would take as long at every window.
	hadUnits := s.units != nil
	frames, err := s.resolve(s.file.addressesOf(offsets))
	if !hadUnits && s.units != nil {
		inMemory, onDisk := s.units.size()
		if inMemory, onDisk = s.library.inMemory.Add(inMemory), s.library.onDisk.Add(onDisk); inMemory > maxKeptInMemory || onDisk > maxKeptOnDisk {
			s.dropUnits()
		}
	}
	return frames, err
}

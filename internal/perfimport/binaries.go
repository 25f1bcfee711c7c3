package perfimport

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/branchd/branchd/branch"
	"github.com/branchd/branchd/internal/object/symfs"
	"github.com/branchd/branchd/internal/perfimport/perfdata"
	"github.com/branchd/branchd/internal/process"
)

// An identity is all that a mapping tells of its file.
type identity struct {
	path, buildID string
	file          process.FileID
	generation    uint64
	deleted       bool
}

// A mapped is a binary that a recording maps.
type mapped struct {
	identity
	number uint64 // from 1
	// replaced says that another file took its path during the recording. The build id
	// that perf read there at the end is that one's.
	replaced bool
	// byPath is set once it has been opened by that id, and unchecked once by none.
	byPath, unchecked bool
}

// binaries finds the files of a recording on this machine. It is a stacks.Recording.
type binaries struct {
	search
	ended    func() time.Time
	recorded map[string][]string // build ids, by path
	here     bool                // the recording was made on this machine
	known    map[identity]*mapped
	list     []*mapped
}

func newBinaries(folder string, ended func() time.Time) *binaries {
	return &binaries{search: search{folder, symfs.New(folder)}, ended: ended, known: map[identity]*mapped{}}
}

// begin starts a pass over the recording.
func (all *binaries) begin(recorded map[string][]string, host string) {
	own, _ := os.Hostname() // without one, no recording is from here
	all.recorded, all.here = recorded, host != "" && host == own
}

// add returns a mapping as the replay is to see it, with the binary's number for an inode.
func (all *binaries) add(m perfdata.Mapping) (_ process.Mapping, buildID string) {
	key := identity{m.Path, m.BuildID, m.File, m.Generation, m.Deleted}
	b := all.known[key]
	isFile := m.Path == "[vdso]" || strings.HasPrefix(m.Path, "/") && m.Path != "//anon"
	if b == nil && isFile && len(all.list) < process.MaxMappings {
		b = &mapped{identity: key, number: uint64(len(all.list) + 1)}
		all.known[key], all.list = b, append(all.list, b)
	}
	if b == nil {
		m.File = process.FileID{}
		return m.Mapping, ""
	}
	m.File = process.FileID{Inode: b.number}
	return m.Mapping, all.buildIDOf(b)
}

// buildIDOf is empty unless the recording leaves no doubt.
func (all *binaries) buildIDOf(b *mapped) string {
	if ids := all.recorded[b.path]; b.buildID == "" && len(ids) == 1 && !b.replaced && !b.deleted {
		return ids[0]
	}
	return b.buildID
}

// markReplaced reports whether a binary has been taken for the one that replaced it.
func (all *binaries) markReplaced(length time.Duration) (mistaken bool) {
	type place struct {
		path   string
		device uint64 // containers have the same paths on others
	}
	latest := map[place]*mapped{}
	for _, b := range slices.Backward(all.list) {
		at := place{b.path, b.file.Device}
		last := latest[at]
		if last == nil {
			latest[at], last = b, b
			b.replaced = b.byPath && all.hasIdleSuccessor(b, length)
		}
		// What perf reads from /proc has no generation.
		b.replaced = last.replaced || b.file != last.file || b.generation != last.generation && b.generation != 0 && last.generation != 0
		mistaken = mistaken || b.replaced && b.byPath
	}
	return mistaken
}

// hasIdleSuccessor reports whether another file was written to a binary's path during the
// recording. If that one never ran, only this machine's own files can tell.
func (all *binaries) hasIdleSuccessor(b *mapped, length time.Duration) bool {
	if !all.here {
		return false
	}
	file, err := symfs.Open(b.path)
	if err != nil {
		return false
	}
	defer file.Close()
	var stat unix.Stat_t
	if unix.Fstat(int(file.Fd()), &stat) != nil || stat.Dev != b.file.Device || all.isSame(file, b) {
		return false
	}
	const finishing = 10 * time.Second // what perf may take after its last sample
	age := all.ended().Sub(time.Unix(stat.Mtim.Unix()))
	return age >= 0 && age <= length+finishing
}

// Open is asked for a binary by its number.
func (all *binaries) Open(m process.Mapping) (*os.File, error) {
	const recordIDs = "record with --buildid-mmap"
	b := all.list[m.File.Inode-1]
	id := all.buildIDOf(b)
	switch {
	case id != "":
		b.byPath = b.buildID == ""
		return all.byBuildID(b.path, id)
	case !strings.HasPrefix(b.path, "/"):
		return nil, errNoVDSO
	case b.replaced || b.deleted:
		return nil, branch.WithRemedy(errors.New("it was deleted or replaced while perf ran, so its build id is not known"), recordIDs)
	}
	if file, err := symfs.Open(b.path); err == nil {
		if all.isSame(file, b) {
			return file, nil
		}
		file.Close()
	}
	if len(all.recorded[b.path]) > 1 {
		return nil, branch.WithRemedy(errors.New("the recording has several builds at this path"), recordIDs)
	}
	if all.symfs == "" {
		return nil, branch.WithRemedy(errors.New("the recording has no build id for it, and the very file that ran is not here"), "give --symfs with a root that holds a copy")
	}
	file, err := symfs.Open(filepath.Join(all.symfs, b.path))
	if err != nil {
		return nil, fmt.Errorf("the recording has no build id for it, so it must be at its own path under --symfs: %w", err)
	}
	b.unchecked = true
	return file, nil
}

// isSame reports whether a file is the very one that was mapped, and unchanged since.
func (all *binaries) isSame(file *os.File, b *mapped) bool {
	var stat unix.Stat_t
	if unix.Fstat(int(file.Fd()), &stat) != nil || (process.FileID{Device: stat.Dev, Inode: stat.Ino}) != b.file {
		return false
	}
	// A file that is deleted and built again often gets its old number, in a new generation.
	const getVersion = 0x80087601 // FS_IOC_GETVERSION
	if now, err := unix.IoctlGetInt(int(file.Fd()), getVersion); err == nil && b.generation != 0 && uint32(now) != uint32(b.generation) {
		return false
	}
	// The time of its last change is no guide: perf links binaries into its cache.
	return !time.Unix(stat.Mtim.Unix()).After(all.ended())
}

func (all *binaries) notes() branch.Notes {
	var paths []string
	for _, b := range all.list {
		if b.unchecked && !b.replaced && !slices.Contains(paths, b.path) {
			paths = append(paths, b.path)
		}
	}
	if len(paths) == 0 {
		return nil
	}
	which := fmt.Sprintf("%q", paths[0])
	if len(paths) > 1 {
		which += fmt.Sprintf(" and %d more", len(paths)-1)
	}
	return branch.Notes{branch.NamesUnchecked.Notef("taken from --symfs unchecked, as the recording has no build id for them: %v", which)}
}

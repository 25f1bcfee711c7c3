package process

import (
	"encoding/binary"
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// A Reader is a user without capabilities, for whom branchd reads. A nil Reader stands for
// branchd itself. Modes and ACLs are judged here, since to have the kernel do it would
// take CAP_SETUID and CAP_SETGID.
type Reader struct {
	UID uint32
	// Groups are all of the user's, the primary one included.
	Groups []uint32
}

// Anyone is a user who owns nothing and is in no group.
var Anyone = &Reader{UID: ^uint32(0)}

// ReadFor keeps OpenMapped, Reopen and OpenRoot to the files that r may read. Call it
// before any other goroutine has the process.
func (p *Process) ReadFor(r *Reader) { p.reader = r }

// Reader is what ReadFor was given.
func (p *Process) Reader() *Reader { return p.reader }

// ReadFor does the same for a root.
func (r *Root) ReadFor(reader *Reader) { r.reader = reader }

var errNotTheirs = fmt.Errorf("the caller may not read it: %w", os.ErrPermission)

// may reports whether the user has a right, unix.R_OK or unix.X_OK, to an open file.
func (r *Reader) may(fd int, right uint32) bool {
	if r == nil {
		return true
	}
	var stat unix.Stat_t
	if unix.Fstat(fd, &stat) != nil {
		return false
	}
	if stat.Uid == r.UID {
		return stat.Mode>>6&right != 0
	}
	acl := make([]byte, 4<<10)
	n, err := unix.Getxattr("/proc/self/fd/"+strconv.Itoa(fd), "system.posix_acl_access", acl)
	switch {
	case err != nil && !errors.Is(err, unix.ENODATA) && !errors.Is(err, unix.EOPNOTSUPP):
		return false
	case err == nil && stat.Mode&unix.S_IRWXG != 0: // the kernel skips an ACL whose mask is empty
		return r.grantedBy(acl[:n], &stat)&right != 0
	case slices.Contains(r.Groups, stat.Gid):
		return stat.Mode>>3&right != 0
	}
	return stat.Mode&right != 0
}

// grantedBy gives the rights of a user who is not the file's owner, as acl(5) has them.
func (r *Reader) grantedBy(acl []byte, stat *unix.Stat_t) uint32 {
	const headSize, entrySize = 4, 8
	const namedUser, owningGroup, namedGroup = 0x02, 0x04, 0x08
	mask := stat.Mode >> 3 & 7 // with an ACL, that is what the group's bits show
	var ofGroups uint32
	inGroup := false
	for at := headSize; at+entrySize <= len(acl); at += entrySize {
		order := binary.LittleEndian
		tag, rights, id := order.Uint16(acl[at:]), uint32(order.Uint16(acl[at+2:])), order.Uint32(acl[at+4:])
		switch {
		case tag == namedUser && id == r.UID:
			return rights & mask
		case tag == owningGroup && slices.Contains(r.Groups, stat.Gid), tag == namedGroup && slices.Contains(r.Groups, id):
			ofGroups, inGroup = ofGroups|rights, true
		}
	}
	if inGroup {
		return ofGroups & mask
	}
	return stat.Mode & 7
}

// find returns an O_PATH descriptor for a path within a root. It goes step by step, so
// that it passes only through folders that the user may search.
func (r *Reader) find(root int, path string) (int, error) {
	const maxLinks, maxDepth = 40, 256
	trail := []int{root} // from the root to where the walk stands
	backTo := func(depth int) {
		for _, fd := range trail[depth:] {
			unix.Close(fd)
		}
		trail = trail[:depth]
	}
	defer backTo(1)
	if len(path) >= unix.PathMax {
		return -1, unix.ENAMETOOLONG
	}
	for links := 0; path != ""; {
		var name string
		name, path, _ = strings.Cut(path, "/")
		here := trail[len(trail)-1]
		switch {
		case name == "":
			continue
		case !r.may(here, unix.X_OK):
			return -1, errNotTheirs
		case name == "..":
			backTo(max(len(trail)-1, 1))
			continue
		case name == ".":
			continue
		}
		fd, target, err := step(here, name)
		switch {
		case err != nil:
			return -1, err
		case target == "":
			trail = append(trail, fd)
		case target[0] == '/':
			backTo(1)
			fallthrough
		default:
			path, links = target+"/"+path, links+1
		}
		if links > maxLinks || len(trail) > maxDepth {
			return -1, unix.ELOOP
		}
	}
	return unix.FcntlInt(uintptr(trail[len(trail)-1]), unix.F_DUPFD_CLOEXEC, 0)
}

// step opens an entry of a folder or, if that is a link, gives its target instead.
func step(dir int, name string) (fd int, target string, err error) {
	fd, err = unix.Openat2(dir, name, &unix.OpenHow{Flags: unix.O_PATH | unix.O_CLOEXEC, Resolve: unix.RESOLVE_NO_SYMLINKS})
	if !errors.Is(err, unix.ELOOP) {
		return fd, "", err
	}
	// What the links of /proc show depends on who reads them.
	var system unix.Statfs_t
	if unix.Fstatfs(dir, &system) != nil || system.Type == unix.PROC_SUPER_MAGIC {
		return -1, "", unix.ELOOP
	}
	buffer := make([]byte, unix.PathMax)
	n, err := unix.Readlinkat(dir, name, buffer)
	if err != nil || n == 0 {
		return -1, "", unix.ENOENT
	}
	return -1, string(buffer[:n]), nil
}

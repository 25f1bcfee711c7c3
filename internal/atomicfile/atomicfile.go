// Package atomicfile writes an output file that appears whole or not at all.
//
// The path is checked when the file is created, long before there is anything to
// write. The content then gathers in a file that has no name, so a program that is
// killed leaves nothing behind and the old file intact. What cannot be replaced (a
// device, a FIFO, a descriptor such as /dev/stdout) is written in place.
package atomicfile

import (
	"cmp"
	"crypto/rand"
	"errors"
	"io/fs"
	"os"

	"golang.org/x/sys/unix"
)

// A File is an output that is being written. It needs a Commit or a Discard.
type File struct {
	path string // as the user gave it
	// out is nil until open has been called, where opening early would litter or block.
	out  *os.File
	open func() (*os.File, error)
	err  error // the first failure, or fs.ErrClosed

	// The rest is for a file that Commit puts in place. The folder is held open, so
	// that the result lands where it was checked.
	folder *os.File
	name   string
	// temporary is the name that out has in the folder, if any.
	temporary string
}

// Create checks that path can be written, and changes nothing there until Commit.
// A symbolic link is followed, and stays.
func Create(path string) (*File, error) {
	return create(path, true)
}

func create(path string, tryUnnamed bool) (*File, error) {
	f := &File{path: path}
	if err := f.prepare(tryUnnamed); err != nil {
		f.Discard()
		return nil, explain(path, err)
	}
	return f, nil
}

func (f *File) Write(b []byte) (n int, err error) {
	if f.ready() {
		n, f.err = f.out.Write(b)
	}
	return n, explain(f.path, f.err)
}

func (f *File) ready() bool {
	if f.err == nil && f.out == nil {
		f.out, f.err = f.open()
	}
	return f.err == nil
}

// Commit puts the file in place, unless a Write has failed.
func (f *File) Commit() error {
	defer f.Discard()
	switch {
	case !f.ready():
		return explain(f.path, f.err)
	case f.folder == nil:
		return explain(f.path, f.out.Close())
	default:
		return explain(f.path, f.replace())
	}
}

func (f *File) replace() error {
	folder := int(f.folder.Fd())
	if err := adopt(f.out, folder, f.name); err != nil {
		return err
	}
	// Without this a crash could leave the new name on an empty file, and a network
	// file system would not report a full disk in time.
	if err := f.out.Sync(); err != nil && !errors.Is(err, unix.EINVAL) {
		return err
	}
	if f.temporary == "" {
		// A link cannot replace a file, so the way there leads through a second name.
		name := temporaryName()
		if err := unix.Linkat(unix.AT_FDCWD, descriptorPath(f.out), folder, name, unix.AT_SYMLINK_FOLLOW); err != nil {
			return err
		}
		f.temporary = name
	}
	if err := unix.Renameat(folder, f.temporary, folder, f.name); err != nil {
		return err
	}
	f.temporary = ""
	return nil
}

// Discard drops what was written. After Commit it does nothing, so it can be deferred.
func (f *File) Discard() {
	f.dropContent()
	if f.folder != nil {
		f.folder.Close()
		f.folder = nil
	}
	f.err = cmp.Or(f.err, fs.ErrClosed)
}

func (f *File) dropContent() {
	if f.out != nil {
		f.out.Close()
		f.out = nil
	}
	if f.temporary != "" {
		_ = unix.Unlinkat(int(f.folder.Fd()), f.temporary, 0) // nothing more can be done
		f.temporary = ""
	}
}

func temporaryName() string { return ".branchd-" + rand.Text() }

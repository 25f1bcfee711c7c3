package atomicfile

import (
	"errors"
	"fmt"
	"io/fs"

	"golang.org/x/sys/unix"
)

// explain adds the path and a remedy to an error. It passes nil through.
func explain(path string, err error) error {
	if err == nil {
		return nil
	}
	if inner, ok := errors.AsType[*fs.PathError](err); ok {
		err = inner.Err // its path may be a temporary one
	}
	remedy := "choose another path with -o"
	switch {
	case errors.Is(err, unix.EISDIR):
		remedy = "give -o the name of a file"
	case errors.Is(err, fs.ErrNotExist):
		remedy = "create its folder, or " + remedy
	case errors.Is(err, fs.ErrPermission):
		remedy = "make it and its folder writable, or " + remedy
	case errors.Is(err, unix.ENOSPC), errors.Is(err, unix.EDQUOT):
		remedy = "free some space, or " + remedy
	}
	return fmt.Errorf("cannot write %q: %w; %s", path, err, remedy)
}

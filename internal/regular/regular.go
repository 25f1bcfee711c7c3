// Package regular reads files at paths that a target, a source map or a recording names.
// Those may be anything, and merely opening a device or a FIFO can act or block.
package regular

import (
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"syscall"
)

// Open opens a regular file, and no other.
func Open(path string) (*os.File, error) {
	file, _, err := open(path, math.MaxInt64)
	return file, err
}

// ReadFile reads a regular file of at most limit bytes.
func ReadFile(path string, limit int64) ([]byte, error) {
	file, size, err := open(path, limit)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	data := make([]byte, size)
	_, err = io.ReadFull(file, data)
	return data, err
}

func open(path string, limit int64) (file *os.File, size int64, err error) {
	info, err := os.Stat(path)
	switch {
	case err != nil:
		return nil, 0, err
	case !info.Mode().IsRegular():
		return nil, 0, errors.New("it is not a regular file")
	case info.Size() > limit:
		return nil, 0, fmt.Errorf("it is over %d MiB", limit>>20)
	}
	file, err = os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK|syscall.O_NOCTTY, 0)
	return file, info.Size(), err
}

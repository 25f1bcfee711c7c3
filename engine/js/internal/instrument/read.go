package instrument

import (
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"syscall"

	"github.com/branchd/branchd/engine/internal/table"
)

var errTooLarge = fmt.Errorf("it is over %d MiB", table.MaxFileSize>>20)

// readFile reads a regular file of at most limit bytes.
func readFile(path string, limit int64) ([]byte, error) {
	// A source map can name any path, and merely opening a device or a FIFO can act or block.
	info, err := os.Stat(path)
	switch {
	case err != nil:
		return nil, err
	case !info.Mode().IsRegular():
		return nil, errors.New("it is not a regular file")
	case info.Size() > limit:
		return nil, fmt.Errorf("it is over %d MiB", limit>>20)
	}
	f, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK|syscall.O_NOCTTY, 0)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	data := make([]byte, info.Size())
	_, err = io.ReadFull(f, data)
	return data, err
}

// read is readFile for a file that decides the result, whether it is there or not.
func (j *job) read(path string, limit int64) ([]byte, error) {
	data, err := readFile(path, limit)
	j.dependOn(path, data)
	return data, err
}

func (j *job) dependOn(path string, content []byte) {
	// A bundle has thousands, and repeats come close together.
	if recent := j.result.Depends[max(len(j.result.Depends)-8, 0):]; !slices.Contains(recent, path) {
		j.result.Depends = append(j.result.Depends, path)
	}
	fmt.Fprintf(j.inputs, "%q %d\n", path, len(content))
	j.inputs.Write(content)
}

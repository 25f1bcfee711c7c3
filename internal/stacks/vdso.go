package stacks

import (
	"bytes"
	"os"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/branchd/branchd/internal/object"
	"github.com/branchd/branchd/internal/process"
)

const vdsoName = "[vdso]"

// readVDSO reads branchd's own vdso, as the kernel gives every process the same.
func readVDSO() (*bytes.Reader, error) {
	self, err := process.Open(os.Getpid())
	if err != nil {
		return nil, err
	}
	defer self.Close()
	mappings, err := self.Mappings()
	if err != nil {
		return nil, err
	}
	i := slices.IndexFunc(mappings, func(m process.Mapping) bool { return m.Path == vdsoName })
	if i < 0 {
		return nil, object.ErrNotELF
	}
	image := make([]byte, mappings[i].Limit-mappings[i].Start)
	memory, err := self.OpenFile("mem", unix.O_RDONLY)
	if err != nil {
		return nil, err
	}
	defer memory.Close()
	if _, err := memory.ReadAt(image, int64(mappings[i].Start)); err != nil {
		return nil, err
	}
	return bytes.NewReader(image), nil
}

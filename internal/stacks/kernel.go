package stacks

import (
	"cmp"

	"github.com/branchd/branchd/branch"
	"github.com/branchd/branchd/internal/object/symbol"
	"github.com/branchd/branchd/sampler"
)

// kernelNames gives a sample's frames in the kernel. Their addresses go no further, as
// they would tell a profile's readers where the kernel is loaded.
func (t *table) kernelNames(sample *sampler.Sample) (names []string) {
	if !sample.InKernel {
		return nil
	}
	for i, address := range sample.Kernel {
		kernel, err := symbol.RunningKernel()
		if t.kernelErr = err; i > 0 {
			address-- // into the call
		}
		name := cmp.Or(kernel.Name(uint64(address)), branch.KernelFrame)
		if name != branch.KernelFrame || len(names) == 0 || names[len(names)-1] != name {
			names = append(names, name)
		}
	}
	if len(names) == 0 {
		return []string{branch.KernelFrame}
	}
	return names
}

package report

import (
	"slices"

	"github.com/branchd/branchd/branch"
)

// kernelFunctions returns those that have names, by falling self time.
func kernelFunctions(p *branch.Profile) []*sampledFunction {
	var all functionSet
	for i, stack := range p.Samples.Stacks {
		for depth, name := range stack.Kernel {
			if f := all.charge(branch.Frame{Function: name}, i, stack.CPU); depth == 0 {
				f.self += stack.CPU
			}
		}
	}
	return slices.DeleteFunc(all.sorted(), func(f *sampledFunction) bool { return f.first.Function == branch.KernelFrame })
}

func (v *view) kernelTimes(functions []*sampledFunction) {
	var rows [][]string
	for _, f := range functions {
		rows = append(rows, []string{percent(f.self, v.cpu), percent(f.total, v.cpu), f.first.Function})
	}
	v.table([]column{{" self", figure, plain}, {"total", figure, plain}, {"Hottest in the kernel", prose, plain}}, rows)
}

func (v *view) hottestInKernel(n int) {
	v.kernelTimes(first(v.matching(kernelFunctions(v.p), Filter{}), n))
}

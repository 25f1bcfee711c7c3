package describe

import (
	"github.com/branchd/branchd/branch"
	"github.com/branchd/branchd/engine/native/internal/describe/internal/outline"
)

// Texts is as for an engine.TextReader, for C, C++ and Rust. Those of Go are as in a prepared program.
func Texts(name string, source []byte) []branch.Function {
	f := branch.Function{TopLevel: true}
	for _, d := range outline.AsWritten(name, source) {
		f.Decisions = append(f.Decisions, decisionOf(d))
	}
	if f.Decisions == nil {
		return nil
	}
	return []branch.Function{f}
}

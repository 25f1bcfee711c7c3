package golang

import (
	"github.com/branchd/branchd/branch"
	"github.com/branchd/branchd/engine/golang/internal/excerpts"
)

// Texts returns the decisions and value sites of a Go source with their texts as written,
// which counts lack. They are all in one nameless function, and have no counts.
func Texts(source []byte) []branch.Function { return []branch.Function{excerpts.Of(source)} }

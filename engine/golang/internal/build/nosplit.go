package build

import (
	"bytes"
	"os"
	"path/filepath"
	"strings"
)

// mayRunAtRest reports whether a file may have code that runs while the scheduler takes
// its thread to be in the kernel. Only a nosplit function can, and those of cgo's glue do not.
func mayRunAtRest(file *sourceFile) bool {
	if strings.HasPrefix(filepath.Base(file.arg), "_cgo_") {
		return false
	}
	text, err := os.ReadFile(file.arg)
	return err != nil || bytes.Contains(text, []byte("\n//go:nosplit"))
}

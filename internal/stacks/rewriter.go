package stacks

import (
	"io"
	"os"
	"path"
	"strings"
	"sync"

	"golang.org/x/sys/unix"

	"github.com/branchd/branchd/internal/process"
)

var ownProgram = sync.OnceValue(func() string {
	program, _ := os.Executable() // else the name alone decides
	return program
})

func isBranchd(program string) bool {
	return program == ownProgram() || path.Base(program) == "branchd"
}

// isRewriter reports whether a branchd process is the one that prepares JavaScript for
// the command. One that is gone, or has no arguments yet, is taken for it.
func isRewriter(p *process.Process) bool {
	if p == nil {
		return true
	}
	file, err := p.OpenFile("cmdline", unix.O_RDONLY)
	if err != nil {
		return true
	}
	defer file.Close()
	text, _ := io.ReadAll(io.LimitReader(file, 8<<10))
	_, arguments, _ := strings.Cut(string(text), "\x00")
	return len(text) == 0 || strings.HasPrefix(arguments, "js-rewriter\x00")
}

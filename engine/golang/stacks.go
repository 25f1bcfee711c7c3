package golang

import (
	"os"
	"path"
	"strings"

	"github.com/branchd/branchd/branch"
	"github.com/branchd/branchd/engine/golang/internal/join"
)

func (goEngine) JoinJumps(program *os.File, jumps []branch.Jump) { join.Jumps(program, jumps) }

func (goEngine) HidesFunction(name string) bool { return strings.Contains(name, "_branchd_") }

// IsTool reports whether a program is part of building Go code rather than of
// running it. Whatever the toolchain starts is part of it too (a -toolexec wrapper,
// gcc, ld, git), except the programs that it has built.
func (goEngine) IsTool(program string, startedByTool bool) bool {
	dir, name := path.Split(program)
	dir = path.Clean(dir)
	if startedByTool && isBuiltByGo(dir, name) {
		return false
	}
	return startedByTool || name == "go" || strings.HasSuffix(path.Dir(dir), "/pkg/tool")
}

func isBuiltByGo(dir, name string) bool {
	switch {
	case strings.HasSuffix(name, ".test"):
		return true
	case path.Base(dir) == "exe": // $WORK/b001/exe/NAME, from go run
		return strings.Contains(dir, "/go-build")
	case strings.HasSuffix(dir, "-d"): // $GOCACHE/xx/HASH-d/NAME, from go run or go tool
		return name != "covdata" && name != "test2json" && name != "buildid" && name != "pack"
	}
	return false
}

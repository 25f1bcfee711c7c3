package stacks

import (
	"path"
	"strings"
)

// isToolchain reports whether a program is part of building Go code rather than of
// running it. Whatever the toolchain starts is part of it too (a -toolexec wrapper,
// gcc, ld, git), except the programs that it has built.
func isToolchain(program string, startedByToolchain bool) bool {
	dir, name := path.Split(program)
	dir = path.Clean(dir)
	if startedByToolchain && isBuiltByGo(dir, name) {
		return false
	}
	return startedByToolchain || name == "go" || strings.HasSuffix(path.Dir(dir), "/pkg/tool")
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

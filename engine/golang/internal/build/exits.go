package build

import (
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/branchd/branchd/engine/golang/internal/facts"
	"github.com/branchd/branchd/engine/golang/internal/image"
	"github.com/branchd/branchd/engine/golang/internal/object"
	"github.com/branchd/branchd/engine/golang/internal/rewrite"
)

// describeExits adds what tree placement leaves for the link step, and for importers.
func describeExits(pkg *image.Package, result *rewrite.Result) {
	for _, path := range slices.Sorted(maps.Keys(result.Exits)) {
		file := image.FileExits{File: withoutGoroot(path)}
		for _, e := range result.Exits[path] {
			file.Exits = append(file.Exits, image.Exit{
				Line: e.Line, NilPointer: e.Hazard == facts.NilPointer, Counter: int(e.Counter), First: int(e.First), Last: int(e.Last),
			})
		}
		pkg.Exits = append(pkg.Exits, file)
	}
	pkg.Calm = map[string][2]uint8{}
	for name, risk := range result.Calm {
		pkg.Calm[name] = [2]uint8{uint8(risk.Hazard), risk.Depth}
	}
}

// The compiler leaves the Go root's place for the linker to fill in, so that a cached
// package stays right when the root has moved. An exit's file must end up the same.
const gorootMark = "$GOROOT/"

func withoutGoroot(path string) string {
	if rest, ok := strings.CutPrefix(path, os.Getenv("GOROOT")+"/"); ok && os.Getenv("GOROOT") != "" {
		return gorootMark + rest
	}
	return path
}

func withGoroot(path string) string {
	if rest, ok := strings.CutPrefix(path, gorootMark); ok && os.Getenv("GOROOT") != "" {
		return os.Getenv("GOROOT") + "/" + rest
	}
	return path
}

// calm returns a function that gives an imported package's calm functions, if it has counters.
func (c *importConfig) calm() func(importPath string) map[string]facts.Risk {
	known := map[string]map[string]facts.Risk{}
	return func(importPath string) map[string]facts.Risk {
		if known[importPath] == nil {
			known[importPath] = map[string]facts.Risk{}
			pkg, _ := object.Attached(c.archives[importPath]) // one that is imported indirectly has no archive here
			for name, risk := range pkg.Calm {
				known[importPath][name] = facts.Risk{Hazard: facts.Hazard(risk[0]), Depth: risk[1]}
			}
		}
		return known[importPath]
	}
}

package golang

import (
	"debug/buildinfo"
	"encoding/binary"
	"os"
	"path"
	"runtime/debug"
	"slices"
	"strings"

	"github.com/branchd/branchd/branch"
	"github.com/branchd/branchd/engine/golang/internal/build"
	"github.com/branchd/branchd/engine/internal/handover"
	"github.com/branchd/branchd/internal/object"
)

// identify finds out which source files a program has code of, so that a run in which it
// goes uncounted loses the certainty of those files only.
func identify(file *os.File) *handover.Program {
	if file == nil {
		return &handover.Program{
			HandsOver: true, Holds: func(f *branch.File) bool { return strings.HasSuffix(f.Name, ".go") },
			Why: "its file was gone before branchd could see whether it held Go code",
		}
	}
	info, err := buildinfo.Read(file)
	if err != nil {
		return nil
	}
	p := program{sources: sourcesOf(file)}
	for _, module := range append([]*debug.Module{&info.Main}, info.Deps...) {
		p.modules = append(p.modules, module.Path)
	}
	// The hooks give every prepared program this file.
	if p.sources["branchd_runtime.go"] != nil {
		return &handover.Program{
			HandsOver: true, Own: true, Holds: p.holds,
			Why:    "it could not reach branchd",
			Remedy: "keep it in this network namespace and, if an earlier branchd built it, build it again",
		}
	}
	return &handover.Program{
		Own: slices.ContainsFunc(build.MainModules(), func(main string) bool { return slices.Contains(p.modules, main) }), Holds: p.holds,
		Why:    "it was built without counters",
		Remedy: "use `branchd go build`, or let the go command that builds it keep GOFLAGS and drop -cover",
	}
}

type program struct {
	modules []string
	// sources has the paths of its source files by their last part. It is nil if they are not known.
	sources map[string][]string
}

// holds goes by a file's path within its module too, since the program may have been built elsewhere.
func (p program) holds(file *branch.File) bool {
	if slices.Contains(p.sources[path.Base(file.Path)], file.Path) {
		return true
	}
	for _, module := range p.modules {
		rest, inside := strings.CutPrefix(file.Name, module+"/")
		endsSo := func(source string) bool { return strings.HasSuffix(source, "/"+rest) }
		// Line directives may have given all of a file's code other names.
		if inside && (p.sources == nil || file.Aliases != nil || slices.ContainsFunc(p.sources[path.Base(rest)], endsSo)) {
			return true
		}
	}
	// Files that are named on the command line belong to no module.
	return strings.HasPrefix(file.Name, "command-line-arguments/") && p.sources[path.Base(file.Name)] != nil && p.modules[0] == ""
}

// sourcesOf reads the names of files out of the runtime's line table, and no more of it:
// debug/gosym would read every function, while samples wait.
func sourcesOf(file *os.File) map[string][]string {
	executable, err := object.OpenFile(file)
	if err != nil {
		return nil
	}
	table := executable.Section(".gopclntab")
	if table.Size() == 0 {
		table = executable.Section(".data.rel.ro.gopclntab")
	}
	var head struct { // the runtime's pcHeader
		Magic                  uint32
		_                      [3]byte
		PointerSize            byte
		_                      [5]uint64
		FilesStart, FilesLimit uint64
	}
	const go118, go120, longest = 0xfffffff0, 0xfffffff1, 64 << 20
	if binary.Read(table.Stream(), binary.LittleEndian, &head) != nil ||
		head.Magic != go118 && head.Magic != go120 || head.PointerSize != 8 || head.FilesLimit > table.Size() {
		return nil
	}
	names, err := table.Slice(head.FilesStart, head.FilesLimit-head.FilesStart).ReadAll(longest)
	if err != nil {
		return nil
	}
	sources := map[string][]string{}
	for name := range strings.SplitSeq(string(names), "\x00") {
		sources[path.Base(name)] = append(sources[path.Base(name)], name)
	}
	return sources
}

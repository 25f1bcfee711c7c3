package build

import (
	"encoding/json"
	"os/exec"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/branchd/branchd/internal/pattern"
)

// A listedPackage holds the fields that are asked of `go list`.
type listedPackage struct {
	ImportPath, Dir                   string
	Standard, DepOnly                 bool
	GoFiles, CgoFiles, IgnoredGoFiles []string
}

// Unmatched returns the patterns that match no file of the user's own packages, their tests'
// imports, or the packages that cmd names. known is false if those cannot be listed.
// The tools cannot tell: each sees one package, and none runs for a package that is cached.
func Unmatched(chosen pattern.Set, cmd *exec.Cmd) (left pattern.Set, known bool) {
	goPath, args, isGo := listLike(cmd)
	if chosen.Empty() || !isGo && len(MainModules()) == 0 {
		return chosen, false
	}
	var named []string
	if words := cmd.Args[1:]; isGo && len(words) > len(chdirFlag(words)) {
		_, named = splitArguments(words[len(chdirFlag(words)):])
	}
	if slices.ContainsFunc(named, func(p string) bool { return strings.Contains(p, "@") }) {
		return chosen, false
	}
	// Files cannot be listed together with packages.
	if files := slices.DeleteFunc(slices.Clone(named), func(p string) bool { return filepath.Ext(p) != ".go" }); len(files) > 0 {
		named = files
	} else {
		// Any other word may be a test flag's value, which go would look for on the network.
		named = append(slices.DeleteFunc(named, func(p string) bool { return !strings.HasPrefix(p, ".") }), ownPackages(goPath, cmd))
	}
	list := exec.Command(goPath, slices.Concat(args, []string{"-e", "-deps", "-test", "-json=ImportPath,Dir,Standard,DepOnly,GoFiles,CgoFiles,IgnoredGoFiles"}, named)...)
	list.Env, list.Dir = cmd.Env, cmd.Dir
	output, err := goOutput(list)
	if err != nil {
		return chosen, false
	}
	for in := json.NewDecoder(strings.NewReader(output)); in.More() && !chosen.Empty(); {
		var pkg listedPackage
		if in.Decode(&pkg) != nil {
			return chosen, false
		}
		chosen = pkg.unmatched(chosen)
	}
	return chosen, true
}

// unmatched returns the patterns that match none of the package's files.
func (pkg listedPackage) unmatched(left pattern.Set) pattern.Set {
	importPath, _, _ := strings.Cut(pkg.ImportPath, " ") // a test's variant is "a [a.test]"
	if importPath == "command-line-arguments" {
		importPath = newWorkspace(tool{}).moduleOf(pkg.Dir).importPath(pkg.Dir, importPath)
	}
	var files []pattern.Subject
	for _, name := range slices.Concat(pkg.GoFiles, pkg.CgoFiles, pkg.IgnoredGoFiles) {
		files = append(files, pattern.Subject{
			Path: filepath.Join(pkg.Dir, name), Name: path.Join(importPath, name), Package: importPath, Own: !pkg.DepOnly, Standard: pkg.Standard,
		})
	}
	matches := func(p string) bool {
		return slices.ContainsFunc(files, throughLinks(pattern.Set{Include: []string{p}}))
	}
	return pattern.Set{Include: slices.DeleteFunc(slices.Clone(left.Include), matches), Exclude: slices.DeleteFunc(slices.Clone(left.Exclude), matches)}
}

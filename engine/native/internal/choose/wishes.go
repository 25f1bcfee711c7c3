package choose

import (
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/branchd/branchd/engine/native/internal/code"
	"github.com/branchd/branchd/internal/object"
	"github.com/branchd/branchd/internal/object/symbol"
	"github.com/branchd/branchd/internal/pattern"
)

var (
	libc     = regexp.MustCompile(`^(libc|libpthread|ld-musl)[.-]`)
	loader   = regexp.MustCompile(`^ld-(linux|[0-9])`)
	runtimes = regexp.MustCompile(`^(lib(m|mvec|dl|rt|util|anl|resolv|nss_\w+|gcc_s|stdc\+\+|c\+\+|c\+\+abi|unwind|atomic|gomp|omp|gfortran|quadmath|objc|[a-z]{1,3}san)[.-]|libstd-\w+\.so|libclang_rt)`)
)

func isLibc(name string) bool    { return libc.MatchString(name) }
func isLoader(name string) bool  { return loader.MatchString(name) }
func isRuntime(name string) bool { return isLibc(name) || isLoader(name) || runtimes.MatchString(name) }

// wishes are the user's patterns. Each may name files, packages of Go, or functions.
type wishes struct {
	pattern.Set
	matched map[string]bool
	// inPackage has the answers so far, by pattern and package.
	inPackage map[[2]string]bool
}

func newWishes(chosen pattern.Set) *wishes {
	return &wishes{chosen, map[string]bool{}, map[[2]string]bool{}}
}

func (w *wishes) unmatched() pattern.Set {
	left := func(all []string) []string {
		return slices.DeleteFunc(slices.Clone(all), func(p string) bool { return w.matched[p] })
	}
	return pattern.Set{Include: left(w.Include), Exclude: left(w.Exclude)}
}

// any asks of every pattern, so that each is known to have matched.
func (w *wishes) any(patterns []string, matches func(p string) bool) (found bool) {
	for _, p := range patterns {
		if matches(p) {
			found, w.matched[p] = true, true
		}
	}
	return found
}

// namesFile takes "libz" and "libz.so.1" for libz.so.1.2.13.
func namesFile(file string) func(p string) bool {
	name := path.Base(file)
	return func(p string) bool {
		return p == "all" || strings.HasPrefix(name+".", p+".") || strings.HasPrefix(name, p+"-") && strings.HasPrefix(p, "lib") ||
			doublestar.MatchUnvalidated(p, name) || doublestar.MatchUnvalidated(p, file)
	}
}

// mayWant is for a module that has not been decoded. A runtime is counted only if it is named.
func (w *wishes) mayWant(m *Module) bool {
	name, names := path.Base(m.Mapping.Path), namesFile(m.Mapping.Path)
	return !w.any(w.Exclude, names) && !isLoader(name) && (w.any(w.Include, names) || m.Main || !isRuntime(name))
}

// narrow leaves out the functions that are not wanted, and reports whether any is.
func (w *wishes) narrow(m *Module, p *code.Program, file *symbol.File) (some bool) {
	whole := len(w.Include) == 0 || w.any(w.Include, namesFile(m.Mapping.Path))
	if len(w.Include)+len(w.Exclude) == 0 {
		return true
	}
	starts := make([]object.Address, len(p.Functions))
	for i, f := range p.Functions {
		starts[i] = p.Address(f.Start)
	}
	frames, _ := file.ResolveAddresses(starts, nil) // what has no name matches nothing
	for i := range p.Functions {
		f, name := &p.Functions[i], p.Functions[i].Name
		if last := len(frames[i]) - 1; name == "" && last >= 0 {
			name = frames[i][last].Function
		}
		names := func(pattern string) bool {
			return namesFunction(pattern, name) || f.Name != "" && w.namesPackage(pattern, packageOf(name))
		}
		if included := w.any(w.Include, names); w.any(w.Exclude, names) || !included && !whole {
			f.LeaveOut("it was not asked for")
			f.Unchosen = true
		}
		some = some || !f.Unchosen
	}
	return some
}

// namesFunction takes "parse" for the parts that a compiler makes of it too, such as parse.cold and parse.func1.
func namesFunction(p, name string) bool {
	rest, prefixed := strings.CutPrefix(name, p)
	isPart := rest == "" || strings.ContainsAny(rest[:1], "(<[ ") || rest[0] == '.' && strings.Contains(path.Base(p), ".") || compilerPart.MatchString(rest)
	// A slash is nothing special in a function's name.
	flat := strings.NewReplacer("/", "\x00")
	return name != "" && (prefixed && isPart || strings.Contains(p, "*") && doublestar.MatchUnvalidated(flat.Replace(p), flat.Replace(name)))
}

var compilerPart = regexp.MustCompile(`^\.(cold|part|isra|constprop|lto_priv|llvm)\b`)

func (w *wishes) namesPackage(p, name string) bool {
	answer, known := w.inPackage[[2]string{p, name}]
	if !known {
		first, _, _ := strings.Cut(name, "/")
		standard := name != "main" && !strings.Contains(first, ".")
		answer = pattern.Set{Include: []string{p}}.Chooses(pattern.Subject{Package: name, Standard: standard, Own: !standard})
		w.inPackage[[2]string{p, name}] = answer
	}
	return answer
}

// packageOf gives the import path in the name of a Go function.
func packageOf(function string) string {
	if end := strings.IndexAny(function, "[("); end >= 0 {
		function = function[:end]
	}
	folder := strings.LastIndexByte(function, '/') + 1
	name, _, _ := strings.Cut(function[folder:], ".")
	return function[:folder] + strings.ReplaceAll(name, "%2e", ".")
}

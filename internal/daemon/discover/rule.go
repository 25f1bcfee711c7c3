package discover

import (
	"fmt"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/branchd/branchd/internal/daemon/config"
)

type rule struct {
	config.Rule
	// Each has one for each of the rule's values.
	pids, exes, cgroups []*selector
	// prepared is for a rule that has no other selector, and else nil.
	prepared *selector
}

// A selector is one value of a rule.
type selector struct {
	// name is for the log, as in `exe "server"`.
	name  string
	globs []string // of whole paths
}

func newRule(r config.Rule) rule {
	result := rule{Rule: r}
	for _, pid := range r.PIDs {
		result.pids = append(result.pids, &selector{name: "pid " + strconv.Itoa(pid)})
	}
	for _, pattern := range r.Exes {
		result.exes = append(result.exes, &selector{"exe " + pattern, exeGlobs(pattern)})
	}
	for _, pattern := range r.Cgroups {
		result.cgroups = append(result.cgroups, &selector{"cgroup " + pattern, cgroupGlobs(pattern)})
	}
	if len(result.selectors()) == 0 {
		result.prepared = &selector{name: "prepared"}
	}
	return result
}

func (r rule) selectors() []*selector {
	if r.prepared != nil {
		return []*selector{r.prepared}
	}
	return slices.Concat(r.pids, r.exes, r.cgroups)
}

// describe gives a selector with the other kinds that its rule asks for, as the fault may lie with those.
func (r rule) describe(s *selector) string {
	var others []string
	for kind, selectors := range map[string][]*selector{"pid": r.pids, "exe": r.exes, "cgroup": r.cgroups} {
		if len(selectors) > 0 && !slices.Contains(selectors, s) {
			others = append(others, kind)
		}
	}
	if r.Prepared && s != r.prepared {
		others = append(others, "prepared")
	}
	if slices.Sort(others); len(others) == 0 {
		return s.name
	}
	return fmt.Sprintf("%s, together with its rule's %s", s.name, strings.Join(others, " and "))
}

// matching returns the selectors that match any of the paths, and whether their kind is met. With no selectors, it is.
func matching(selectors []*selector, paths ...string) (matched []*selector, met bool) {
	for _, s := range selectors {
		if matches(s.globs, paths...) {
			matched = append(matched, s)
		}
	}
	return matched, len(matched) > 0 || len(selectors) == 0
}

// matches reports whether any glob matches any path.
func matches(globs []string, paths ...string) bool {
	return slices.ContainsFunc(globs, func(glob string) bool {
		return slices.ContainsFunc(paths, func(p string) bool { return p != "" && (p == glob || doublestar.MatchUnvalidated(glob, p)) })
	})
}

// exeGlobs lets a bare name match in any folder. A path matches as it is written, as
// in a container, and also as the kernel would show it here, with links resolved.
func exeGlobs(p string) []string {
	if first, _, _ := strings.Cut(p, "/"); first == "." || first == ".." {
		p, _ = filepath.Abs(p)
	}
	if !path.IsAbs(p) {
		return []string{"/**/" + p}
	}
	if real, err := filepath.EvalSymlinks(p); err == nil && real != p {
		return []string{p, real}
	}
	return []string{p}
}

// cgroupGlobs match a cgroup and all below it. A pattern that is not absolute may begin at any depth.
func cgroupGlobs(p string) []string {
	if rest, ok := strings.CutPrefix(p, "/sys/fs/cgroup/"); ok {
		p = "/" + rest
	}
	if !path.IsAbs(p) {
		p = "/**/" + p
	}
	p = strings.TrimSuffix(p, "/")
	// systemd writes a dash within a unit's name as \x2d.
	p = strings.ReplaceAll(p, `\x`, `\\x`)
	return []string{p, p + "/**"}
}

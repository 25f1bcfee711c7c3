package build

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
)

// A tool is a command line of the compiler, the assembler or the linker.
type tool struct {
	path string
	args []string
}

// sibling returns another tool of the same toolchain.
func (t tool) sibling(name string, args ...string) tool {
	return tool{filepath.Join(filepath.Dir(t.path), name), args}
}

// with returns the tool with more arguments. Of two flags, the later wins.
func (t tool) with(args ...string) tool { return tool{t.path, slices.Concat(t.args, args)} }

func (t tool) command() *exec.Cmd { return exec.Command(t.path, t.args...) }

// become replaces this process with the tool.
func (t tool) become() error {
	path, err := exec.LookPath(t.path)
	if err != nil {
		return err
	}
	return syscall.Exec(path, append([]string{t.path}, t.args...), os.Environ())
}

// run runs the tool with our own output streams.
func (t tool) run() error {
	cmd := t.command()
	cmd.Stdout, cmd.Stderr = os.Stdout, os.Stderr
	return cmd.Run()
}

// runQuietly runs a step of our own, whose output matters only if it fails.
func (t tool) runQuietly() error {
	if output, err := t.command().CombinedOutput(); err != nil {
		return fmt.Errorf("%s failed (%s): %s", filepath.Base(t.path), err.Error(), strings.TrimSpace(string(output)))
	}
	return nil
}

// has reports whether a flag is given, with any value.
func (t tool) has(name string) bool {
	return slices.ContainsFunc(t.args, func(arg string) bool {
		flag, _, _ := strings.Cut(arg, "=")
		return flag == "-"+name || flag == "--"+name
	})
}

// value returns the last value of a flag that takes one.
func (t tool) value(name string) (value string) {
	for i, arg := range t.args {
		if flag, v, joined := strings.Cut(arg, "="); flag == "-"+name || flag == "--"+name {
			if value = v; !joined && i+1 < len(t.args) {
				value = t.args[i+1]
			}
		}
	}
	return value
}

// importConfig is the file that tells a tool where each package's archive is.
type importConfig struct {
	text     []byte
	archives map[string]string
	renamed  map[string]string
}

func readImportConfig(t tool) (*importConfig, error) {
	text, err := os.ReadFile(t.value("importcfg"))
	if err != nil {
		return nil, err
	}
	config := &importConfig{text: text, archives: map[string]string{}, renamed: map[string]string{}}
	for line := range strings.Lines(string(text)) {
		verb, rest, _ := strings.Cut(strings.TrimSpace(line), " ")
		switch from, to, _ := strings.Cut(rest, "="); verb {
		case "packagefile":
			config.archives[from] = to
		case "importmap":
			config.renamed[from] = to
		}
	}
	return config, nil
}

// extended returns the file's text with one more package.
func (c *importConfig) extended(importPath, archive string) []byte {
	return fmt.Appendf(slices.Clip(c.text), "\npackagefile %s=%s\n", importPath, archive)
}

// A scratch is a folder for one step's files, which remembers the first error.
type scratch struct {
	dir string
	err error
}

// newScratch makes the folder inside the go command's own, which that removes.
func newScratch(t tool) *scratch {
	dir, err := os.MkdirTemp(filepath.Dir(t.value("importcfg")), "branchd")
	return &scratch{dir, err}
}

func (s *scratch) path(name string) string { return filepath.Join(s.dir, name) }

func (s *scratch) write(name string, data []byte) string {
	if s.err == nil {
		s.err = os.MkdirAll(filepath.Dir(s.path(name)), 0o700)
	}
	if s.err == nil {
		s.err = os.WriteFile(s.path(name), data, 0o600)
	}
	return s.path(name)
}

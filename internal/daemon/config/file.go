package config

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
)

// version is that of the file's format. A file that states none has the first.
const version = 1

// selectors stand in a file only within a rule, under "targets".
var selectors = []string{"pid", "exe", "cgroup", "prepared"}

// An entry is a key of a mapping, and its value.
type entry struct {
	key   string
	line  int
	value *yaml.Node
}

// A lineError is a fault at a line of the file.
type lineError struct {
	line int
	error
}

func faultAt(line int, format string, args ...any) error {
	return lineError{line, fmt.Errorf(format, args...)}
}

func (c *Config) readFile(path string) error {
	data, err := ReadFile(path)
	if err != nil {
		return fmt.Errorf("cannot read the settings: %w", err)
	}
	err = c.parse(data, filepath.Dir(path))
	var fault lineError
	switch {
	case errors.As(err, &fault):
		return fmt.Errorf("%s:%d: %w", path, fault.line, fault.error)
	case err != nil:
		return fmt.Errorf("%s is not YAML: %s%s", path, strings.TrimPrefix(err.Error(), "yaml: "), likelyCause(string(data)))
	}
	return nil
}

// likelyCause names what is hard to see in a file that does not parse.
func likelyCause(text string) string {
	for i, line := range strings.Split(text, "\n") {
		content := strings.TrimLeft(line, " ")
		var cause string
		switch {
		case strings.HasPrefix(content, "#"):
		case strings.HasPrefix(content, "\t"):
			cause = "is indented with a tab: use spaces"
		case strings.HasPrefix(content, "```"):
			cause = "is a Markdown fence: remove it"
		case strings.Contains(content, "\u00a0"):
			cause = "has a no-break space: type a plain one"
		case strings.Contains(content, " *") || strings.Contains(content, "[*"):
			cause = "has a *: put a value that begins with * in quotes"
		}
		if cause != "" {
			return fmt.Sprintf("; line %d %s", i+1, cause)
		}
	}
	return ""
}

func (c *Config) parse(data []byte, dir string) error {
	var root *yaml.Node
	for decoder := yaml.NewDecoder(bytes.NewReader(data)); ; {
		var document yaml.Node
		if err := decoder.Decode(&document); errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return err
		}
		switch {
		case len(document.Content) == 0 || isNull(document.Content[0]):
		case root != nil:
			return faultAt(document.Line, "a second document begins here: put all settings in one")
		default:
			root = document.Content[0]
		}
	}
	if root == nil {
		return nil
	}
	if err := checkExpansion(root, len(data)); err != nil {
		return err
	}
	entries, err := entriesOf(root, "settings such as `window: 1m`")
	if err != nil {
		return err
	}
	// First, since a newer file is likely to have keys that are unknown here.
	for _, e := range entries {
		if e.key == "version" && e.value.Value != strconv.Itoa(version) {
			return faultAt(e.line, "the file has version %q, and this branchd reads version %d: correct it, or upgrade branchd", e.value.Value, version)
		}
	}
	known := []string{"version", "targets", "labels"}
	for _, s := range Settings {
		if s.Name != "config" && s.Name != "label" && !slices.Contains(selectors, s.Name) {
			known = append(known, s.Name)
		}
	}
	for _, e := range entries {
		if slices.Contains(selectors, e.key) {
			return faultAt(e.line, "%q belongs in a rule: write `targets: [{%[1]s: ...}]`", e.key)
		}
		if err := c.take(e, known, dir); err != nil {
			return err
		}
	}
	return nil
}

func (c *Config) take(e entry, known []string, dir string) error {
	switch {
	case !slices.Contains(known, e.key):
		return unknownKey(e, known)
	case isNull(e.value) && slices.Contains(selectors, e.key), e.value.Kind == yaml.SequenceNode && len(e.value.Content) == 0 && e.key != "targets":
		// Taken as absent, it would make its rule select more.
		return faultAt(e.line, "%s has no value: give one, or remove the key", e.key)
	case e.key == "version" || isNull(e.value):
		return nil
	case e.key == "targets":
		return c.takeRules(e.value)
	case e.key == "labels":
		return c.takeLabels(e.value)
	}
	s := Settings[slices.IndexFunc(Settings, func(s Setting) bool { return s.Name == e.key })]
	values := []*yaml.Node{e.value}
	if s.list && e.value.Kind == yaml.SequenceNode {
		values = e.value.Content
	}
	for _, node := range values {
		if node = resolve(node); node.Kind != yaml.ScalarNode {
			return faultAt(node.Line, "%s takes a single value here", e.key)
		} else if isNull(node) {
			return faultAt(node.Line, "%s has no value: give one, or remove the item", e.key)
		}
		value := strings.TrimSpace(node.Value)
		if s.isPath && value != "" && !s.turnsOff(value) && !filepath.IsAbs(value) {
			value = filepath.Join(dir, value)
		}
		if err := s.take(c, value); err != nil {
			return faultAt(node.Line, "%s: %w", e.key, err)
		}
	}
	return nil
}

func (c *Config) takeRules(list *yaml.Node) error {
	if list.Kind != yaml.SequenceNode {
		return faultAt(list.Line, "targets takes a list of rules: begin each with a dash, as in `- exe: server`")
	}
	for _, node := range list.Content {
		entries, err := entriesOf(node, "a rule such as `exe: server`")
		if err != nil {
			return err
		}
		var own Config
		for _, e := range entries {
			if err := own.take(e, append([]string{"service", "labels"}, selectors...), ""); err != nil {
				return err
			}
		}
		if !own.rule.selects() {
			return faultAt(node.Line, "this rule has no selector: give pid, exe, cgroup or `prepared: true`")
		}
		own.rule.Labels = own.Labels
		c.Rules = append(c.Rules, own.rule)
	}
	return nil
}

func (c *Config) takeLabels(mapping *yaml.Node) error {
	entries, err := entriesOf(mapping, "labels such as `env: prod`")
	if err != nil {
		return err
	}
	for _, e := range entries {
		if e.value.Kind != yaml.ScalarNode || isNull(e.value) || strings.Contains(e.key, "=") {
			return faultAt(e.line, "the label %q needs a plain name and a single value", e.key)
		}
		if err := addLabel(&c.Labels, e.key+"="+strings.TrimSpace(e.value.Value)); err != nil {
			return lineError{e.line, err}
		}
	}
	return nil
}

// entriesOf lists a mapping, with aliases and merge keys resolved.
func entriesOf(mapping *yaml.Node, expected string) (entries []entry, err error) {
	if mapping = resolve(mapping); mapping.Kind != yaml.MappingNode {
		return nil, faultAt(mapping.Line, "expected %s", expected)
	}
	var values map[string]yaml.Node
	var repeated *yaml.TypeError
	if err := mapping.Decode(&values); errors.As(err, &repeated) {
		return nil, errors.New(strings.Join(repeated.Errors, "; "))
	} else if err != nil {
		return nil, err
	}
	lines := map[string]int{}
	for i := 0; i < len(mapping.Content); i += 2 {
		lines[mapping.Content[i].Value] = mapping.Content[i].Line
	}
	for key, value := range values {
		e := entry{key, value.Line, resolve(&value)}
		if line, ok := lines[key]; ok {
			e.line = line
		}
		entries = append(entries, e)
	}
	slices.SortFunc(entries, func(a, b entry) int { return cmp.Or(a.line-b.line, strings.Compare(a.key, b.key)) })
	return entries, nil
}

func resolve(node *yaml.Node) *yaml.Node {
	if node.Kind == yaml.AliasNode {
		return node.Alias
	}
	return node
}

func isNull(node *yaml.Node) bool { return node.Kind == yaml.ScalarNode && node.ShortTag() == "!!null" }

func unknownKey(e entry, known []string) error {
	bare := func(key string) string {
		return strings.TrimSuffix(strings.NewReplacer("-", "", "_", "", " ", "").Replace(strings.ToLower(key)), "s")
	}
	for _, key := range known {
		if bare(key) == bare(e.key) || bare(key) == bare(e.key)+"file" {
			return faultAt(e.line, "unknown key %q: did you mean %s?", e.key, key)
		}
	}
	return faultAt(e.line, "unknown key %q: the keys here are %s", e.key, strings.Join(known, ", "))
}

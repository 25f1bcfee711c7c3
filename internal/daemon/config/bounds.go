package config

import (
	"fmt"
	"io"
	"os"

	"go.yaml.in/yaml/v3"
)

// ReadFile reads a file that the settings name. A wrong path, such as a log's or a
// device's, must not take the daemon's memory at a reload.
func ReadFile(path string) ([]byte, error) {
	const largest = 2 << 20 // ten times a system's bundle of certificates
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, largest+1))
	if len(data) > largest {
		return nil, fmt.Errorf("%s is over %d MiB: check that it is the right file", path, largest>>20)
	}
	return data, err
}

// An expansion walks a document as if its aliases were written out, before anything is made of them.
type expansion struct {
	// room is the nodes, and the bytes of their text, that are still allowed.
	room int
}

func checkExpansion(root *yaml.Node, fileSize int) error {
	return (&expansion{room: 64<<10 + 32*fileSize}).visit(root, 0)
}

func (e *expansion) visit(node *yaml.Node, depth int) error {
	const deepest = 64
	if e.room -= 1 + len(node.Value); e.room < 0 || depth > deepest {
		return faultAt(node.Line, "aliases or nesting make this far larger than any settings: write the values out")
	}
	if node.Kind == yaml.AliasNode {
		return e.visit(node.Alias, depth+1)
	}
	if node.Kind == yaml.MappingNode {
		if err := checkKeys(node); err != nil {
			return err
		}
	}
	for _, child := range node.Content {
		if err := e.visit(child, depth+1); err != nil {
			return err
		}
	}
	return nil
}

// checkKeys comes before the library's check, which makes an error for each pair of equal keys.
func checkKeys(mapping *yaml.Node) error {
	const mostKeys = 256
	if len(mapping.Content) > 2*mostKeys {
		return faultAt(mapping.Line, "over %d keys begin here: check that this is the right file", mostKeys)
	}
	lines := map[string]int{}
	for i := 0; i < len(mapping.Content); i += 2 {
		key := mapping.Content[i]
		if line, repeated := lines[key.Value]; repeated {
			return faultAt(key.Line, "key %.40q already defined at line %d: keep one of them", key.Value, line)
		}
		lines[key.Value] = key.Line
	}
	return nil
}

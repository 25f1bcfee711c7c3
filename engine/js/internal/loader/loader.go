// Package loader puts the scripts and the addon where Node and Bun can preload
// them, and makes the environment that has them do so.
package loader

import (
	"bytes"
	"cmp"
	"embed"
	"encoding/json"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/branchd/branchd/engine/internal/identity"
	"github.com/branchd/branchd/engine/js/internal/native"
	"github.com/branchd/branchd/engine/js/internal/store"
)

//go:embed scripts/*.cjs
var scripts embed.FS

// Settings are what the scripts need to know. main.cjs documents them.
type Settings struct {
	Preload string `json:"preload"`
	Public  bool   `json:"public"`
	Branchd string `json:"branchd"`
	Options string `json:"options"`
	Key     string `json:"key"`
	Cache   string `json:"cache"`
	Foreign string `json:"foreign"`
}

// template is the one script that is not copied as it is: SETTINGS in it is filled in.
const template = "preload.cjs"

// Install writes the files into the public folder, or without one the private, and returns the one to preload.
// They are named for their content and never removed, since a service that was
// started long ago still hands their path to its children.
func Install(private, public string, settings Settings) (string, error) {
	files := map[string][]byte{"addon.node": native.Addon}
	entries, _ := fs.ReadDir(scripts, "scripts") // embedded files are always there
	for _, entry := range entries {
		files[entry.Name()], _ = scripts.ReadFile("scripts/" + entry.Name())
	}
	var contents []string
	for _, name := range slices.Sorted(maps.Keys(files)) {
		contents = append(contents, string(files[name]))
	}
	// A test runner's own coverage passes over what lies in node_modules.
	dir := filepath.Join(cmp.Or(public, private), "node_modules", "js-"+identity.Of(contents...))

	name := "preload-" + identity.Of(settings.Branchd, settings.Key) + ".cjs"
	settings.Preload, settings.Public = filepath.Join(dir, name), public != ""
	filled, _ := json.Marshal(settings) // strings cannot fail
	files[name] = bytes.Replace(files[template], []byte("(SETTINGS)"), fmt.Appendf(nil, "(%s)", filled), 1)
	delete(files, template)

	makeDir, mode := func(dir string) error { return os.MkdirAll(dir, 0o700) }, os.FileMode(0o600)
	if settings.Public {
		makeDir, mode = store.MakeReadable, 0o644
	}
	if err := cmp.Or(makeDir(filepath.Dir(dir)), makeDir(dir)); err != nil {
		return "", err
	}
	for name, content := range files {
		if old, _ := os.ReadFile(filepath.Join(dir, name)); !bytes.Equal(old, content) {
			if err := store.Write(filepath.Join(dir, name), content, mode); err != nil {
				return "", err
			}
		}
	}
	return settings.Preload, nil
}

var earlierPreload = regexp.MustCompile(` ?--(require|preload)=\S*/js-[0-9a-f]+/preload-[0-9a-f]+\.cjs`)

// Environment returns env with the preload first among each runtime's options, in
// place of that of any branchd further out. A space follows it if the variable was set,
// even to nothing: Node then takes no options from its files.
func Environment(env []string, preload string) []string {
	env = slices.Clone(env)
	for _, ours := range []string{"NODE_OPTIONS=--require=" + preload, "BUN_OPTIONS=--preload=" + preload} {
		name, _, _ := strings.Cut(ours, "=")
		theirs := ""
		env = slices.DeleteFunc(env, func(pair string) bool {
			value, found := strings.CutPrefix(pair, name+"=")
			if found {
				theirs = earlierPreload.ReplaceAllString(" "+value, "")
			}
			return found
		})
		env = append(env, ours+theirs)
	}
	return env
}

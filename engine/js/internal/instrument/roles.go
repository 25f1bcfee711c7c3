package instrument

import (
	"cmp"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/branchd/branchd/internal/pattern"
)

// These know a file or a folder by its name. The group that matches is the word
// which a pattern must spell to include it.
var (
	testFile   = regexp.MustCompile(`[._-](test)(?:-d)?\.\w+$|[._](spec)\.\w+$|\.(cy|bench|stories)\.\w+$`)
	testFolder = regexp.MustCompile(`^(test)s?$|^__(test|mock|fixture|snapshot)s__$`)
	toolConfig = regexp.MustCompile(`^(?:ava|babel|commitlint|cypress|eslint|jest|karma|lint-staged|next|nuxt|nyc|playwright|postcss|prettier|` +
		`rolldown|rollup|rspack|stylelint|svelte|tailwind|tsdown|tsup|vite|vitest|webpack|xo)(?:\.[\w-]+)?\.(conf|setup|workspace)[\w.-]*$|` +
		`^\.[\w-]+(rc)\.\w+$|^[Gg](?:runt|ulp)(file)\.|^(setup)Tests\.`)

	// Deeper in a package, these names are as likely to be the product's.
	topTestFile   = regexp.MustCompile(`^(test)(?:s|-.*)?\.\w+$`)
	topTestFolder = regexp.MustCompile(`^(spec)s?$|^(e2e|cypress)$`)
	topByProduct  = regexp.MustCompile(`^(dist|build|out|coverage)$|\.(conf)(?:ig)?\.[cm]?[jt]s$`)

	minified = regexp.MustCompile(`\.(min)\.[cm]?js$`)
)

func wordIn(path string, names *regexp.Regexp) string {
	if groups := names.FindStringSubmatch(filepath.Base(path)); groups != nil {
		return strings.Join(groups[1:], "")
	}
	return ""
}

// testOrConfig returns the words that mark a file as a test or as a tool's settings.
func (p project) testOrConfig(path string) []string {
	words := []string{wordIn(path, testFile), wordIn(path, toolConfig), p.wordAtTop(path, topTestFile)}
	for folder := filepath.Dir(path); !p.isAtOrAboveRoot(folder); folder = filepath.Dir(folder) {
		words = append(words, p.wordAtTop(folder, topTestFolder))
		// One such as packages/test is a product, and so is /srv/test/app.
		if word := wordIn(folder, testFolder); word != "" && (p.isTop(filepath.Dir(folder)) || !p.isTop(folder) && p.inPackage(folder)) {
			words = append(words, word)
		}
	}
	return slices.DeleteFunc(words, func(word string) bool { return word == "" })
}

// byProduct returns the word that marks a file or a folder as a tool's output or settings, or "".
// It holds only for what was never loaded: a service may well run from dist.
func (p project) byProduct(path string) string {
	return cmp.Or(p.wordAtTop(path, topByProduct), wordIn(path, minified))
}

// IsTemporary reports whether a file, given by its name, is one that a test or a tool put in the folder
// for temporary files: it is in neither the project nor another package, and no pattern asks for it.
func IsTemporary(root string, chosen pattern.Set, name string) bool {
	if !filepath.IsAbs(name) || !exists(filepath.Join(root, "package.json")) {
		return false
	}
	temporary, err := filepath.EvalSymlinks(os.TempDir())
	if err != nil || !strings.HasPrefix(name, temporary+"/") || chosen.Spells(filepath.Base(temporary), root) {
		return false
	}
	return !project{root: root}.inPackage(filepath.Dir(name))
}

func (p project) wordAtTop(path string, names *regexp.Regexp) string {
	if word := wordIn(path, names); word != "" && p.isTop(filepath.Dir(path)) {
		return word
	}
	return ""
}

// isTop reports whether a folder is that of the project or of a package.
func (p project) isTop(folder string) bool {
	return folder == p.root || exists(filepath.Join(folder, "package.json"))
}

func (p project) inPackage(folder string) bool {
	parent := filepath.Dir(folder)
	return p.isTop(folder) || parent != folder && p.inPackage(parent)
}

func (p project) isAtOrAboveRoot(folder string) bool {
	return folder == filepath.Dir(folder) || strings.HasPrefix(p.root+"/", folder+"/")
}

package bypass

import (
	"encoding/base64"
	"os"
	"path/filepath"
	"strconv"
	"testing"

	"github.com/evanw/esbuild/pkg/api"

	"github.com/branchd/branchd/branch"
)

func TestAFileIsKnownInTheTextsThatRan(t *testing.T) {
	const source = "'use strict';\nconst path = require('path');\n// Gives the sign.\nexports.sign = function (n) {\n  const unit = 'one'.length / 3;\n  return n < 0 ? -unit : unit;\n};\n"
	path := filepath.Join(t.TempDir(), "lib.js")
	if err := os.WriteFile(path, []byte(source), 0o644); err != nil {
		t.Fatal(err)
	}
	sourceMap := `{"version":3,"sources":["elsewhere.js"],"sourcesContent":[` + strconv.Quote(source) + `],"mappings":""}`
	for about, c := range map[string]struct {
		name, code string
		want       bool
	}{
		"as it is":     {"", source, true},
		"wrapped":      {"", "(function (exports) {" + source + "})", true},
		"reformatted":  {"", `exports.sign=function(n){var unit="one".length/3;return n<0?-unit:unit}`, true},
		"by its map":   {"", "a()\n//# sourceMappingURL=data:application/json;base64," + base64.StdEncoding.EncodeToString([]byte(sourceMap)), true},
		"by its path":  {"file://" + path, "a()", true},
		"by webpack":   {"webpack://app/./src/lib.js?", "a()", true},
		"as raw text":  {path + "?raw", "export default " + strconv.Quote(source), false},
		"another file": {"/other/src/lib.js", "'use strict';\nconst path = require('path');\n// Gives the sign.\nexports.sign = function (n) {\n  return Math.sign(n);\n};\n", false},
	} {
		var e Evidence
		e.Stray(c.name, c.code)
		short, notes := e.Bypassed([]branch.File{{Name: "src/lib.js", Path: path, Lines: []branch.LineCount{{Line: 2}}}, {Name: "main.go"}}, func(*branch.File) bool { return false })
		if got := len(short) == 1 && len(notes) == 1; got != c.want || len(short) > 1 {
			t.Errorf("%s: got %v and %q", about, short, notes)
		}
	}
}

func TestAFileIsKnownOnceCompiledWithoutAMap(t *testing.T) {
	const source = `import type { Cart } from './cart';
export function total(cart: Cart, rate: number = 1): number {
  const prices: number[] = cart.items.filter((item: Item) => item.kind !== 'gift').map((item: Item) => item.price as number);
  if (prices.length === 0) throw new RangeError('empty cart');
  return Math.round(prices.reduce((sum: number, price: number) => sum + price) * rate);
}
`
	path := filepath.Join(t.TempDir(), "total.ts")
	if err := os.WriteFile(path, []byte(source), 0o644); err != nil {
		t.Fatal(err)
	}
	compile := func(minify bool) string {
		options := api.TransformOptions{Loader: api.LoaderTS, Format: api.FormatCommonJS, MinifyIdentifiers: minify, MinifySyntax: minify, MinifyWhitespace: minify}
		return string(api.Transform(source, options).Code)
	}
	const itsTest = "const cart = { items: [{ kind: 'gift', price: 1 }] };\nassert.throws(() => total(cart), 'empty cart');\nassert.equal(cart.items.length, Math.round(1));"
	for code, want := range map[string]int{compile(false): 1, compile(true): 1, itsTest: 0} {
		var e Evidence
		e.Stray("", code)
		if short, _ := e.Bypassed([]branch.File{{Name: "total.ts", Path: path, Lines: []branch.LineCount{{Line: 2}}}}, func(*branch.File) bool { return false }); len(short) != want {
			t.Errorf("got %d files, want %d, for\n%s", len(short), want, code)
		}
	}
}

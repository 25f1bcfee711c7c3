package e2e

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/branchd/branchd/pprofexport"
)

// wantNoSecret reads a profile as it is stored, and checks that reports have the texts
// only while the source is there.
func wantNoSecret(t *testing.T, dir, source string, texts ...string) {
	t.Helper()
	file, err := os.Open(filepath.Join(dir, "branchd.pb.gz"))
	check(t, err)
	defer file.Close()
	p, err := pprofexport.Read(file)
	check(t, err)
	stacks, err := json.Marshal(p.Samples.Stacks)
	check(t, err)
	if stored := fmt.Sprint(p.Target, p.Notes, p.Skipped, p.Files, string(stacks)); strings.Contains(stored, "SECRET") {
		t.Errorf("the profile holds a secret: %s", stored)
	}
	report := func() string { return succeed(t, command(dir, branchd, "report", "--format", "json", "branchd.pb.gz")) }
	wantText(t, report(), texts...)
	writeFile(t, filepath.Join(dir, source), "\n"+readFile(t, filepath.Join(dir, source)))
	if text := report(); strings.Contains(text, "SECRET") {
		t.Errorf("a report takes its texts from a source that has changed:\n%s", text)
	}
}

func TestAGoProfileHoldsNoSecret(t *testing.T) {
	dir := newModule(t, map[string]string{"main.go": `package main

import (
	"fmt"
	"os"
)

const opPublish = "publish"

func main() {
	for _, word := range append(os.Args, "SECRET1", opPublish, opPublish, opPublish) {
		switch word {
		case "SECRET2", ` + "`SECRET3`" + `:
		case opPublish:
		}
	}
	if word := os.Args[0]; word == "SECRET4, long enough for the next excerpt to begin within it, SECRET5" || // SECRET6
		word == "SECRET7, and long enough for the excerpt before to end within it" || word == "SECRET8" {
		return
	}
	_ = fmt.Errorf("SECRET9").Error()
}
`})
	succeed(t, command(dir, branchd, "go", "build", "-o", "app", "."))
	end := run(t, command(dir, branchd, "run", "--", "./app", "--password=SECRET0"))
	wantText(t, end.stderr, "./app: ran for", "case opPublish", "SECRET4")
	wantNoSecret(t, dir, "main.go", `"name":"case 1","text":"\"SECRET2\", `, `"name":"case 2","text":"opPublish"`, "SECRET4", "SECRET8")
}

func TestAJavaScriptProfileHoldsNoSecret(t *testing.T) {
	inRuntimes(t, []string{"node-26", "bun"}, func(t *testing.T, runtime string) {
		dir := openDir(t)
		writeFile(t, filepath.Join(dir, "package.json"), "{}")
		writeFile(t, filepath.Join(dir, "s.js"), `const key = process.env.KEY || 'SECRET1', PUBLISH = 2;
const routes = { 'GET /SECRET2'() { let n = 0; for (let i = 0; i < 3e7; i++) n ^= i; return n; }, 'SECRET3': () => 0 };
if (/SECRET4/.test(key) /* SECRET5 */ || key === `+"`SECRET6${key}`"+`) throw key;
switch (key.length) { case PUBLISH: break; case 'SECRET7': }
routes['GET /SECRET2']();
`)
		succeed(t, withOwnCache(command(dir, branchd, "run", "--", runtime, "s.js", "SECRET0")))
		wantNoSecret(t, dir, "s.js", "SECRET1", "GET /SECRET2", "SECRET3", "SECRET4", "SECRET6", "SECRET7", `"name":"case 1","text":"PUBLISH"`)
	})
}

package e2e

import (
	"os"
	"path/filepath"
	"testing"
)

func TestJavaScriptChildrenWithTheirOwnEnvironmentAreCounted(t *testing.T) {
	inRuntimes(t, mainRuntimes, func(t *testing.T, runtime string) {
		dir := openDir(t)
		writeFile(t, filepath.Join(dir, "package.json"), "{}")
		writeFile(t, filepath.Join(dir, "child.js"), "#!"+runtime+`
function work() { console.log(JSON.stringify(Object.entries(process.env).filter(([name]) => /^(NODE_OPT|BUN_OPT|BRANCHD|OWN)/.test(name)).sort())); }
work();
if (process.argv[2]) require('node:child_process').spawnSync(process.execPath, [__filename], { stdio: 'inherit' });
`)
		check(t, os.Chmod(filepath.Join(dir, "child.js"), 0o755))
		writeFile(t, filepath.Join(dir, "main.js"), `const children = require('node:child_process');
const options = { env: { OWN: '1' }, stdio: 'inherit' };
children.spawnSync(process.execPath, ['child.js', 'with a child of its own'], options);
children.execFileSync('./child.js', options);
children.execSync(process.execPath + ' child.js', { ...options, env: { NODE_OPTIONS: '--no-warnings' } });
children.spawnSync('/usr/bin/env', options);
children.spawn(process.execPath, ['child.js'], options);
`)
		plain := succeed(t, command(dir, runtime, "main.js"))
		if got := succeed(t, withOwnCache(command(dir, branchd, "run", "--", runtime, "main.js"))); got != plain {
			t.Errorf("the children saw\n%s\nand without branchd\n%s", got, plain)
		}
		calls := map[string]uint64{}
		for _, f := range readReport(t, filepath.Join(dir, "branchd.pb.gz")).Functions {
			calls[f.Function] = f.Calls
		}
		if calls["work"] != 5 {
			t.Errorf("got the calls %v, want 5 of work", calls)
		}
	})
}

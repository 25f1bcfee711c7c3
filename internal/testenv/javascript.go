package testenv

import (
	"os"
	"path/filepath"
	"runtime"
	"testing"
)

// NodeModule returns the path of a file among the project's npm packages, or skips the test.
func NodeModule(t testing.TB, name string) string {
	t.Helper()
	_, here, _, _ := runtime.Caller(0)
	path := filepath.Join(here, "../../../node_modules", name)
	if _, err := os.Stat(path); err != nil {
		Missing(t, "needs "+name+" from npm: run ./test.sh")
	}
	return path
}

// JavaScript returns the path of a runtime: "node-20", "node-22", "node-24", "node-26" or "bun".
func JavaScript(t testing.TB, name string) string {
	t.Helper()
	if name == "bun" {
		return NodeModule(t, "@oven/bun-linux-x64/bin/bun")
	}
	return NodeModule(t, name+"/bin/node")
}

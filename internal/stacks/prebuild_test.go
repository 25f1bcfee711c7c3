package stacks

import "testing"

// vm/run calls this on the host, with fixturesVariable set, so that its guest need not compile.
func TestFixturesBuild(t *testing.T) {
	for _, name := range []string{"spin", "target", "frames", "musl", "cgo", "names", "runtime", "plugin.so"} {
		fixture(t, name)
	}
}

// Package testenv tells tests what this machine offers, and starts their processes.
// Only tests import it.
package testenv

import (
	"os"
	"os/exec"
	"testing"
)

// Missing skips a test for want of something that can be installed or granted.
// In CI it fails instead: there only missing hardware may skip.
func Missing(t testing.TB, reason string) {
	t.Helper()
	if os.Getenv("CI") != "" {
		t.Fatalf("CI must provide this: %s", reason)
	}
	t.Skip(reason)
}

// NeedRoot skips the test unless it runs as root.
func NeedRoot(t testing.TB) {
	t.Helper()
	if os.Geteuid() != 0 {
		Missing(t, "needs root")
	}
}

// NeedProgram returns the path of a program, or skips the test.
func NeedProgram(t testing.TB, name string) string {
	t.Helper()
	path, err := exec.LookPath(name)
	if err != nil {
		Missing(t, "needs "+name)
	}
	return path
}

// Start starts a command, and kills and reaps it when the test ends.
func Start(t testing.TB, cmd *exec.Cmd) {
	t.Helper()
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		_ = cmd.Process.Kill() // it may be gone already
		_ = cmd.Wait()
	})
}

// No test, and no program that one starts, may ask a real debuginfod server.
func init() { _ = os.Unsetenv("DEBUGINFOD_URLS") } // which fails only for a bad name

package e2e

import (
	"os"
	"path/filepath"
	"sync"
	"testing"
)

// programsDir holds branchd and the programs that tests share. BRANCHD_TEST_PROGRAMS names one that outlasts the run.
var programsDir string

var building sync.Mutex

// sharedProgram builds a program once for all tests, and returns its path.
func sharedProgram(t *testing.T, name string, build func(path string)) string {
	t.Helper()
	building.Lock()
	defer building.Unlock()
	path := filepath.Join(programsDir, name)
	if !exists(path) {
		check(t, os.MkdirAll(filepath.Dir(path), 0o755))
		check(t, os.Chmod(filepath.Dir(path), 0o755))
		build(path)
	}
	return path
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

// vm/run calls this on the host, so that its guest need not compile.
func TestSharedProgramsBuild(t *testing.T) {
	serviceBinary(t)
	smallService(t)
	hostileCxx(t)
	hostileGo(t, "go")
	buildUnprepared(t, "g++", "-O2", "-pthread", "-static", "hostile.cc")
	buildUnprepared(t, "gcc", "striker.c")
}

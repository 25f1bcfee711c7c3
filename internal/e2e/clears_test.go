package e2e

import (
	"path/filepath"
	"regexp"
	"testing"
)

func TestALoopThatOnlyClearsIsStillOneCall(t *testing.T) {
	source := readFile(t, "testdata/cases/go/clears.go")
	dir := newModule(t, map[string]string{"clears.go": source})
	end := run(t, command(dir, branchd, "go", "build", "-gcflags=-m -S", "-o", "counted", "."))
	wantText(t, end.stderr, "inlining call to wipe")
	for line, callee := range map[string]string{"12": "runtime.memclr", "26": "runtime.memclr", "32": "runtime.mapclear"} {
		if !regexp.MustCompile(`clears.go:` + line + `.*CALL\s+` + callee).MatchString(end.stderr) {
			t.Errorf("line %s does not call %s", line, callee)
		}
	}
	succeed(t, command(dir, branchd, "run", "--", "./counted"))
	if got := lineCounts(t, filepath.Join(dir, "branchd.pb.gz"), "clears.go")[13]; got.Count != 75113 || got.AtMost {
		t.Errorf("the loop's body has %+v", got)
	}
}

func TestLoopsThatOnlyClearUnderTreePlacement(t *testing.T) {
	source := readFile(t, "testdata/cases/go/clears.go")
	dir := newModule(t, map[string]string{"clears.go": source})
	succeed(t, command(dir, branchd, "run", treeAndValues[0], treeAndValues[1], "--", "go", "run", "."))
	wantCounts(t, readReport(t, filepath.Join(dir, "branchd.pb.gz")), "clears.go", source)
}

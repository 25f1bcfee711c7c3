package golang

import "testing"

func TestIsToolchain(t *testing.T) {
	for _, c := range []struct {
		program           string
		byToolchain, want bool
	}{
		{"/opt/go/bin/go", false, true},
		{"/opt/go/pkg/tool/linux_amd64/compile", false, true},
		{"/usr/bin/gcc", true, true},
		{"/usr/bin/gcc", false, false},
		{"/usr/bin/branchd", true, true},
		{"/tmp/go-build1/b001/a.test", true, false},
		{"/tmp/go-build1/b001/exe/server", true, false},
		{"/cache/ab/abcd-d/server", true, false},
		{"/cache/ab/abcd-d/covdata", true, true},
	} {
		if got := (goEngine{}).IsTool(c.program, c.byToolchain); got != c.want {
			t.Errorf("%+v: got %v", c, got)
		}
	}
}

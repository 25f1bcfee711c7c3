package folder

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/branchd/branchd/internal/export"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestNamesStayInTheFolder(t *testing.T) {
	dir := t.TempDir()
	f := New(dir, "a_b/c", 1<<20, time.Hour, nil)
	start := time.Date(2026, 1, 2, 4, 4, 5, 0, time.FixedZone("", 3600))
	for _, service := range []string{"../../up", "..", ".."} {
		check(t, f.Write(service, 7, start, []byte("x")))
	}
	got, _ := filepath.Glob(dir + "/*/*")
	want := []string{dir + "/unnamed/20260102T030405.000Z_a-b-c_7.pb.gz", dir + "/unnamed/20260102T030405.001Z_a-b-c_7.pb.gz", dir + "/up/20260102T030405.000Z_a-b-c_7.pb.gz"}
	if !slices.Equal(got, want) {
		t.Errorf("got  %q\nwant %q", got, want)
	}
}

func TestTidyDeletesOnlyItsOwnOldest(t *testing.T) {
	dir, now := t.TempDir(), time.Now()
	other := New(dir, "other", 1<<20, time.Hour, nil)
	check(t, other.Write("a", 99, now.Add(-48*time.Hour), nil))
	check(t, os.WriteFile(dir+"/a/kept_here_98.pb.gz", nil, 0o600))
	earlier := New(dir, "here", 1<<20, time.Hour, nil)
	check(t, earlier.Write("expired", 97, now.Add(-2*time.Hour), nil))

	f := New(dir, "here", 4*export.Block, time.Hour, nil)
	for pid := range 9 {
		check(t, f.Write([]string{"a", "b"}[pid%2], pid, now.Add(time.Duration(pid)*time.Second), []byte("x")))
		check(t, f.Tidy())
	}
	files, _ := filepath.Glob(dir + "/*/*")
	var pids []string
	for _, file := range files {
		pids = append(pids, strings.TrimSuffix(file[strings.LastIndexByte(file, '_')+1:], suffix))
	}
	if slices.Sort(pids); !slices.Equal(pids, []string{"6", "7", "8", "98", "99"}) {
		t.Errorf("left: %q", files)
	}
	if _, err := os.Stat(dir + "/expired"); err == nil {
		t.Error("an empty folder is left")
	}
}

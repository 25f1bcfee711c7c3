package store

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestPrivateTakesNoFolderThatOthersControl(t *testing.T) {
	for name, spoil := range map[string]func(dir string) error{
		"open to others": func(dir string) error { _ = os.Mkdir(dir, 0o700); return os.Chmod(dir, 0o777) },
		"a link":         func(dir string) error { return os.Symlink(t.TempDir(), dir) },
	} {
		cache, temporary := t.TempDir(), t.TempDir()
		check(t, spoil(filepath.Join(cache, "branchd")))
		t.Setenv("XDG_CACHE_HOME", cache)
		t.Setenv("TMPDIR", temporary)
		fallback := filepath.Join(temporary, fmt.Sprint("branchd-", os.Geteuid()))
		if got, err := Private(); got != fallback {
			t.Errorf("%s: got %q (%v), want %q", name, got, err, fallback)
		}
		check(t, os.Remove(fallback))
		check(t, spoil(fallback))
		if got, err := Private(); err == nil {
			t.Errorf("%s: took %q", name, got)
		}
	}
}

func TestPruneKeepsWhatIsStillRead(t *testing.T) {
	dir, now, old := t.TempDir(), time.Now(), time.Now().AddDate(0, -1, 0)
	for name, read := range map[string]time.Time{"read": now, "unread": old} {
		check(t, Write(filepath.Join(dir, name), nil, 0o600))
		check(t, os.Chtimes(filepath.Join(dir, name), read, old))
	}
	Prune(dir)
	if left, _ := filepath.Glob(filepath.Join(dir, "*read")); len(left) != 1 || filepath.Base(left[0]) != "read" {
		t.Errorf("left %v", left)
	}
}

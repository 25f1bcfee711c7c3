package daemon

import (
	"bytes"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/branchd/branchd/branch"
	"github.com/branchd/branchd/internal/daemon/config"
	"github.com/branchd/branchd/internal/daemon/metrics"
	"github.com/branchd/branchd/internal/export"
	"github.com/branchd/branchd/pprofexport"
)

// At SIGTERM every target's window ends at once.
func TestWindowsThatEndTogetherAreAllStored(t *testing.T) {
	note := strings.Repeat("long ", 1<<20)
	var data bytes.Buffer
	if err := pprofexport.WriteUncompressed(&data, &branch.Profile{Notes: branch.Notes{{Cause: note}}}); err != nil {
		t.Fatal(err)
	}
	c := &config.Config{StateDir: t.TempDir(), OutputDir: t.TempDir(), Host: "host", OutputSize: 1 << 30, OutputAge: time.Hour}
	o, err := startOutput(&Settings{Config: c}, metrics.New(), slog.New(slog.DiscardHandler))
	if err != nil {
		t.Fatal(err)
	}
	windows := 64 << 20 / data.Len() // twice what may wait
	for pid := range windows {
		o.Add(export.Profile{PID: pid, Start: time.Now(), Labels: map[string]string{export.ServiceLabel: "shop"}, Data: data.Bytes()})
	}
	o.stop()

	names, _ := filepath.Glob(filepath.Join(c.OutputDir, "shop", "*"))
	if len(names) != windows {
		t.Fatalf("%d of %d windows are stored", len(names), windows)
	}
	stored, err := os.ReadFile(names[0])
	if err != nil {
		t.Fatal(err)
	}
	if p, err := pprofexport.Read(bytes.NewReader(stored)); err != nil || len(p.Notes) != 1 || p.Notes[0].Cause != note {
		t.Errorf("the window did not come back whole: %v", err)
	}
}

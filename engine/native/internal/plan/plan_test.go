package plan_test

import (
	"flag"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/branchd/branchd/engine/native/internal/check"
	"github.com/branchd/branchd/engine/native/internal/code"
	"github.com/branchd/branchd/engine/native/internal/plan"
	"github.com/branchd/branchd/internal/object/symbol"
)

var files = flag.String("files", "", "plan and prove the files that match these `globs` too, separated by commas")

func claimFor(t *testing.T, path string) (claim check.Claim, err error) {
	file, err := os.Open(path)
	if err != nil {
		return claim, err
	}
	defer file.Close()
	info, _ := file.Stat()
	symbols, err := symbol.Open(file, info.Size())
	if err != nil {
		return claim, err
	}
	text, err := code.ReadText(symbols.File)
	if err != nil {
		return claim, err
	}
	program, err := code.Read(symbols, text)
	if err != nil {
		return claim, err
	}
	p := plan.New(program, plan.Options{Tree: true, Restorer: 0x1234, OnSignal: -64})
	return check.Claim{Text: text, Copy: p.Place(-1<<30, 7), Table: &p.Table, OnSignal: -64, Entries: program.Entries()}, nil
}

func TestOtherFiles(t *testing.T) {
	reasons, all := map[string]int{}, 0
	for glob := range strings.SplitSeq(*files, ",") {
		paths, _ := filepath.Glob(glob)
		for _, path := range paths {
			if info, _ := os.Lstat(path); !info.Mode().IsRegular() {
				continue
			}
			start := time.Now()
			claim, err := claimFor(t, path)
			if err != nil {
				continue
			}
			planned := time.Since(start)
			if err := check.Prove(claim); err != nil {
				t.Errorf("%s: %v", path, err)
			}
			own, unknown, left := 0, 0, map[string]int{}
			worst := plan.Function{}
			for _, f := range claim.Functions {
				own += len(f.Jumps) + f.Uncounted
				if f.Uncounted > 0 {
					reasons[f.LeftOut] += f.Uncounted
					left[f.LeftOut] += f.Uncounted
				}
				if f.Uncounted > worst.Uncounted {
					worst = f
				}
				if f.LeftOut == "" && f.CallsUnknown {
					unknown++
				}
			}
			all += own
			t.Logf("%s: %v+%v, %d jumps, %d of %d calls unknown, worst %x, left %v", path, planned.Round(time.Millisecond), (time.Since(start) - planned).Round(time.Millisecond), own, unknown, len(claim.Functions), claim.Text.Address(worst.Start), left)
		}
	}
	t.Logf("%d jumps, of which are left out: %v", all, reasons)
}

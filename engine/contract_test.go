package engine_test

import (
	"bufio"
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/branchd/branchd/branch"
	"github.com/branchd/branchd/engine"
	"github.com/branchd/branchd/internal/process"
	"github.com/branchd/branchd/internal/record"
	"github.com/branchd/branchd/internal/report"
	"github.com/branchd/branchd/internal/testenv"
)

// script has two decisions. While the file NAME.on exists, a site adds its outcome's letter to NAME.log.
const script = `site() { if [ -e $1.on ]; then printf $2 >>$1.log; fi; }
while read n; do
	if [ $((n % 2)) = 0 ]; then site halves t; else site halves f; fi
	if [ $((n % 3)) = 0 ]; then site thirds t; else site thirds f; fi
	echo
done`

// A shell is the engine for one of them, and its driver. It makes the ledger, of which the target knows nothing.
type shell struct {
	path   string
	ledger *os.File
}

func (s shell) Name() string     { return filepath.Base(s.path) }
func (s shell) Describe() string { return "shell, 2 sites" }
func (s shell) Ledger() *os.File { return s.ledger }
func (s shell) Reset()           { _ = os.Truncate(s.path+".log", 0) }
func (s shell) Close()           { s.ledger.Close() }

func (s shell) Open(*process.Process, engine.Options) (_ engine.Driver, err error) {
	if s.ledger, err = os.OpenFile(s.path+".ledger", os.O_RDWR|os.O_CREATE, 0o600); err != nil {
		return nil, err
	}
	return s, s.ledger.Truncate(engine.LedgerSize)
}

func (s shell) State() (engine.State, error) {
	if _, err := os.Stat(s.path + ".on"); err == nil {
		return engine.On, nil
	}
	return engine.Off, nil
}

func (s shell) Switch(on bool) (time.Duration, engine.Reading, error) {
	reading, _ := s.Read(false)
	if on {
		return 0, reading, os.WriteFile(s.path+".on", nil, 0o600)
	}
	return 0, reading, os.Remove(s.path + ".on")
}

func (s shell) Read(bool) (engine.Reading, error) {
	log, _ := os.ReadFile(s.path + ".log") // it is missing until a site has run
	return string(log), nil
}

func (s shell) Counts(from, to engine.Reading, whole bool) (branch.Counts, error) {
	log := to.(string)[len(from.(string)):]
	decision := branch.Decision{Line: 1, Column: 1, Kind: "if", Evidence: branch.Exact, Outcomes: []branch.Outcome{
		{Name: "true", Count: uint64(strings.Count(log, "t"))}, {Name: "false", Count: uint64(strings.Count(log, "f"))},
	}}
	file := branch.File{Name: s.Name(), Functions: []branch.Function{{TopLevel: true, Evidence: branch.Exact, Decisions: []branch.Decision{decision}}}}
	if !whole {
		file.MarkPartial()
	}
	return branch.Counts{Files: []branch.File{file}}, nil
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestTwoNewEnginesCountInOneProcess(t *testing.T) {
	cmd := exec.Command("sh", "-c", script)
	cmd.Dir = t.TempDir()
	input, _ := cmd.StdinPipe()
	output, _ := cmd.StdoutPipe()
	testenv.Start(t, cmd)
	answers := bufio.NewScanner(output)
	feed := func(numbers int) {
		for n := range numbers {
			if fmt.Fprintln(input, n); !answers.Scan() {
				t.Fatal("the script has ended")
			}
		}
	}
	p, err := process.Open(cmd.Process.Pid)
	check(t, err)
	defer p.Close()
	recorder := record.New(p, record.Options{Engines: engine.Set{
		shell{path: cmd.Dir + "/halves"}, shell{path: cmd.Dir + "/thirds"},
	}})
	defer recorder.Close()

	feed(5)
	settings := record.Settings{Frequency: 999}
	check(t, recorder.Start(settings))
	feed(6000)
	var written bytes.Buffer
	check(t, report.JSON(&written, recorder.Cut(record.Off)(true).Profile, report.Options{}))

	var got struct {
		Decisions []struct {
			File, Evidence string
			Outcomes       []struct{ Count int }
		}
	}
	check(t, json.Unmarshal(written.Bytes(), &got))
	if want := "[{halves exact [{3000} {3000}]} {thirds exact [{2000} {4000}]}]"; fmt.Sprint(got.Decisions) != want {
		t.Errorf("the report has %v, want %s", got.Decisions, want)
	}
	if left, _ := filepath.Glob(cmd.Dir + "/*.on"); left != nil {
		t.Errorf("%v are left on", left)
	}
}

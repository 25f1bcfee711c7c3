package main

import (
	"bytes"
	"errors"
	"os"
	"runtime/pprof"
	"strings"
	"testing"

	"github.com/google/pprof/profile"
)

func TestReportCommand(t *testing.T) {
	stored, err := os.ReadFile("../../pprofexport/testdata/version1.pb.gz")
	if err != nil {
		t.Fatal(err)
	}
	var filtered, plain bytes.Buffer
	parsed, err := profile.ParseData(stored)
	if err != nil {
		t.Fatal(err)
	}
	parsed.Sample = parsed.Sample[1:]
	err = errors.Join(parsed.Write(&filtered), pprof.StartCPUProfile(&plain))
	pprof.StopCPUProfile()
	jumps, jumpsErr := os.ReadFile("../../pprofexport/testdata/version2.pb.gz")
	t.Chdir(t.TempDir())
	err = errors.Join(err, jumpsErr, os.MkdirAll("fleet/shop/host", 0o700), os.Mkdir("empty", 0o700), os.Symlink("fleet", "link"))
	for name, content := range map[string][]byte{
		"a.pb.gz": stored, "short.pb.gz": stored[:100], "filtered.pb.gz": filtered.Bytes(), "plain.pb.gz": plain.Bytes(), "kept": []byte("old"),
		"jumps.pb.gz": jumps, "fleet/shop/1.pb.gz": stored, "fleet/shop/host/2.pb.gz": stored, "fleet/.unfinished.pb.gz": nil, "fleet/notes.txt": nil,
	} {
		err = errors.Join(err, os.WriteFile(name, content, 0o600))
	}
	if err != nil {
		t.Fatal(err)
	}

	for _, c := range []struct {
		args   string
		status int
		want   string
	}{
		{"a.pb.gz", 0, "Hottest decisions"},
		{"--format json a.pb.gz a.pb.gz", 0, `{"name":"body","count":2000,`},
		{"--format json -o out.json a.pb.gz", 0, ""},
		{"plain.pb.gz", 0, "branchd go build"},
		{"filtered.pb.gz", 0, "its counts are left out"},
		{"--format json filtered.pb.gz", 1, "filtered.pb.gz: the profile was filtered"},
		{"a.pb.gz filtered.pb.gz", 1, "give branchd report the original files"},
		{"--format lcov plain.pb.gz", 1, "has no counts"},
		{"--format lcov -o kept a.pb.gz", 1, "main.go is left out: source not found"},
		{"a.pb.gz short.pb.gz", 1, "short.pb.gz: the profile is cut short"},
		{"absent.pb.gz", 1, "does not exist"},
		{"--format json fleet", 0, `{"name":"body","count":2000,`},
		{"--format json link a.pb.gz", 0, `{"name":"body","count":3000,`},
		{".", 1, "filtered.pb.gz: the profile was filtered"},
		{"empty", 1, "holds no *.pb.gz"},
		{"-o fleet/shop/1.pb.gz fleet", 2, "would replace the profile"},
		{"--base fleet a.pb.gz", 0, "0 of 1 decision moved"},
		{"--base a.pb.gz -o a.pb.gz fleet", 2, "would replace the profile"},
		{"--base filtered.pb.gz a.pb.gz", 1, "--base: filtered.pb.gz: the profile was filtered"},
		{"--base a.pb.gz --format lcov a.pb.gz", 2, "no place for a comparison"},
		{"--fail-under 50% a.pb.gz", 0, "Coverage"},
		{"--fail-under 50.1 --format json -o gated.json a.pb.gz", 1, "branch coverage is 50% (3 of 6 outcomes), under the 50.1%"},
		{"--fail-under 0 plain.pb.gz", 1, "has no counts"},
		{"--format html a.pb.gz", 0, "</html>"},
		{"--format autofdo a.pb.gz", 1, "has no branch records"},
		{"--format autofdo --binary libc.so.6 jumps.pb.gz", 0, "1\n100-1a0:100\n1\n1a0->300:51\n"},
		{"--binary app a.pb.gz", 2, "--format autofdo"},
		{"-o missing/out a.pb.gz", 1, "create its folder"},
		{"--top all --function parse --file main.go a.pb.gz", 0, "main.parse"},
		{"--function absent a.pb.gz", 1, "no counted or sampled function matches"},
		{"--top 0 a.pb.gz", 2, "give a number of rows"},
		{"--top 5 --format json a.pb.gz", 2, "shape the text report"},
		{"", 2, "name a profile"},
		{"--format xml a.pb.gz", 2, "text, json, html, lcov, bolt, autofdo"},
		{"--source absent a.pb.gz", 2, "not a folder"},
		{"-o ./a.pb.gz a.pb.gz", 2, "would replace the profile"},
	} {
		var out bytes.Buffer
		command := newReportCommand()
		command.SetArgs(strings.Fields(c.args))
		command.SetOut(&out)
		command.SetErr(&out)
		command.SilenceUsage = true
		status, err := 0, command.Execute()
		if _, usage := errors.AsType[usageError](err); usage {
			status = 2
		} else if err != nil {
			status = 1
		}
		if status != c.status || !strings.Contains(out.String(), c.want) {
			t.Errorf("report %s: status %d, want %d and %q in:\n%s", c.args, status, c.status, c.want, &out)
		}
	}
	for name, want := range map[string]string{"out.json": `{"version":1,`, "gated.json": `{"version":1,`, "kept": "old"} {
		if got, err := os.ReadFile(name); !bytes.HasPrefix(got, []byte(want)) {
			t.Errorf("%s holds %q, %v", name, got, err)
		}
	}
}

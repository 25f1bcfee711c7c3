package html

import (
	"bytes"
	"compress/gzip"
	"encoding/base64"
	"errors"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"github.com/branchd/branchd/branch"
	"github.com/branchd/branchd/internal/report"
)

var block = regexp.MustCompile(`<script type="application/gzip" id="\w+">([^<]*)</script>`)

// unpacked returns all the data in a page.
func unpacked(t *testing.T, page []byte) string {
	var all strings.Builder
	for _, match := range block.FindAllSubmatch(page, -1) {
		r, err := gzip.NewReader(base64.NewDecoder(base64.StdEncoding, bytes.NewReader(match[1])))
		must(t, err)
		_, err = io.Copy(&all, r)
		must(t, err)
	}
	return all.String()
}

func TestOnlyProvenSourceIsEmbedded(t *testing.T) {
	const secret = "swordfish"
	for _, c := range []struct {
		name, file, content string
		alter               func(*testing.T, *branch.File)
		want                string
	}{
		{name: "source", file: "a.go", want: "found"},
		{name: "a script", file: "bin/tool", content: "#!/usr/bin/env node\n", want: "found"},
		{name: "a shell script", file: "bin/tool", content: "#!/bin/sh\n", want: "refused"},
		{name: "a guessed secret", file: "pin.txt", want: "refused"},
		{name: "a guessed secret, named as source", file: "pin.txt", want: "refused", alter: func(_ *testing.T, f *branch.File) { f.Name = "a.go" }},
		{name: "a guessed secret, behind a link", file: "a.go", want: "refused", alter: func(t *testing.T, f *branch.File) {
			must(t, os.Rename(f.Path, f.Path+".pin"))
			must(t, os.Symlink(f.Path+".pin", f.Path))
		}},
		{name: "a wrong guess", file: "pin.txt", want: "refused", alter: func(_ *testing.T, f *branch.File) { f.Hash = "00" }},
		{name: "no such secret", file: "pin.txt", want: "refused", alter: func(t *testing.T, f *branch.File) { must(t, os.Remove(f.Path)) }},
		{name: "another hash", file: "a.go", want: "changed", alter: func(_ *testing.T, f *branch.File) { f.Hash = "00" }},
		{name: "no hash", file: "a.go", want: "changed", alter: func(_ *testing.T, f *branch.File) { f.Hash = "" }},
		{name: "gone", file: "a.go", want: "missing", alter: func(t *testing.T, f *branch.File) { must(t, os.Remove(f.Path)) }},
		{name: "a FIFO", file: "a.go", want: "missing", alter: func(t *testing.T, f *branch.File) {
			must(t, os.Remove(f.Path))
			must(t, syscall.Mkfifo(f.Path, 0o600))
		}},
	} {
		t.Run(c.name, func(t *testing.T) {
			file := saved(t, t.TempDir(), c.file, []byte(c.content+secret))
			if c.alter != nil {
				c.alter(t, &file)
			}
			data := unpacked(t, page(t, joined(branch.Samples{}, file), report.Options{}))
			if !strings.Contains(data, `"source":"`+c.want+`"`) || strings.Contains(data, secret) != (c.want == "found") {
				t.Errorf("want the source %s, got:\n%s", c.want, data)
			}
		})
	}
}

func TestMovedSourceIsFound(t *testing.T) {
	dir := t.TempDir()
	moved := saved(t, dir, "cart/cart.go", []byte("package cart"))
	moved.Name, moved.Path = "example.com/shop/cart/cart.go", "/build/cart/cart.go"
	content, err := os.ReadFile("../../../examples/shop/prices.go")
	must(t, err)
	example := saved(t, t.TempDir(), "shop/prices.go", content)
	must(t, os.Remove(example.Path))

	data := unpacked(t, page(t, joined(branch.Samples{}, moved, example), report.Options{Source: dir}))
	if !strings.Contains(data, "package cart") || !strings.Contains(data, "func quote(") {
		t.Errorf("want the source under --source, and the demo's, in:\n%s", data)
	}
	if strings.Contains(data, filepath.Join(dir, "cart")) {
		t.Error("the page names the reader's folder")
	}
}

func TestProfileChangesOnlyTheData(t *testing.T) {
	plain := page(t, shop(cart(t, "cart.js")), report.Options{})
	p, base := marked(t)
	if odd := page(t, p, report.Options{Base: base}); !bytes.Equal(block.ReplaceAll(plain, nil), block.ReplaceAll(odd, nil)) {
		t.Error("something of a profile is in the page outside its blocks of base64")
	}
}

type fullDisk struct{ room int }

func (d *fullDisk) Write(b []byte) (int, error) {
	if d.room -= len(b); d.room < 0 {
		return 0, syscall.ENOSPC
	}
	return len(b), nil
}

func TestFailures(t *testing.T) {
	p := shop(cart(t, "cart.js"))
	whole := page(t, p, report.Options{})
	for _, room := range []int{0, block.FindIndex(whole)[1], len(whole) - 1} {
		if err := Write(&fullDisk{room}, p, report.Options{}); !errors.Is(err, syscall.ENOSPC) {
			t.Errorf("with room for %d of %d bytes, got %v", room, len(whole), err)
		}
	}
	var out bytes.Buffer
	if err := Write(&out, &branch.Profile{Altered: "filtered by pprof"}, report.Options{}); err == nil || out.Len() > 0 {
		t.Errorf("an altered profile gave %d bytes and the error %v", out.Len(), err)
	}
}

// Package html writes a profile as one web page that needs no other file and no network.
//
// The page holds the JSON report, and from package report also an outline and a listing of
// each file. Its scripts only draw these: they judge no evidence and find no answers.
//
// Everything in a profile is untrusted. It enters the page only as base64, the scripts make
// only text nodes of it, and the page's policy allows no other script, style or connection.
package html

import (
	"bufio"
	"compress/gzip"
	"crypto/sha256"
	_ "embed"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"text/template"

	"github.com/branchd/branchd/branch"
	"github.com/branchd/branchd/examples"
	"github.com/branchd/branchd/internal/report"
)

// top is the page as far as its data. No text of the profile's goes into it.
//
//go:embed page.html
var top string

// Write writes the page. It holds the source of each file that is found as it was profiled.
func Write(w io.Writer, p *branch.Profile, o report.Options) error {
	if err := report.NeedIntact(p); err != nil {
		return err
	}
	p = report.Disassemble(p)
	script, scriptErr := bundle("scripts/main.js")
	style, styleErr := bundle("styles/main.css")
	if err := errors.Join(scriptErr, styleErr); err != nil {
		return err
	}
	out := newPacker(w)
	out.err = template.Must(template.New("").Parse(top)).Execute(out, map[string]string{
		"Style": style, "StyleHash": policyHash(style), "ScriptHash": policyHash(script),
	})
	out.pack("report", func(w io.Writer) error { return report.JSON(w, p, o) })
	out.pack("outline", asJSON(report.OutlineOf(p)))
	// A listing is unpacked only when its file is opened.
	heads := []report.ListingHead{}
	for listing := range report.Listings(p, o.Source, examples.Shop()) {
		if out.pack(fmt.Sprint("listing", len(heads)), asJSON(listing)); out.err != nil {
			break
		}
		heads = append(heads, listing.Head)
	}
	out.pack("heads", asJSON(heads))
	if out.err != nil {
		return out.err
	}
	fmt.Fprintf(out, "<script>%s</script>\n</body>\n</html>\n", script)
	return out.Flush()
}

// policyHash returns how a content security policy names an inline script or style sheet.
func policyHash(text string) string {
	sum := sha256.Sum256([]byte(text))
	return "sha256-" + base64.StdEncoding.EncodeToString(sum[:])
}

func asJSON(v any) func(io.Writer) error {
	return func(w io.Writer) error { return json.NewEncoder(w).Encode(v) }
}

// A packer writes blocks of data into a page, and keeps the first error.
type packer struct {
	*bufio.Writer
	zip *gzip.Writer
	err error
}

func newPacker(w io.Writer) *packer {
	return &packer{Writer: bufio.NewWriter(w), zip: gzip.NewWriter(nil)}
}

// pack writes an element that no browser runs, with what write writes in gzip and base64.
func (p *packer) pack(id string, write func(io.Writer) error) {
	if p.err != nil {
		return
	}
	fmt.Fprintf(p, `<script type="application/gzip" id="%s">`, id)
	text := base64.NewEncoder(base64.StdEncoding, p)
	p.zip.Reset(text)
	for _, err := range []error{write(p.zip), p.zip.Close(), text.Close()} {
		if p.err == nil {
			p.err = err
		}
	}
	fmt.Fprint(p, "</script>\n")
}

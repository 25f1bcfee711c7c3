package pprofexport

import (
	"cmp"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/klauspost/compress/zlib"

	"github.com/branchd/branchd/branch"
)

// tablePrefix begins the table's comment. pprof hides comments that begin with '#'.
const tablePrefix = "#branchd "

// packers are kept, as each takes about a megabyte.
var packers = sync.Pool{New: func() any {
	w, _ := zlib.NewWriterLevel(nil, zlib.BestSpeed) // the level is valid
	return w
}}

// packTable returns the comment that holds the table.
func packTable(p *branch.Profile, sums values) (pieces, error) {
	var comment pieces
	fmt.Fprintf(&comment, "%sversion=%d decisions=%d table=", tablePrefix, versionFor(p), countDecisions(p.Files))
	text := base64.NewEncoder(base64.StdEncoding, &comment)
	zipped := packers.Get().(*zlib.Writer)
	defer packers.Put(zipped)
	zipped.Reset(text)
	defer zipped.Reset(nil) // so that the pool does not keep the comment
	t := table{profile: p}
	for i, sum := range sums {
		t.totals = append(t.totals, total{sampleTypes[i].name, sum})
	}
	err := cmp.Or(t.write(zipped), zipped.Close(), text.Close())
	return comment, err
}

// versionFor is the earliest version whose readers understand a profile.
func versionFor(p *branch.Profile) int {
	const withoutMachineCounts = 3
	if slices.ContainsFunc(p.Files, func(f branch.File) bool { return f.Build.Key != "" }) {
		return version
	}
	return withoutMachineCounts
}

func unpackTable(comment string, a *allowance) (*table, error) {
	keys := map[string]string{}
	for word := range strings.FieldsSeq(strings.TrimPrefix(comment, tablePrefix)) {
		key, value, _ := strings.Cut(word, "=")
		if key == "version" || key == "decisions" || key == "table" {
			keys[key] = value
		}
	}
	switch stored, err := strconv.Atoi(keys["version"]); {
	case err != nil || stored < 1:
		return nil, damaged(errors.New("it states no format version"))
	case stored > version:
		return nil, fmt.Errorf("the profile has format version %d, and this branchd reads up to %d: upgrade branchd", stored, version)
	}
	data, err := inflate(a, func() (io.Reader, error) {
		return zlib.NewReader(base64.NewDecoder(base64.StdEncoding, strings.NewReader(keys["table"])))
	})
	if err != nil {
		return nil, err
	}
	t, err := parseTable(data, a)
	if err != nil {
		return nil, err
	}
	if held := countDecisions(t.profile.Files); strconv.Itoa(held) != keys["decisions"] {
		return nil, damaged(fmt.Errorf("it holds %d decisions but states %.20q", held, keys["decisions"]))
	}
	return t, nil
}

func countDecisions(files []branch.File) int {
	n := 0
	for _, file := range files {
		for _, f := range file.Functions {
			n += len(f.Decisions)
		}
	}
	return n
}

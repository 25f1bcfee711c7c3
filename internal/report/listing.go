package report

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"io"
	"io/fs"
	"iter"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"syscall"
	"time"
	"unicode/utf8"

	"github.com/branchd/branchd/branch"
)

// maxListed is how much source one report may hold, in bytes.
const maxListed = 256 << 20

// A Listing is what the HTML report shows of one file beyond the JSON report. Like an
// [Outline], its fields are promised to nobody.
type Listing struct {
	Head ListingHead `json:"-"`
	// Text is the source. It keeps its byte columns: U+001A stands for each byte that is not UTF-8.
	Text  string        `json:"text"`
	Lines []listingLine `json:"lines"`
	// CPU has the time sampled on each line, callees included.
	CPU map[int]time.Duration `json:"cpu_ns,omitempty"`
	// Encloses has, for each outcome of each decision, pairs of a first and a last line.
	Encloses [][][]int `json:"encloses"`
	// Ends has the last line of each function.
	Ends []int `json:"ends"`
}

// A ListingHead is the little that is needed of a file before it is opened.
type ListingHead struct {
	// Source is "found", or why there is no Text: "missing", "unread", "changed", "refused" or "too much".
	Source string `json:"source"`
	// CPU is the time sampled in the file, and in the code without counters that it calls.
	CPU       time.Duration `json:"cpu_ns"`
	Lines     jsonTally     `json:"lines"`
	Functions jsonTally     `json:"functions"`
	Outcomes  jsonTally     `json:"outcomes"`
}

type listingLine struct {
	Line     int             `json:"line"`
	Count    uint64          `json:"count"`
	Evidence branch.Evidence `json:"evidence"`
	Bound    uint64          `json:"bound,omitempty"`
	Unseen   bool            `json:"unseen,omitempty"`
	// Seen marks the lines that the head counts as seen.
	Seen bool `json:"seen,omitempty"`
	// AtMost marks a count that is an upper bound. It does not show that the line ran.
	AtMost bool `json:"at_most,omitempty"`
}

// Listings yields one for each of the profile's files. It looks for moved source in the
// folder source, if that is not empty, in the current one, and among the files of builtIn.
func Listings(p *branch.Profile, source string, builtIn fs.FS) iter.Seq[*Listing] {
	return func(yield func(*Listing) bool) {
		reader := newSourceReader(source, builtIn)
		times := lineTimes(p)
		for i := range p.Files {
			file := &p.Files[i]
			l := &Listing{CPU: times[i], Lines: []listingLine{}, Encloses: enclosedLines(file), Ends: functionEnds(file)}
			l.Head.CPU = times[i][wholeFile]
			delete(l.CPU, wholeFile)
			l.Text, l.Head.Source = reader.read(file)
			c := fileCoverage(file, p.Whole)
			l.Head.Lines, l.Head.Functions, l.Head.Outcomes = tallyOf(c.lines), tallyOf(c.functions), tallyOf(c.outcomes)
			for _, r := range lineReadings(measured(file)) {
				l.Lines = append(l.Lines, listingLine{r.line, r.count, r.evidence, r.bound, r.absent(), r.seen, r.atMost})
			}
			if !yield(l) {
				return
			}
		}
	}
}

func enclosedLines(file *branch.File) [][][]int {
	all := [][][]int{}
	for _, f := range file.Functions {
		for _, d := range f.Decisions {
			outcomes := make([][]int, len(d.Outcomes))
			for i, o := range d.Outcomes {
				outcomes[i] = []int{}
				for _, r := range o.Encloses {
					outcomes[i] = append(outcomes[i], r.First, r.Last)
				}
			}
			all = append(all, outcomes)
		}
	}
	return all
}

// wholeFile is the line under which lineTimes keeps the CPU of a file's head.
const wholeFile = -1

// lineTimes returns the time sampled on each line of each file.
func lineTimes(p *branch.Profile) []map[int]time.Duration {
	files := sampledFiles(p)
	times := make([]map[int]time.Duration, len(p.Files))
	// A recursive stack passes a line many times, but spent its time once.
	lastStack := map[[2]int]int{}
	for i, stack := range p.Samples.Stacks {
		innermost := true
		for _, location := range stack.Locations {
			for _, frame := range location.Frames {
				file, known := files[frame.File]
				if !known {
					continue
				}
				if times[file] == nil {
					times[file] = map[int]time.Duration{}
				}
				if innermost {
					times[file][wholeFile] += stack.CPU
					innermost = false
				}
				if at := [2]int{file, frame.Line}; frame.Line > 0 && lastStack[at] != i+1 {
					lastStack[at] = i + 1
					times[file][frame.Line] += stack.CPU
				}
			}
		}
	}
	return times
}

var (
	sourceExtensions = []string{".go", ".js", ".cjs", ".mjs", ".jsx", ".ts", ".cts", ".mts", ".tsx", ".vue", ".svelte", ".astro", ".coffee",
		".c", ".h", ".cc", ".cpp", ".cxx", ".hh", ".hpp", ".hxx", ".tcc", ".inc", ".inl", ".rs"}
	javaScriptScript = regexp.MustCompile(`\A#!.*\b(node|bun|tsx)\b`)
)

// A sourceReader reads source for a report that will be passed on. The profile chooses
// the paths, so it must prove by the hash that it knows each file already. A short secret
// can be guessed, though, and some files' hashes are published, so the file must also be
// of a kind that gets counters. Of any other, not even its presence is given away.
type sourceReader struct {
	sourceFinder
	builtIn fs.FS
	// room is how many more bytes may be read.
	room int
}

func newSourceReader(source string, builtIn fs.FS) *sourceReader {
	return &sourceReader{newSourceFinder(source), builtIn, maxListed}
}

// content returns a file's source, and a ListingHead's Source.
func (r *sourceReader) content(file *branch.File) (content []byte, state string) {
	switch {
	case file.Binary != nil:
		return []byte(file.Binary.Listing), "found"
	case file.Build.Key != "" && file.Hash == "":
		return nil, "unread"
	case r.room <= 0:
		return nil, "too much"
	}
	// All that find tries ends in the base of Name or of Path.
	named := func(name string) bool { return slices.Contains(sourceExtensions, path.Ext(name)) }
	plain := named(file.Name) && (file.Path == "" || named(file.Path))
	found, err := r.find(file)
	if err == nil {
		// A checkout can hold a link that is named as source is, to a file that is not.
		target, _ := filepath.EvalSymlinks(found)
		plain = plain && named(target)
		content, err = readProven(found, file.Hash)
	} else if own, _ := fs.ReadFile(r.builtIn, path.Base(file.Name)); own != nil && hashes(own, file.Hash) {
		content, err = own, nil
	}
	switch {
	case !plain && !javaScriptScript.Match(content):
		return nil, "refused"
	case errors.Is(err, errSourceChanged):
		return nil, "changed"
	case err != nil:
		return nil, "missing"
	}
	r.room -= len(content)
	return content, "found"
}

// read returns a Listing's Text and Source.
func (r *sourceReader) read(file *branch.File) (text, state string) {
	content, state := r.content(file)
	for rest := content; len(rest) > 0; {
		c, size := utf8.DecodeRune(rest)
		if c == utf8.RuneError && size == 1 {
			rest[0] = 0x1a
		}
		rest = rest[size:]
	}
	return string(content), state
}

// readProven checks the very bytes that it returns, since the file may have been replaced
// after it was found.
func readProven(name, hash string) ([]byte, error) {
	f, err := os.OpenFile(name, os.O_RDONLY|syscall.O_NONBLOCK|syscall.O_NOCTTY, 0)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	info, err := f.Stat()
	if err != nil || !info.Mode().IsRegular() {
		return nil, errSourceMissing
	}
	var content bytes.Buffer
	if _, err := io.CopyN(&content, f, min(info.Size(), maxSource)); err != nil || !hashes(content.Bytes(), hash) {
		return nil, errSourceChanged
	}
	return content.Bytes(), nil
}

func hashes(content []byte, hash string) bool {
	sum := sha256.Sum256(content)
	return hex.EncodeToString(sum[:]) == hash
}

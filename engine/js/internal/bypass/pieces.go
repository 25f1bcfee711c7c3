package bypass

import (
	"hash/maphash"
	"os"
	"regexp"
	"strings"

	"github.com/branchd/branchd/branch"
	"github.com/branchd/branchd/engine/internal/table"
)

var (
	seed = maphash.MakeSeed()
	// Unrelated files have these in common, and loaders change or drop them.
	boilerplate = regexp.MustCompile(`^(//|/\*|\*|#!|"usestrict"|from"|.*\brequire\(")`)
	// Nor do loaders keep to these.
	spelling = strings.NewReplacer(" ", "", "\t", "", "\r", "", "'", `"`, "const ", "", "let ", "", "var ", "", "export default ", "", "export ", "")
)

func hashOf(text string) uint64 { return maphash.String(seed, text) }

// piecesOf cuts code into roughly its statements, and gives the length of each by its hash.
// They stay the same when the code is wrapped, indented or joined to other code.
func piecesOf(code string) map[uint64]int {
	const shortest = 6
	pieces := map[uint64]int{}
	for piece := range strings.FieldsFuncSeq(code, func(r rune) bool { return r == '\n' || r == ';' || r == '{' || r == '}' }) {
		if len(piece) < shortest || strings.HasPrefix(piece, "import ") {
			continue
		}
		if piece = spelling.Replace(piece); len(piece) >= shortest && !boilerplate.MatchString(piece[:min(len(piece), 80)]) {
			pieces[hashOf(piece)] = len(piece)
		}
	}
	return pieces
}

// copiedInto tells, by index, which files have most of their code in some one of the texts.
func copiedInto(texts map[uint64][]uint64, files []branch.File) map[int]bool {
	if len(texts) == 0 {
		return nil
	}
	type share struct{ file, length int }
	shares, lengths := map[uint64][]share{}, make([]int, len(files))
	for i := range files {
		for piece, length := range piecesOf(sourceOf(&files[i])) {
			shares[piece], lengths[i] = append(shares[piece], share{i, length}), lengths[i]+length
		}
	}
	copied := map[int]bool{}
	for _, pieces := range texts {
		found := map[int]int{}
		for _, piece := range pieces {
			for _, s := range shares[piece] {
				if found[s.file] += s.length; 3*found[s.file] > 2*lengths[s.file] {
					copied[s.file] = true
				}
			}
		}
	}
	return copied
}

// sourceOf gives nothing for a file that cannot be read.
func sourceOf(file *branch.File) string {
	if info, err := os.Stat(file.Path); !IsScript(file) || err != nil || !info.Mode().IsRegular() || info.Size() > table.MaxFileSize {
		return ""
	}
	content, _ := os.ReadFile(file.Path)
	return string(content)
}

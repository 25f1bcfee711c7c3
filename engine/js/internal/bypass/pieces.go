package bypass

import (
	"hash/maphash"
	"regexp"
	"strings"

	"github.com/branchd/branchd/branch"
	"github.com/branchd/branchd/engine/internal/table"
	"github.com/branchd/branchd/internal/regular"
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
	// A form is one way to know a file. It is found once the pieces in a text outweigh what it needs.
	type form struct{ file, needs int }
	type share struct{ form, weight int }
	var forms []form
	shares := map[uint64][]share{}
	add := func(file int, pieces map[uint64]int) {
		total := 0
		for piece, weight := range pieces {
			shares[piece], total = append(shares[piece], share{len(forms), weight}), total+weight
		}
		forms = append(forms, form{file, 2 * total / 3})
	}
	for i := range files {
		source := sourceOf(&files[i])
		add(i, piecesOf(source))
		compiled := withoutTypes(files[i].Path, source)
		add(i, piecesOf(compiled))
		if landmarks := landmarksOf(compiled); len(landmarks) >= fewestLandmarks {
			add(i, landmarks)
		}
	}
	copied := map[int]bool{}
	for _, pieces := range texts {
		found := map[int]int{}
		for _, piece := range pieces {
			for _, s := range shares[piece] {
				if found[s.form] += s.weight; found[s.form] > forms[s.form].needs {
					copied[forms[s.form].file] = true
				}
			}
		}
	}
	return copied
}

// sourceOf gives nothing for a file that cannot be read.
func sourceOf(file *branch.File) string {
	if !IsScript(file) {
		return ""
	}
	content, _ := regular.ReadFile(file.Path, table.MaxFileSize)
	return string(content)
}

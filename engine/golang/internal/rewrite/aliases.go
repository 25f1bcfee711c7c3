package rewrite

import (
	"bytes"
	"go/scanner"
	"go/token"
	"path"
	"strings"

	"github.com/branchd/branchd/branch"
)

func mayHaveLineDirectives(source []byte) bool {
	return bytes.Contains(source, []byte("//line ")) || bytes.Contains(source, []byte("/*line "))
}

// aliases returns where frames place each line of a file that has line directives, and otherwise nil.
func aliases(file File, source []byte) (list []branch.Alias) {
	if !mayHaveLineDirectives(source) {
		return nil
	}
	// No directive can give this name, and it has no folder for the scanner to put before relative ones.
	const itself = "\n"
	tokens, moved := token.NewFileSet().AddFile(itself, -1, len(source)), false
	var s scanner.Scanner
	s.Init(tokens, source, nil, 0)
	for pos, kind, _ := s.Scan(); kind != token.EOF; pos, kind, _ = s.Scan() {
		line, at := tokens.PositionFor(pos, false).Line, tokens.PositionFor(pos, true)
		next := branch.Alias{Lines: branch.LineRange{First: line, Last: line}, Path: file.FramePath, First: at.Line}
		if at.Filename != itself {
			next.Path = file.framePathOf(at.Filename)
		}
		moved = moved || at.Filename != itself || at.Line != line
		if n := len(list) - 1; n >= 0 && list[n].Path == next.Path && list[n].First-list[n].Lines.First == at.Line-line {
			list[n].Lines.Last = line
		} else {
			list = append(list, next)
		}
	}
	if !moved {
		return nil
	}
	return list
}

// framePathOf takes a directive's file name. Go 1.26 leaves a relative one as it is, and 1.27 resolves it.
func (f File) framePathOf(name string) string {
	if path.IsAbs(name) && f.Trim != nil {
		return f.Trim(name)
	}
	for strings.HasPrefix(name, "../") {
		name = name[len("../"):]
	}
	return name
}

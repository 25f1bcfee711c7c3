package branch

import (
	"errors"
	"fmt"
	"slices"
	"strings"
)

// A Note tells the user, in one line, what a profile lacks or how to read it.
type Note struct {
	Code  NoteCode
	Cause string
	// Remedy is empty if there is none, or if none is needed.
	Remedy string
}

// String is the line that reports show.
func (n Note) String() string {
	if n.Remedy == "" {
		return n.Cause
	}
	return n.Cause + ": " + n.Remedy
}

// Fix returns the note with a remedy.
func (n Note) Fix(remedy string) Note {
	n.Remedy = remedy
	return n
}

// Notef makes a note of this kind. If the text ends with an error from [WithRemedy],
// that remedy becomes the note's.
func (code NoteCode) Notef(format string, args ...any) Note {
	note := Note{Code: code, Cause: fmt.Sprintf(format, args...)}
	for _, arg := range args {
		err, _ := arg.(error)
		if r, ok := errors.AsType[remediable](err); ok {
			if cause, last := strings.CutSuffix(note.Cause, ": "+r.remedy); last {
				note.Cause, note.Remedy = cause, r.remedy
			}
		}
	}
	return note
}

// WithRemedy adds to an error what the user can do about it.
func WithRemedy(cause error, remedy string) error { return remediable{cause, remedy} }

type remediable struct {
	cause  error
	remedy string
}

func (r remediable) Error() string { return r.cause.Error() + ": " + r.remedy }
func (r remediable) Unwrap() error { return r.cause }

// Notes are in the order of their arrival.
type Notes []Note

// Add appends those that are not there yet.
func (notes *Notes) Add(more ...Note) {
	for _, note := range more {
		if !slices.Contains(*notes, note) {
			*notes = append(*notes, note)
		}
	}
}

// Has reports whether any note is of this kind.
func (notes Notes) Has(code NoteCode) bool {
	return slices.ContainsFunc(notes, func(n Note) bool { return n.Code == code })
}

// Lines returns the text of each note. It is never nil.
func (notes Notes) Lines() []string {
	lines := make([]string, len(notes))
	for i, note := range notes {
		lines[i] = note.String()
	}
	return lines
}

// String has a line for each note.
func (notes Notes) String() string { return strings.Join(notes.Lines(), "\n") }

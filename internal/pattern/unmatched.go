package pattern

import (
	"fmt"
	"slices"
)

// Empty reports whether there is no pattern.
func (s Set) Empty() bool { return len(s.Include)+len(s.Exclude) == 0 }

// Without returns the patterns that match none of the files.
func (s Set) Without(files ...Subject) Set {
	for _, file := range files {
		s.Include = slices.DeleteFunc(slices.Clone(s.Include), file.includedBy)
		s.Exclude = slices.DeleteFunc(slices.Clone(s.Exclude), file.matches)
	}
	return s
}

// Complaints says of each pattern that it matches no code, where that was looked for.
func (s Set) Complaints(where string) (lines []string) {
	for _, p := range s.Include {
		lines = append(lines, fmt.Sprintf("--include %s matches no code %s: check its spelling", p, where))
	}
	for _, p := range s.Exclude {
		lines = append(lines, fmt.Sprintf("--exclude %s matches no code %s: check its spelling", p, where))
	}
	return lines
}

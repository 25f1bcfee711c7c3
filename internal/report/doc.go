// Package report turns a profile into text, JSON and lcov.
//
// Two rules hold in every format. A count that is not exact is never shown as if it
// were, and only an exact zero shows absence: type reading decides both. Names and text come from the target,
// which is not trusted, so they are escaped on the way out.
package report

package instrument

import (
	"bytes"
	"errors"
	"regexp"

	"github.com/branchd/branchd/engine/js/internal/rewrite"
)

var (
	snapshotCall = regexp.MustCompile(`\.to\w*InlineSnapshot\(`)
	errSnapshot  = errors.New("a site would move an inline snapshot, which the test runner finds by its column: begin that statement on a line of its own")
)

// rewriteCode is rewrite.Instrument, but refuses to move the call of an inline snapshot.
// To write one, Jest takes the column of a stack frame to a source map of its own, and
// fails the test file if it finds no call there.
func rewriteCode(source []byte, o rewrite.Options) (*rewrite.Result, error) {
	counted, err := rewrite.Instrument(source, o)
	if err != nil || !bytes.Contains(source, []byte("InlineSnapshot(")) {
		return counted, err
	}
	lineBreak, done := -1, 0
	for _, call := range snapshotCall.FindAllIndex(source, -1) {
		if i := bytes.LastIndexByte(source[done:call[0]], '\n'); i >= 0 {
			lineBreak = done + i
		}
		done = call[0]
		if counted.Moved(call[0])-counted.Moved(lineBreak) != call[0]-lineBreak {
			return nil, errSnapshot
		}
	}
	return counted, nil
}

package sourcemap

import (
	"bytes"
	"encoding/base64"
	"errors"
	"net/url"
	"strings"
)

// A Link is the URL in a `//# sourceMappingURL=` comment.
type Link struct {
	URL string
	// Start and End are its byte offsets in the code.
	Start, End int
}

// FindLink returns the link that ends some code. Only other comments, and the closing
// brackets of a test runner's wrapper, may follow it: an earlier one speaks of a part of
// the code, or stands in a string.
func FindLink(code []byte) (link Link, found bool) {
	const key = " sourceMappingURL="
	at := bytes.LastIndex(code, []byte(key))
	if at < len("//#") {
		return Link{}, false
	}
	switch string(code[at-len("//#") : at]) {
	case "//#", "//@", "/*#":
	default:
		return Link{}, false
	}
	link.Start, link.End = at+len(key), len(code)
	if n := bytes.IndexAny(code[link.Start:], " \t\r\n'\"`*"); n >= 0 {
		link.End = link.Start + n
	}
	for line := range bytes.Lines(code[link.End:]) {
		if rest := bytes.TrimLeft(line, " \t\r\n}();"); len(rest) > 0 && rest[0] != '/' && !bytes.HasPrefix(rest, []byte("*/")) {
			return Link{}, false
		}
	}
	link.URL = string(code[link.Start:link.End])
	return link, link.URL != ""
}

// Inline reports whether the link holds the map itself.
func (l Link) Inline() bool { return strings.HasPrefix(l.URL, "data:") }

// Data returns the JSON of an inline map.
func (l Link) Data() ([]byte, error) {
	head, body, ok := strings.Cut(l.URL, ",")
	if !ok {
		return nil, errors.New("its data URL has no data")
	}
	if strings.HasSuffix(head, ";base64") {
		return base64.RawStdEncoding.DecodeString(strings.TrimRight(body, "="))
	}
	text, err := url.PathUnescape(body)
	return []byte(text), err
}

// DataURL returns the URL of an inline link to the map.
func (m *Map) DataURL() string {
	return "data:application/json;charset=utf-8;base64," + base64.StdEncoding.EncodeToString(m.Encode())
}

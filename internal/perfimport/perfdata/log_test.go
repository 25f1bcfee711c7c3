package perfdata

import (
	"bytes"
	"fmt"
	"io"
	"os"
	"testing"
)

// A log keeps what a reader tells: the samples, and a line for each call.
type log struct {
	*Reader
	samples  []*Sample
	mappings []Mapping
	lines    []string
}

func (l *log) say(format string, args ...any) {
	l.lines = append(l.lines, fmt.Sprintf(format, args...))
}

func (l *log) Sample(s *Sample) {
	l.samples = append(l.samples, s)
	l.say("sample %d", s.Time)
}

func (l *log) Map(pid int, m Mapping) {
	l.mappings = append(l.mappings, m)
	l.say("map %d %s", pid, m.Path)
}

func (l *log) Fork(parent, child int)    { l.say("fork %d %d", parent, child) }
func (l *log) Exec(pid int)              { l.say("exec %d", pid) }
func (l *log) Name(pid int, name string) { l.say("name %d %s", pid, name) }
func (l *log) Exit(pid int)              { l.say("exit %d", pid) }

func read(content []byte) (*log, error) {
	r, err := Open(bytes.NewReader(content), func(io.Reader) (*io.SectionReader, error) {
		return io.NewSectionReader(bytes.NewReader(content), 0, int64(len(content))), nil
	})
	if err != nil {
		return nil, err
	}
	l := &log{Reader: r}
	return l, r.Read(l)
}

func mustRead(t *testing.T, content []byte) *log {
	t.Helper()
	l, err := read(content)
	if err != nil {
		t.Fatal(err)
	}
	return l
}

func contentOf(t *testing.T, path string) []byte {
	t.Helper()
	content, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return content
}

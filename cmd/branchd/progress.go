package main

import (
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/branchd/branchd/internal/record"
)

// A progressBar is one line on a terminal that shows how far a window has come.
type progressBar struct {
	terminal *os.File
	total    time.Duration
	width    int
}

// newProgressBar returns nil unless the file is a terminal that can redraw a line.
func newProgressBar(file *os.File, total time.Duration) *progressBar {
	width, _ := terminalOf(file)
	if width == 0 || os.Getenv("TERM") == "dumb" {
		return nil
	}
	return &progressBar{file, total, width}
}

func (b *progressBar) draw(elapsed time.Duration, p record.State) {
	const cells = 20
	filled := min(int(cells*elapsed.Seconds()/b.total.Seconds()), cells)
	counting := ""
	if p.Counting {
		counting = ", counters on"
	}
	line := []rune(fmt.Sprintf("%s%s %v of %v, %d samples%s (Ctrl-C ends)",
		strings.Repeat("█", filled), strings.Repeat("░", cells-filled), elapsed.Truncate(time.Second), b.total, p.Samples, counting))
	fmt.Fprintf(b.terminal, "\r%s\x1b[K", string(line[:min(len(line), b.width-1)]))
}

func (b *progressBar) erase() {
	if b != nil {
		fmt.Fprint(b.terminal, "\r\x1b[K")
	}
}

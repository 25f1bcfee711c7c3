package branch

import (
	"fmt"
	"path"
	"strings"
)

// StandIn is the frame of a function whose bounds are known but not its name, as in a stripped
// file. It reads like "[nginx+0x4a2f0]", with the ELF address at which the function starts.
func StandIn(file string, start uint64) Frame {
	return Frame{Function: fmt.Sprintf("[%s+%#x]", path.Base(file), start)}
}

// Unnamed reports whether a location has no frames, or only a [StandIn]. A file with
// symbols can still name it, by its address.
func (l *Location) Unnamed() bool {
	if len(l.Frames) != 1 {
		return len(l.Frames) == 0
	}
	name := l.Frames[0].Function
	return strings.HasPrefix(name, "[") && strings.HasSuffix(name, "]") && strings.Contains(name, "+0x")
}

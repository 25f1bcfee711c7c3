package object

import "time"

// maxStringBytes bounds all the distinct strings that are read from one file.
const maxStringBytes = 32 << 20

// A WorkLimit bounds the time and memory that one file can cost, whatever its tables
// claim. Once the time is spent every Cursor fails, and so every loop over the file ends.
type WorkLimit struct {
	remaining time.Duration
	looked    time.Time // when remaining was last lowered
	calls     uint
	spent     bool
	strings   map[string]string
	size      int // of strings
}

// Allow sets the time for the next piece of work. Call it before each.
func (l *WorkLimit) Allow(d time.Duration) { l.remaining, l.looked, l.spent = d, time.Now(), false }

// Left reports whether there is time left. A loop that reads nothing must call it.
func (l *WorkLimit) Left() bool {
	if l.calls++; l.calls%256 == 0 {
		// Looks come well under a millisecond apart. A longer gap is branchd being
		// stopped or kept from a CPU, which is not the file's doing.
		now := time.Now()
		l.remaining -= min(now.Sub(l.looked), 50*time.Millisecond)
		l.looked, l.spent = now, l.remaining < 0
	}
	return !l.spent
}

// Spent reports whether the work since Allow was cut short.
func (l *WorkLimit) Spent() bool { return l.spent }

// Intern gives the file's one copy of a text, or "" if there is no room for more.
func (l *WorkLimit) Intern(text []byte) string {
	if s, ok := l.strings[string(text)]; ok || l.size+len(text) > maxStringBytes {
		return s
	}
	s := string(text)
	l.strings[s] = s
	l.size += len(s)
	return s
}

// ForgetStrings makes room for as many strings again.
func (l *WorkLimit) ForgetStrings() { l.strings, l.size = map[string]string{}, 0 }

package report

import (
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"
)

// percent never rounds to all or nothing: "always" and "never" are findings.
func percent[T ~int | ~int64 | ~uint64](part, whole T) string {
	switch share := math.Round(100 * float64(part) / float64(whole)); {
	case part <= 0 || whole <= 0:
		return "0%"
	case part >= whole:
		return "100%"
	case share < 1:
		return "<1%"
	case share > 99:
		return ">99%"
	default:
		return fmt.Sprintf("%.0f%%", share)
	}
}

// bar draws a share. Like percent, it is full or empty only if the share is.
func bar[T ~int | ~uint64](part, whole T, width int) string {
	filled := 0
	switch {
	case part > 0 && part >= whole:
		filled = width
	case part > 0:
		filled = min(max(int(math.Round(float64(width)*float64(part)/float64(whole))), 1), width-1)
	}
	return strings.Repeat("█", filled) + strings.Repeat("░", width-filled)
}

// grouped returns all the digits of a count: 1,234,567.
func grouped[T ~int | ~uint64](n T) string {
	digits := strconv.FormatUint(uint64(n), 10)
	for i := len(digits) - 3; i > 0; i -= 3 {
		digits = digits[:i] + "," + digits[i:]
	}
	return digits
}

// abridged returns three digits of a large count: 1.23M. It rounds down, so that a
// lower bound stays one.
func abridged(n uint64) string {
	if n < 10_000 {
		return grouped(n)
	}
	digits := strconv.FormatUint(n, 10)
	unit := string(" kMGTPE"[(len(digits)-1)/3])
	if point := len(digits) % 3; point > 0 {
		return digits[:point] + "." + digits[point:3] + unit
	}
	return digits[:3] + unit
}

func formatDuration(d time.Duration) string {
	if d >= 100*time.Second {
		return d.Round(time.Second).String()
	}
	return formatNanoseconds(float64(d))
}

// formatNanoseconds returns up to three digits and a unit: 1.5ns, 230ms.
func formatNanoseconds(ns float64) string {
	if ns <= 0 {
		return "0s"
	}
	if ns < 0.1 {
		return "<0.1ns"
	}
	for _, unit := range []string{"ns", "µs", "ms", "s"} {
		if ns < 999.5 {
			return strconv.FormatFloat(ns, 'g', 3, 64) + unit
		}
		ns /= 1000
	}
	return fmt.Sprintf("%.0fs", ns*1000)
}

func plural[T ~int | ~uint64](n T, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return grouped(n) + " " + noun
}

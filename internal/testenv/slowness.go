package testenv

import (
	"os"
	"strconv"
	"time"
)

// Slowness is how many times slower than a real machine this one is. vm/run sets it under emulation.
func Slowness() int {
	factor, _ := strconv.Atoi(os.Getenv("BRANCHD_TEST_SLOWNESS")) // 0 if it is not set
	return max(factor, 1)
}

// Patience stretches the time that a test waits before it asks again, or gives up.
func Patience(limit time.Duration) time.Duration { return limit * time.Duration(Slowness()) }

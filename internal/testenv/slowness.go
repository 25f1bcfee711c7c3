package testenv

import (
	"os"
	"strconv"
	"time"
)

// Patience stretches the time that a test waits before it gives up. vm/run sets the factor under emulation.
func Patience(limit time.Duration) time.Duration {
	factor, _ := strconv.Atoi(os.Getenv("BRANCHD_TEST_SLOWNESS")) // 0 if it is not set
	return limit * time.Duration(max(factor, 1))
}

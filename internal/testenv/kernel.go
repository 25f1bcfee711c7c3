package testenv

import (
	"os"
	"strconv"
	"strings"
)

// Paranoid is kernel.perf_event_paranoid. Above 2, as on Debian, sampling needs CAP_SYS_ADMIN.
func Paranoid() int { return kernelSetting("perf_event_paranoid") }

// Yama is kernel.yama.ptrace_scope, or 0 without Yama.
func Yama() int { return kernelSetting("yama/ptrace_scope") }

func kernelSetting(name string) int {
	text, _ := os.ReadFile("/proc/sys/kernel/" + name) // what is absent restricts nothing
	level, _ := strconv.Atoi(strings.TrimSpace(string(text)))
	return level
}

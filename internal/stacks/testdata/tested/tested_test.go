package tested

import (
	"syscall"
	"testing"
)

var sink int

func TestBurn(t *testing.T) {
	for usage := new(syscall.Rusage); usage.Utime.Nano() < 100e6; syscall.Getrusage(syscall.RUSAGE_SELF, usage) {
		for i := range 1_000_000 {
			sink += i
		}
	}
}

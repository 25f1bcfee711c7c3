package process

import (
	"math"
	"math/bits"
	"runtime"
	"sync"

	"golang.org/x/sys/unix"
)

// AddressMask gives the bits that an address of a user's code can have here. On arm64, pointer
// authentication signs return addresses in the others, and how many those are is the kernel's choice.
var AddressMask = sync.OnceValue(func() uint64 {
	const atRandom, usual = 25, 1<<48 - 1
	if runtime.GOARCH != "arm64" {
		return math.MaxUint64
	}
	vector, _ := unix.Auxv() // else the usual size stands
	for _, entry := range vector {
		if entry[0] == atRandom { // which points into the first stack, at the top of the address space
			return 1<<bits.Len64(uint64(entry[1])) - 1
		}
	}
	return usual
})

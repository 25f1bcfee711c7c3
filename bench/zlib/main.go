//go:build zlib

// Command zlib compresses the start of a file for ever, with the system's library.
package main

// #cgo LDFLAGS: -lz
// #include <zlib.h>
import "C"

import (
	"crypto/sha256"
	"log"
	"os"
)

func main() {
	data, err := os.ReadFile(os.Args[1])
	if err != nil {
		log.Fatal(err)
	}
	for {
		sha256.Sum256(data[:1<<20])
		compress(data[:1<<17])
	}
}

func compress(data []byte) {
	packed := make([]byte, 2*len(data))
	size := C.uLongf(len(packed))
	C.compress((*C.Bytef)(&packed[0]), &size, (*C.Bytef)(&data[0]), C.uLong(len(data)))
}

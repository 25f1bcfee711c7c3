// The binaries in testdata/binaries were built from this file, each by the release
// that brought its format. Its counts are those for two bytes of input.
package main

import "syscall"

func marked(n int) int {
	if n%4 == 0 { // want: if 20 60
		return 1
	}
	return 0
}

func main() {
	syscall.Write(1, []byte("ready\n"))
	for {
		if n, _ := syscall.Read(0, make([]byte, 1)); n == 0 { // want: if 1 2
			return
		}
		for n := range 40 { // want: range 80 2
			marked(n)
		}
		syscall.Write(1, []byte("ok\n"))
	}
}

package main

import (
	"os"
	"runtime"
	_ "unsafe"
)

func init() { runtime.LockOSThread() }

// Stepped code is so slow that it would else spend most of its steps being preempted.
//
//go:linkname procPin runtime.procPin
func procPin() int

//go:linkname procUnpin runtime.procUnpin
func procUnpin()

func await() {
	os.Stdout.WriteString("ready\n")
	os.Stdin.Read(make([]byte, 1))
	procPin()
	begin()
}

func finish() {
	end()
	procUnpin()
	os.Stdin.Read(make([]byte, 1))
}

//go:noinline
func begin() {}

//go:noinline
func end() {}

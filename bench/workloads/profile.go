//go:build profiled

package main

import (
	"os"
	"os/signal"
	"runtime/pprof"
)

// init has Go profile the program into the file that PROFILE names, until SIGINT ends it.
func init() {
	interrupted := make(chan os.Signal, 1)
	signal.Notify(interrupted, os.Interrupt)
	must(0, pprof.StartCPUProfile(must(os.Create(os.Getenv("PROFILE")))))
	go func() {
		<-interrupted
		pprof.StopCPUProfile()
		os.Exit(0)
	}()
}

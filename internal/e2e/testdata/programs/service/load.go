package main

// #include "native.h"
import "C"

import (
	"fmt"
	"os/exec"
	"runtime"
	"sync"
	"sync/atomic"
	"time"
)

var load struct {
	sync.WaitGroup
	stop                   atomic.Bool
	rounds, wrong, signals atomic.Int64
}

// startLoad keeps threads computing, being born, taking signals, spawning and waiting in C.
func startLoad() {
	C.countSignals()
	C.startWaiters()
	want := checksum()
	compute := func() {
		if load.rounds.Add(1); checksum() != want {
			load.wrong.Add(1)
		}
	}
	for _, job := range []func(){
		compute,
		func() {
			var thread sync.WaitGroup
			thread.Go(func() { runtime.LockOSThread(); compute() })
			thread.Wait()
		},
		func() {
			load.signals.Add(int64(C.sendSignals(20)))
			time.Sleep(200 * time.Microsecond)
		},
		func() {
			if exec.Command("/bin/true").Run() != nil {
				load.wrong.Add(1)
			}
			time.Sleep(10 * time.Millisecond)
		},
	} {
		load.Go(func() {
			for !load.stop.Load() {
				job()
			}
		})
	}
}

func verifyLoad() string {
	load.stop.Store(true)
	load.Wait()
	for wait := 0; wait < 500 && int64(C.signalsSeen()) < load.signals.Load(); wait++ {
		time.Sleep(10 * time.Millisecond)
	}
	if load.rounds.Load() == 0 || load.wrong.Load() > 0 || int64(C.signalsSeen()) != load.signals.Load() {
		return fmt.Sprintf("%d of %d rounds wrong; %d of %d signals seen", load.wrong.Load(), load.rounds.Load(), C.signalsSeen(), load.signals.Load())
	}
	if n := C.takeInterruptions(); n > 0 {
		return fmt.Sprintf("%d calls in C were interrupted", n)
	}
	return "ok"
}

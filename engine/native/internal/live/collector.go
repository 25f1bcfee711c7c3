package live

import (
	"runtime/debug"
	"sync"
)

var collector struct {
	sync.Mutex
	holds, percent int
}

// holdCollector keeps branchd's garbage collector out of a pause. Plans make the heap large,
// and the target would wait while the tracer helped to mark it.
func holdCollector() (release func()) {
	collector.Lock()
	defer collector.Unlock()
	if collector.holds++; collector.holds == 1 {
		collector.percent = debug.SetGCPercent(-1) // which waits for a cycle that is under way
	}
	return func() {
		collector.Lock()
		defer collector.Unlock()
		if collector.holds--; collector.holds == 0 {
			debug.SetGCPercent(collector.percent)
		}
	}
}

package daemon

import (
	"context"
	"os"
	"runtime/debug"
	"runtime/metrics"
	"time"
)

// tuneCollector trades memory for CPU time while the heap is small, and the other way once
// it is large. Most of it is indexes that last, which each collection marks again.
func tuneCollector(ctx context.Context) {
	if os.Getenv("GOGC") != "" {
		return
	}
	const comfortable, least, most = 72 << 20, 30, 200
	live := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	for percent := 100; ; {
		metrics.Read(live)
		if wanted := min(max(int(100*comfortable/max(live[0].Value.Uint64(), 1<<20))-100, least), most); wanted != percent {
			percent = wanted
			debug.SetGCPercent(percent)
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(time.Until(time.Now().Truncate(time.Second).Add(time.Second))): // when samplers wake anyway
		}
	}
}

// Package collector paces the garbage collector for a process that reads much source.
package collector

import (
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"sync"
)

const (
	minHeap  = 4 << 20   // the runtime paces a smaller heap as if it were of this size
	headroom = 128 << 20 // of garbage, beyond what the default pacing allows
	comfort  = 700 << 20 // the size of heap above which memory is dearer than time
)

// gcPercent returns how far a heap with so many live bytes may grow before the
// next collection. Parsing makes much garbage and keeps little, which the
// default pacing answers with dozens of collections. A fixed memory limit would
// make a program that outgrows it collect without end; this keeps time linear.
func gcPercent(live int64) int {
	live = max(live, minHeap)
	return int(100 * max(live/2, min(live+headroom, comfort-live)) / live)
}

// Pace applies gcPercent after every collection, until the result is
// called. It leaves a user's own settings alone.
func Pace() (restore func()) {
	if os.Getenv("GOGC") != "" || os.Getenv("GOMEMLIMIT") != "" {
		return func() {}
	}
	var (
		mu      sync.Mutex
		stopped bool
		pace    func(struct{})
	)
	before := debug.SetGCPercent(gcPercent(0))
	pace = func(struct{}) {
		mu.Lock()
		defer mu.Unlock()
		if !stopped {
			live := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
			metrics.Read(live)
			debug.SetGCPercent(gcPercent(int64(live[0].Value.Uint64())))
			runtime.AddCleanup(new([64]byte), pace, struct{}{})
		}
	}
	pace(struct{}{})
	return func() {
		mu.Lock()
		defer mu.Unlock()
		stopped = true
		debug.SetGCPercent(before)
	}
}

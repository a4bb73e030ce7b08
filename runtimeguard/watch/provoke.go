package watch

import (
	"runtime"
	"runtime/metrics"
	"time"
)

// How long a capture is held open by Options.Provoke: at least a moment, so that other
// goroutines get a turn, and at most patience, since a finalizer may be waiting for its end.
const (
	moment   = 2 * time.Millisecond
	patience = 25 * moment
)

// provoke runs while a capture is open, just before its end.
func provoke() {
	runtime.GC()
	for waited := time.Duration(0); waited == 0 || waited < patience && finalizersLeft(); waited += moment {
		time.Sleep(moment)
	}
}

func finalizersLeft() bool {
	counts := []metrics.Sample{
		{Name: "/gc/finalizers/queued:finalizers"}, {Name: "/gc/finalizers/executed:finalizers"},
		{Name: "/gc/cleanups/queued:cleanups"}, {Name: "/gc/cleanups/executed:cleanups"},
	}
	metrics.Read(counts)
	return counts[0].Value.Uint64() > counts[1].Value.Uint64() || counts[2].Value.Uint64() > counts[3].Value.Uint64()
}

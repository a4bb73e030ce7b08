package lockedgraph

import (
	"sync"
	"sync/atomic"

	"github.com/graphvet/graphvet/internal/rt/goid"
)

// hostFuncs knows which goroutines are running a host function for a device. A
// CUDA call from one can wait for the very stream that waits for the function.
var hostFuncs struct {
	running    atomic.Int64 // spares everyone the map while it is 0
	goroutines sync.Map
}

func asHostFunc(fn func()) func() {
	return func() {
		me := goid.Get()
		hostFuncs.goroutines.Store(me, nil)
		hostFuncs.running.Add(1)
		defer hostFuncs.goroutines.Delete(me)
		defer hostFuncs.running.Add(-1)
		fn()
	}
}

func inHostFunc() bool { return hostFuncs.running.Load() != 0 && isHostFunc(goid.Get()) }

func isHostFunc(g uint64) bool {
	_, ok := hostFuncs.goroutines.Load(g)
	return ok
}

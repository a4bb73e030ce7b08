//go:build linux && amd64 && !purego

package cupti

import (
	"runtime"
	"sync"
	"sync/atomic"

	"github.com/graphvet/graphvet/runtimeguard/watch/internal/event"
)

// purego's callbacks go through reflection. Here the callback is a few instructions
// in front of the entry that cgo's own exports use, and most exits never enter Go.

// entryPoint returns the C function to give to CUPTI.
func entryPoint() uintptr {
	setTarget.Do(func() { target = func(f *frame) { dispatch(f.id, f.data) } })
	return callbackAddress()
}

func callbackAddress() uintptr

// stackBounds returns the extent of the calling goroutine's stack.
func stackBounds() (low, high uintptr)

// frame is what the assembly passes to Go.
type frame struct {
	id   uint32
	data *callbackData
}

// target lets the assembly find the function's register-based entry.
var target func(*frame) //nolint:unused // read by entry_fast_amd64.s

var setTarget sync.Once

// fingerprint hashes the return addresses of the goroutine that called into C, by
// its frame pointers, and returns the first and the last of them. It reads only
// within the stack. Its results mean nothing unless those two are as unwind expects.
func fingerprint() (hash uint64, first, last uintptr)

type knownStack struct {
	hash  uint64
	stack *event.Stack
}

var knownStacks [4096]atomic.Pointer[knownStack]

// unwind is event.Here for a callback. The runtime takes several microseconds to
// unwind a stack, so it is asked once for each that the frame pointers tell apart.
// If a release of Go lays a callback's frames out differently, it is asked every time.
func unwind() *event.Stack {
	hash, first, last := fingerprint()
	slot := &knownStacks[hash%uint64(len(knownStacks))]
	if known := slot.Load(); known != nil && known.hash == hash {
		return known.stack
	}
	stack := event.Here()
	if runtime.FuncForPC(first).Name() == "runtime.systemstack_switch" && runtime.FuncForPC(last).Name() == "runtime.goexit" {
		slot.Store(&knownStack{hash, stack})
	}
	return stack
}

//go:build linux && amd64 && !purego && !go1.27

package cupti

import (
	"runtime"
	"sync"
	"sync/atomic"

	"github.com/graphvet/graphvet/runtimeguard/watch/internal/event"
)

// purego's callbacks go through reflection. Here the callback is a few instructions
// in front of the entry that cgo's own exports use, and most exits never enter Go.
//
// The assembly knows how the runtime lays out a callback's frame, so it is built only
// with the releases of Go that were tested. To add one, raise the bound in the build
// constraints of the entry files, and run this package's tests and package watch's.

// entryPoint returns the C function to give to CUPTI.
func entryPoint() uintptr {
	setGoEntry.Do(func() { goEntry = func(f *frame) { dispatch(f.id, f.data) } })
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

// goEntry lets the assembly find the function's register-based entry.
var goEntry func(*frame) //nolint:unused // read by entry_fast_amd64.s

var setGoEntry sync.Once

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

//go:build linux && amd64 && !purego

package cupti

// purego's callbacks go through reflection. That costs a quarter of a microsecond
// each way, and more than a microsecond whenever the stack is walked, so here the
// callback is a few instructions in front of the entry that cgo's own exports use.

// entryPoint returns the C function to give to CUPTI.
func entryPoint() uintptr

// stackBounds returns the extent of the calling goroutine's stack.
func stackBounds() (low, high uintptr)

// frame is what the assembly passes to Go.
type frame struct {
	id   uint32
	data *callbackData
}

// target lets the assembly find the function's register-based entry.
var target = func(f *frame) { dispatch(f.id, f.data) } //nolint:unused // read by entry_fast_amd64.s

//go:build linux && (amd64 || arm64)

package cupti

import (
	"fmt"
	"strings"
	"sync/atomic"
	"unsafe"

	"github.com/graphvet/graphvet/runtimeguard/watch/internal/event"
	"github.com/graphvet/graphvet/runtimeguard/watch/internal/host"
)

// pointsIntoStack reports whether the driver was given the address of a variable
// on a goroutine's stack. That breaks the rules of package unsafe, but mostly
// works until a callback into Go makes the stack grow, and so move.
func (l *layout) pointsIntoStack(params unsafe.Pointer) bool {
	for _, f := range l.fields {
		if (f.kind >= out || f.kind == target || f.kind == source) && params != nil && onStack(at[uint64](params, f.offset)) {
			return true
		}
	}
	return false
}

// heapPages are pages that were found to hold objects, which spares most calls a longer test.
var heapPages [256]atomic.Uint64

// onStack also knows a stack that the callback has moved already.
func onStack(addr uint64) bool {
	if !host.NearHeap(addr) {
		return false
	}
	if low, high := stackBounds(); uintptr(addr)-low < high-low {
		return true
	}
	const pageBits = 13
	page := addr >> pageBits
	slot := &heapPages[page%uint64(len(heapPages))]
	if slot.Load() == page {
		return false
	}
	if host.Locate(addr) == host.Stack {
		return true
	}
	slot.Store(page)
	return false
}

func stackError(c *event.Call) error {
	const named = 3
	var callers []string
	for _, f := range c.Stack().Program() {
		if callers = append(callers, fmt.Sprintf("%s (%q, line %d)", f.Function, f.File, f.Line)); len(callers) == named {
			break
		}
	}
	return fmt.Errorf("%w: %s was given an address on a goroutine's stack by %s. The watcher's callback can move the stack, and the "+
		"driver then uses the old place. Write uintptr(unsafe.Pointer(p)) in the call itself, and mark the function that takes it with //go:uintptrescapes",
		event.ErrDisturbed, c.API.Name, strings.Join(callers, ", called by "))
}

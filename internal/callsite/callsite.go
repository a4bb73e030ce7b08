// Package callsite records where a goroutine is, cheaply, and resolves that to
// file and line only when a report needs it.
package callsite

import (
	"runtime"
	"slices"
	"strings"
	"unsafe"
)

// depth is the most frames that a Stack keeps.
const depth = 32

// Stack is an unresolved call stack, innermost call first.
type Stack []uintptr

// Here returns the caller's stack.
func Here() Stack {
	var pcs [depth]uintptr
	return slices.Clone(pcs[:runtime.Callers(2, pcs[:])])
}

// Func is any of the callbacks that borrow raw handles.
type Func interface {
	func(uintptr) error | func(uintptr, uintptr) error | func(uintptr, uintptr, uintptr) error |
		func(uintptr) (uintptr, error)
}

// Entry returns the address of fn's code, which must not be nil. Unlike
// reflection, it does not force fn onto the heap.
func Entry[F Func](fn F) uintptr { return **(**uintptr)(unsafe.Pointer(&fn)) }

// At returns a stack of one frame: the start of the function at entry.
func At(entry uintptr) Stack { return Stack{entry + 1} } // a Stack holds return addresses

// Frames resolves the stack. It starts at the call by which the user entered
// this module's libraries, since what they did inside is of no help.
func (s Stack) Frames() []runtime.Frame {
	var out []runtime.Frame
	frames := runtime.CallersFrames(s)
	for more := len(s) > 0; more; {
		var f runtime.Frame
		if f, more = frames.Next(); f.Function != "runtime.goexit" && f.Function != "runtime.main" {
			out = append(out, f)
		}
	}
	for len(out) > 1 && ours(out[0]) && ours(out[1]) {
		out = out[1:]
	}
	return out
}

func ours(f runtime.Frame) bool {
	rest, ok := strings.CutPrefix(f.Function, "github.com/graphvet/graphvet/")
	return ok && !strings.HasSuffix(f.File, "_test.go") &&
		(strings.HasPrefix(rest, "runtimeguard.") || strings.HasPrefix(rest, "lockedgraph."))
}

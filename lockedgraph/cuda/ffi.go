//go:build (linux || windows) && (amd64 || arm64)

package cuda

import (
	"unsafe"

	"github.com/ebitengine/purego"
)

func callC(fn uintptr, args []uintptr) uintptr {
	r, _, _ := purego.SyscallN(fn, args...)
	return r
}

// onStack returns args, and keeps the compiler from moving it to the heap. purego
// has that done for the sake of arguments that are addresses, and copies the list
// before it calls C. So this is for a list of handles alone.
//
//go:nosplit
func onStack(args *[2]uintptr) []uintptr {
	hidden := uintptr(unsafe.Pointer(args))
	return (*(**[2]uintptr)(unsafe.Pointer(&hidden)))[:]
}

// newCallback returns a C function of one pointer. There is a fixed supply of these.
func newCallback(fn func(uintptr)) uintptr {
	return purego.NewCallback(func(data uintptr) uintptr {
		fn(data)
		return 0 // Windows requires a result
	})
}

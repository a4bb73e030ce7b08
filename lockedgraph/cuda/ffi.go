//go:build (linux || windows) && (amd64 || arm64)

package cuda

import "github.com/ebitengine/purego"

func callC(fn uintptr, args []uintptr) uintptr {
	r, _, _ := purego.SyscallN(fn, args...)
	return r
}

// newCallback returns a C function of one pointer. There is a fixed supply of these.
func newCallback(fn func(uintptr)) uintptr {
	return purego.NewCallback(func(data uintptr) uintptr {
		fn(data)
		return 0 // Windows requires a result
	})
}

//go:build !cgo

package cuda

import "github.com/ebitengine/purego"

// Call calls the driver.
func Call(name string, a, b uintptr) {
	lib, _ := purego.Dlopen("libcuda.so.1", purego.RTLD_NOW)
	fn, _ := purego.Dlsym(lib, name)
	purego.SyscallN(fn, a, b)
}

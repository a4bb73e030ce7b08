//go:build amd64 || arm64

package cuda

import "github.com/ebitengine/purego"

const libraryName = "libcuda.so.1"

func openLibrary(name string) (lookup func(string) uintptr, err error) {
	lib, err := purego.Dlopen(name, purego.RTLD_NOW|purego.RTLD_LOCAL)
	return func(symbol string) uintptr {
		addr, _ := purego.Dlsym(lib, symbol) // 0 if it is missing
		return addr
	}, err
}

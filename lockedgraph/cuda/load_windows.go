//go:build amd64 || arm64

package cuda

import "golang.org/x/sys/windows"

const libraryName = "nvcuda.dll"

func openLibrary(name string) (lookup func(string) uintptr, err error) {
	lib, err := windows.LoadLibraryEx(name, 0, windows.LOAD_LIBRARY_SEARCH_SYSTEM32)
	return func(symbol string) uintptr {
		addr, _ := windows.GetProcAddress(lib, symbol) // 0 if it is missing
		return addr
	}, err
}

//go:build !((linux || windows) && (amd64 || arm64))

package cuda

import (
	"errors"
	"runtime"
)

const libraryName = ""

func openLibrary(string) (lookup func(string) uintptr, err error) {
	return nil, errors.New("CUDA is not supported on " + runtime.GOOS + "/" + runtime.GOARCH)
}

// Without a library, nothing reaches these.

func callC(uintptr, []uintptr) uintptr { panic("cuda: no library") }

func onStack(args *[2]uintptr) []uintptr { return args[:] }

func newCallback(func(uintptr)) uintptr { return 0 }

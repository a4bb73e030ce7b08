package cuda

import (
	"slices"

	"github.com/graphvet/graphvet/lockedgraph/driver"
)

// FromLibrary is Driver(0) with another library than the system's.
func FromLibrary(path string) driver.Driver {
	return &device{load: func() (*library, error) { return loadLibrary(path) }}
}

// Symbols returns the names that are looked up.
func Symbols() []string { return symbolNames[:] }

// Raw returns an entry point of the system's driver, with nothing around it.
func Raw(name string) func(args ...uintptr) driver.Code {
	lookup, _ := openLibrary(libraryName)
	return raw(lookup(name))
}

// RawOf is Raw for one of the Symbols of an open driver.
func RawOf(d driver.Driver, name string) func(args ...uintptr) driver.Code {
	return raw(d.(*device).session.Load().addrs[slices.Index(Symbols(), name)])
}

func raw(addr uintptr) func(args ...uintptr) driver.Code {
	return func(args ...uintptr) driver.Code { return driver.Code(int32(callC(addr, args))) }
}

// HeldHostFuncs counts the Go functions that are kept for the driver.
func HeldHostFuncs() (n int) {
	for range hostFuncs.Range {
		n++
	}
	return n
}

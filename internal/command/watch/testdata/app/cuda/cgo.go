// Package cuda is a user's binding.
package cuda

/*
#cgo LDFLAGS: -ldl
#include <dlfcn.h>
#include <stdint.h>

static int call(const char *name, uintptr_t a, uintptr_t b) {
	int (*fn)(uintptr_t, uintptr_t) = dlsym(dlopen("libcuda.so.1", RTLD_NOW), name);
	return fn(a, b);
}
*/
import "C"

// Call calls the driver.
func Call(name string, a, b uintptr) { C.call(C.CString(name), C.uintptr_t(a), C.uintptr_t(b)) }

//go:build linux && (amd64 || arm64)

package cupti

import (
	"strings"
	"unsafe"

	"github.com/ebitengine/purego"

	"github.com/graphvet/graphvet/runtimeguard/watch/internal/event"
	"github.com/graphvet/graphvet/runtimeguard/watch/internal/kernel"
)

// queries are the driver's calls that describe one kind of kernel handle. They harm no
// capture, and are not watched. An older driver lacks some.
type queries struct{ param, name, owner uintptr }

func (lib *library) bindQueries() {
	find := func(name string) uintptr {
		fn, _ := purego.Dlsym(lib.driver, name) // 0 if it is missing
		return fn
	}
	lib.queries = [...]queries{
		{find("cuFuncGetParamInfo"), find("cuFuncGetName"), find("cuFuncGetModule")},
		{find("cuKernelGetParamInfo"), find("cuKernelGetName"), find("cuKernelGetLibrary")},
	}
	lib.dladdr, _ = purego.Dlsym(purego.RTLD_DEFAULT, "dladdr")
}

// description is what the driver says of a kernel.
type description struct {
	name   string
	owner  uint64
	params []kernel.Param // nil if it is too old to say
}

// ask fails for a handle that is neither a CUfunction nor a CUkernel.
func (lib *library) ask(handle uint64) (d description, ok bool) {
	const noSuchParam = 1
	for _, q := range lib.queries {
		if q.param == 0 {
			return d, true
		}
		result := int32(0)
		for d.params = []kernel.Param{}; result == 0 && len(d.params) < maxArgs; {
			var p kernel.Param
			if result = call(q.param, uintptr(handle), uintptr(len(d.params)), uintptr(unsafe.Pointer(&p.Offset)), uintptr(unsafe.Pointer(&p.Size))); result == 0 {
				d.params = append(d.params, p)
			}
		}
		if result == event.BadHandle {
			continue
		}
		if result != noSuchParam {
			break
		}
		var name unsafe.Pointer
		if q.name != 0 && call(q.name, uintptr(unsafe.Pointer(&name)), uintptr(handle)) == 0 {
			d.name = strings.Clone(text(name, maxName))
		}
		if q.owner != 0 {
			call(q.owner, uintptr(unsafe.Pointer(&d.owner)), uintptr(handle))
		}
		return d, true
	}
	return d, false
}

// fileOf returns the path of the program or shared library that holds p, or "".
func (lib *library) fileOf(p unsafe.Pointer) string {
	var info struct{ file, _, _, _ unsafe.Pointer }
	if lib.dladdr == 0 || call(lib.dladdr, uintptr(p), uintptr(unsafe.Pointer(&info))) == 0 {
		return ""
	}
	return strings.Clone(text(info.file, maxName))
}

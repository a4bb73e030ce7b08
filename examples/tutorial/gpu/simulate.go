package gpu

import (
	"reflect"

	"github.com/graphvet/graphvet/lockedgraph/driver"
	"github.com/graphvet/graphvet/lockedgraph/sim"
)

// Simulate binds the calls to a simulated device instead of libcuda.
func Simulate(d *sim.Driver) {
	library := map[string]any{
		"cuStreamCreate":      func(s *uintptr, flags uint32) int32 { return into(s)(d.StreamCreate(driver.StreamFlags(flags))) },
		"cuStreamSynchronize": func(s uintptr) int32 { return code(d.StreamSynchronize(s)) },
		"cuStreamBeginCapture_v2": func(s uintptr, mode int32) int32 {
			return code(d.StreamBeginCapture(s, driver.CaptureMode(mode)))
		},
		"cuStreamEndCapture":          func(s uintptr, g *uintptr) int32 { return into(g)(d.StreamEndCapture(s)) },
		"cuGraphInstantiateWithFlags": func(e *uintptr, g uintptr, _ uint64) int32 { return into(e)(d.GraphInstantiate(g)) },
		"cuGraphLaunch":               func(e, s uintptr) int32 { return code(d.GraphLaunch(e, s)) },
		"cuMemAlloc_v2":               func(addr *uintptr, size int) int32 { return into(addr)(d.MemAlloc(size)) },
		"cuMemsetD8Async": func(addr uintptr, value byte, size int, s uintptr) int32 {
			return code(d.MemsetD8Async(addr, value, size, s))
		},
	}
	load(func(variable any, symbol string) {
		reflect.ValueOf(variable).Elem().Set(reflect.ValueOf(library[symbol]))
	})
}

func code(err error) int32 { return int32(driver.CodeOf(err)) }

// into stores a call's result through a pointer, as C does.
func into(out *uintptr) func(uintptr, error) int32 {
	return func(handle uintptr, err error) int32 {
		*out = handle
		return code(err)
	}
}

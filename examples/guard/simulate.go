package main

import (
	"unsafe"

	"github.com/graphvet/graphvet/lockedgraph/driver"
	"github.com/graphvet/graphvet/lockedgraph/sim"
)

// simulate points the binding at the simulator, which is also how to test a
// binding of your own on a machine with no GPU.
func simulate(s *sim.Driver) *binding {
	return &binding{
		streamCreate: func(stream *uintptr, flags uint32) result {
			return into(stream)(s.StreamCreate(driver.StreamFlags(flags)))
		},
		streamDestroy:     func(stream uintptr) result { return codeOf(s.StreamDestroy(stream)) },
		streamSynchronize: func(stream uintptr) result { return codeOf(s.StreamSynchronize(stream)) },
		beginCapture: func(stream uintptr, mode int32) result {
			return codeOf(s.StreamBeginCapture(stream, driver.CaptureMode(mode)))
		},
		endCapture: func(stream uintptr, graph *uintptr) result { return into(graph)(s.StreamEndCapture(stream)) },
		isCapturing: func(stream uintptr, status *int32) result {
			return into((*driver.CaptureStatus)(status))(s.StreamIsCapturing(stream))
		},
		graphDestroy: func(graph uintptr) result { return codeOf(s.GraphDestroy(graph)) },
		instantiate: func(exec *uintptr, graph uintptr, flags uint64) result {
			return into(exec)(s.GraphInstantiateWithFlags(graph, driver.InstantiateFlags(flags)))
		},
		graphLaunch: func(exec, stream uintptr) result { return codeOf(s.GraphLaunch(exec, stream)) },
		execDestroy: func(exec uintptr) result { return codeOf(s.GraphExecDestroy(exec)) },
		malloc:      func(addr *uintptr, size uintptr) result { return into(addr)(s.MemAlloc(int(size))) },
		free:        func(addr uintptr) result { return codeOf(s.MemFree(addr)) },
		memsetAsync: func(addr uintptr, value byte, size, stream uintptr) result {
			return codeOf(s.MemsetD8Async(addr, value, int(size), stream))
		},
		memcpyToHost: func(dst *byte, src, size uintptr) result {
			return codeOf(s.Memcpy(driver.DeviceToHost(unsafe.Slice(dst, size), src)))
		},
		enter: func() func() { return func() {} },
	}
}

func codeOf(err error) result { return result(driver.CodeOf(err)) }

// into stores a call's result through a pointer, as C does.
func into[T any](out *T) func(T, error) result {
	return func(v T, err error) result {
		*out = v
		return codeOf(err)
	}
}

package main

import "fmt"

// binding is what the program had before the guard: CUDA's calls as function
// variables over raw handles. Nothing in this file knows of runtimeguard.
type binding struct {
	streamCreate      func(stream *uintptr, flags uint32) result
	streamDestroy     func(stream uintptr) result
	streamSynchronize func(stream uintptr) result
	beginCapture      func(stream uintptr, mode int32) result
	endCapture        func(stream uintptr, graph *uintptr) result
	isCapturing       func(stream uintptr, status *int32) result
	graphDestroy      func(graph uintptr) result
	instantiate       func(exec *uintptr, graph uintptr, flags uint64) result
	graphLaunch       func(exec, stream uintptr) result
	execDestroy       func(exec uintptr) result
	malloc            func(addr *uintptr, size uintptr) result
	free              func(addr uintptr) result
	memsetAsync       func(addr uintptr, value byte, size, stream uintptr) result
	memcpyToHost      func(dst *byte, src, size uintptr) result

	// enter makes the context current on this thread, and stays there until leave.
	enter func() (leave func())
}

// result is a CUresult.
type result int32

// call makes a CUDA call from whichever thread the goroutine is on.
func (b *binding) call(fn func() result) error {
	defer b.enter()()
	if code := fn(); code != 0 {
		return fmt.Errorf("CUDA error %d", code)
	}
	return nil
}

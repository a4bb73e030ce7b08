package main

import (
	"context"

	"github.com/graphvet/graphvet/runtimeguard"
)

// gpu is the binding with the guard added. This file is the whole change: the
// guard learns four calls, and each wrapper says what kind of call it makes.
type gpu struct {
	*binding
	guard *runtimeguard.Guard
}

func newGPU(b *binding) (*gpu, error) {
	guard, err := runtimeguard.New(runtimeguard.Binding{
		BeginCapture: func(stream uintptr, mode runtimeguard.Mode) error {
			return b.call(func() result { return b.beginCapture(stream, int32(mode)) })
		},
		EndCapture: func(stream uintptr) (graph uintptr, err error) {
			err = b.call(func() result { return b.endCapture(stream, &graph) })
			return graph, err
		},
		IsCapturing: func(stream uintptr) (status runtimeguard.Status, err error) {
			err = b.call(func() result { return b.isCapturing(stream, (*int32)(&status)) })
			return status, err
		},
		DestroyGraph: b.on(b.graphDestroy),
	})
	return &gpu{b, guard}, err
}

// on turns a call on one handle into a callback for the guard.
func (b *binding) on(fn func(uintptr) result) func(uintptr) error {
	return func(handle uintptr) error { return b.call(func() result { return fn(handle) }) }
}

// The program keeps guarded handles in place of raw ones.

func (g *gpu) newStream() (*runtimeguard.Stream, error) {
	const nonBlocking = 1
	var raw uintptr
	if err := g.call(func() result { return g.streamCreate(&raw, nonBlocking) }); err != nil {
		return nil, err
	}
	return g.guard.Stream(raw), nil
}

// Work on a stream goes through Submit, and a wait for one through Wait.

func (g *gpu) set(s *runtimeguard.Stream, addr uintptr, value byte) error {
	return s.Submit(g.on(func(stream uintptr) result { return g.memsetAsync(addr, value, 1, stream) }))
}

func (g *gpu) wait(ctx context.Context, s *runtimeguard.Stream) error {
	return s.Wait(ctx, g.on(g.streamSynchronize))
}

// Calls that would break a capture go through Outside, or Defer if they must not block.

func (g *gpu) alloc(ctx context.Context, size uintptr) (addr uintptr, err error) {
	err = g.guard.Outside(ctx, "cuMemAlloc", func() error {
		return g.call(func() result { return g.malloc(&addr, size) })
	})
	return addr, err
}

func (g *gpu) read(ctx context.Context, dst []byte, addr uintptr) error {
	return g.guard.Outside(ctx, "cuMemcpyDtoH", func() error {
		return g.call(func() result { return g.memcpyToHost(&dst[0], addr, uintptr(len(dst))) })
	})
}

func (g *gpu) release(addr uintptr) {
	g.guard.Defer(func() { _ = g.on(g.free)(addr) })
}

// Graphs and executables have a method for each call.

func (g *gpu) compile(ctx context.Context, graph *runtimeguard.Graph) (*runtimeguard.Exec, error) {
	return graph.Instantiate(ctx, func(raw uintptr) (exec uintptr, err error) {
		err = g.call(func() result { return g.instantiate(&exec, raw, 0) })
		return exec, err
	})
}

func (g *gpu) launch(x *runtimeguard.Exec, s *runtimeguard.Stream) error {
	return x.Launch(s, func(exec, stream uintptr) error {
		return g.call(func() result { return g.graphLaunch(exec, stream) })
	})
}

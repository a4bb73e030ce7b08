package main

import (
	"github.com/graphvet/graphvet/lockedgraph/cuda"
	"github.com/graphvet/graphvet/lockedgraph/driver"
	"github.com/graphvet/graphvet/lockedgraph/sim"
)

// backend is a device and its library of matrix products.
type backend struct {
	driver  driver.Driver
	newBLAS func() (blas, error)
}

// blas is a cuBLAS handle, or its stand-in.
type blas struct {
	// multiply queues product = weight * state, where state has so many columns.
	multiply func(stream, weight, state, product uintptr, columns int) error
	destroy  func() error
}

func onGPU() backend { return backend{cuda.Driver(0), newCuBLAS} }

// simulated has the simulator play cuBLAS too.
func simulated(s *sim.Driver) backend {
	return backend{s, func() (blas, error) {
		return blas{
			multiply: func(stream, weight, state, product uintptr, columns int) error {
				return s.EnqueueKernel(stream, "sgemm", uint64(weight), uint64(state), uint64(product), uint64(columns))
			},
			destroy: func() error { return nil },
		}, nil
	}}
}

// newSimulator returns a simulator with a twin in Go of each kernel.
func newSimulator() *sim.Driver {
	s := sim.New()
	s.RegisterKernel("set", func(l *sim.Launch) { sim.Mem[int32](l, l.Args[0], 1)[0] = int32(l.Args[1]) })
	s.RegisterKernel("activate", func(l *sim.Launch) {
		a := sim.Param[activation](l, 0)
		n := int(a.Count)
		activate(sim.Mem[float32](l, a.Dst, n), sim.Mem[float32](l, a.Src, n), sim.Mem[int32](l, a.Position, 1)[0]+a.Layer)
	})
	s.RegisterKernel("sgemm", func(l *sim.Launch) {
		n := width * int(l.Args[3])
		multiply(sim.Mem[float32](l, l.Args[0], width*width), sim.Mem[float32](l, l.Args[1], n), sim.Mem[float32](l, l.Args[2], n))
	})
	return s
}

package main

import (
	_ "embed"

	"github.com/graphvet/graphvet/lockedgraph/sim"
)

//go:embed kernels.ptx
var ptx []byte

// newSimulator returns a simulator with a twin in Go of each kernel.
func newSimulator() *sim.Driver {
	s := sim.New()
	s.RegisterKernel("set", func(l *sim.Launch) { sim.Mem[float32](l, l.Args[0], 1)[0] = l.Float32(1) })
	s.RegisterKernel("deposit", func(l *sim.Launch) {
		sim.Mem[float32](l, l.Args[0], 1)[0] += sim.Mem[float32](l, l.Args[1], 1)[0]
	})
	s.RegisterKernel("diffuse", func(l *sim.Launch) {
		n, rate := int(l.Args[2]), l.Float32(3)
		dst, src := sim.Mem[float32](l, l.Args[0], n), sim.Mem[float32](l, l.Args[1], n)
		for i := 1; i < n-1; i++ {
			// The conversion keeps the compiler from fusing the multiplication and the addition.
			dst[i] = src[i] + float32(rate*(src[i-1]+src[i+1]-(src[i]+src[i])))
		}
	})
	return s
}

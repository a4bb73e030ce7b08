// Released is a program that was written against the first release, and runs there
// too. It prints what it sees, which must stay what output.txt says.
package main

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"

	"github.com/graphvet/graphvet/lockedgraph"
	"github.com/graphvet/graphvet/lockedgraph/driver"
	"github.com/graphvet/graphvet/lockedgraph/sim"
	"github.com/graphvet/graphvet/runtimeguard"
)

const ptx = ".version 7.0\n.visible .entry add(.param .u64 p, .param .u32 v) { ret; }"

// counting wraps a driver, and must go on seeing the calls that it overrides.
type counting struct {
	driver.Driver
	launches, nodes, streams, allocs, frees atomic.Int64
}

func (c *counting) LaunchKernel(k driver.Kernel, stream uintptr) error {
	err := c.Driver.LaunchKernel(k, stream)
	if err == nil {
		c.launches.Add(1)
	}
	return err
}

func (c *counting) GraphAddKernelNode(graph uintptr, deps []uintptr, k driver.Kernel) (uintptr, error) {
	c.nodes.Add(1)
	return c.Driver.GraphAddKernelNode(graph, deps, k)
}

func (c *counting) StreamCreate(flags driver.StreamFlags) (uintptr, error) {
	c.streams.Add(1)
	return c.Driver.StreamCreate(flags)
}

func (c *counting) MemAlloc(size int) (uintptr, error) {
	c.allocs.Add(1)
	return c.Driver.MemAlloc(size)
}

func (c *counting) MemFree(addr uintptr) error {
	c.frees.Add(1)
	return c.Driver.MemFree(addr)
}

// own is a driver of the user's: it has the first release's calls, and no later one.
type own struct {
	firstCalls
	later
}

type later struct{ driver.Unsupported }

func must[T any](v T, err error) T {
	check(err)
	return v
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

func simulator() *sim.Driver {
	s := sim.New()
	s.RegisterKernel("add", func(l *sim.Launch) { sim.Mem[uint32](l, l.Args[0], 1)[0] += uint32(l.Args[1]) })
	return s
}

// wrapped is generic over the old constraint, which must not have gained types.
func wrapped[T lockedgraph.Scalar](v T) lockedgraph.Arg {
	_ = driver.View[byte]([]T{v})
	return lockedgraph.Value(v)
}

func tour(drv driver.Driver) {
	ctx := context.Background()
	dev := must(lockedgraph.Open(drv, lockedgraph.OnViolation(runtimeguard.Panic)))
	s, cell := must(dev.NewStream()), must(dev.Alloc(ctx, 4))
	add := must(must(dev.LoadModule(ctx, []byte(ptx))).Function(ctx, "add"))
	one := lockedgraph.Dim3{1, 1, 1}
	k := lockedgraph.Kernel{add, one, one, 16, []lockedgraph.Arg{lockedgraph.Ptr(cell), wrapped(int64(1))}}
	check(s.Fill(cell, 0))

	step := must(lockedgraph.NewReplayer(lockedgraph.ReplayConfig{Name: "step", MaxKeys: 2}, lockedgraph.Part[int]{
		"add", nil, func(_ context.Context, s *lockedgraph.Stream, _ int) error { return s.Launch(k) }, nil, false,
	}))
	cache := must(lockedgraph.NewCache(lockedgraph.CacheConfig{0, true}))
	for range 4 {
		check(step.Run(ctx, s, 0))
		check(cache.Run(ctx, s, lockedgraph.CacheAlways, func(c *lockedgraph.Capture) error {
			return c.Do(func(uintptr) error { return s.Launch(k) })
		}))
	}
	g := must(dev.NewGraph())
	must(g.AddKernel(k))
	check(must(g.Instantiate()).Launch(s))
	sum := make([]uint32, 1)
	check(s.Copy(lockedgraph.Host(sum), cell))
	fmt.Println(sum, step.Stats(), cache)

	k.Args = k.Args[:1]
	err := s.Launch(k)
	_, isDrivers := errors.AsType[*lockedgraph.Error](err)
	fmt.Println(isDrivers, errors.Is(err, driver.ErrInvalidValue), lockedgraph.Value[int32](1) == lockedgraph.Value[int32](1))
	check(errors.Join(step.Close(), cache.Close(), dev.Close()))
}

func main() {
	s := simulator()
	c := &counting{Driver: s}
	tour(c)
	fmt.Println(c.launches.Load(), c.nodes.Load(), c.streams.Load(), c.allocs.Load(), c.frees.Load(), s.Leaks())

	s = simulator()
	tour(own{firstCalls: s})
	fmt.Println(s.Leaks())

	s = sim.New()
	s.Observe(func(c sim.Call) {
		fmt.Println(c == sim.Call{"cuMemAlloc", 1, c.Thread, 0, 0, 0, 0, 0, 0, 0, 0, 0, 8, c.Done, c.Out, nil})
	})
	must(s.MemAlloc(8))
}

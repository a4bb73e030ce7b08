package lockedgraph_test

import (
	"context"
	"errors"
	"fmt"
	"log"

	"github.com/graphvet/graphvet/lockedgraph"
	"github.com/graphvet/graphvet/lockedgraph/driver"
	"github.com/graphvet/graphvet/lockedgraph/sim"
)

func orExit[T any](v T, err error) T {
	exitOn(err)
	return v
}

func exitOn(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func ExampleStream_WithCapture() {
	gpu := sim.New() // or cuda.Driver(0)
	dev := orExit(lockedgraph.Open(gpu))
	defer dev.Close()
	s := orExit(dev.NewStream())

	exec := orExit(s.WithCapture(context.Background(), func(c *lockedgraph.Capture) error {
		return c.Do(func(stream uintptr) error { // any binding's launches go here
			return gpu.Enqueue(stream, func() { fmt.Println("the kernel runs") })
		})
	}))
	fmt.Println("captured")
	exitOn(errors.Join(exec.Launch(s), exec.Launch(s), s.Synchronize()))
	// Output:
	// captured
	// the kernel runs
	// the kernel runs
}

// A captured copy reads its slice at every launch, which is how to feed a graph.
func ExampleHost() {
	ctx := context.Background()
	dev := orExit(lockedgraph.Open(sim.New()))
	defer dev.Close()
	s, buf := orExit(dev.NewStream()), orExit(dev.Alloc(ctx, 8))

	in, out := make([]float32, 2), make([]float32, 2)
	exec := orExit(s.WithCapture(ctx, func(*lockedgraph.Capture) error {
		return errors.Join(s.Copy(buf, lockedgraph.Host(in)), s.Copy(lockedgraph.Host(out), buf))
	}))
	for _, v := range []float32{1.5, 2.5} {
		in[0] = v
		exitOn(errors.Join(exec.Launch(s), s.Synchronize()))
		fmt.Println(out)
	}
	// Output:
	// [1.5 0]
	// [2.5 0]
}

func ExampleExec_UpdateAndLaunch() {
	dev := orExit(lockedgraph.Open(sim.New()))
	defer dev.Close()
	s, buf := orExit(dev.NewStream()), orExit(dev.Alloc(context.Background(), 3))

	out := make([]byte, 3)
	build := func(value byte) *lockedgraph.Graph {
		g := orExit(dev.NewGraph())
		fill := orExit(g.AddFill(buf, value))
		orExit(g.AddCopy(lockedgraph.Host(out), buf, fill))
		return g
	}
	exec := orExit(build(1).Instantiate())
	exitOn(errors.Join(exec.UpdateAndLaunch(build(7), s), s.Synchronize()))
	fmt.Printf("%d\n", out)
	// Output: [7 7 7]
}

func ExampleError() {
	gpu := sim.New()
	dev := orExit(lockedgraph.Open(gpu))
	defer dev.Close()

	gpu.FailNext("cuMemAlloc", driver.ErrOutOfMemory)
	_, err := dev.Alloc(context.Background(), 1024)
	if e, ok := errors.AsType[*lockedgraph.Error](err); ok {
		fmt.Println(e.Call, int(e.Code), e.Name, errors.Is(err, driver.ErrOutOfMemory))
	}
	// Output: cuMemAlloc 2 CUDA_ERROR_OUT_OF_MEMORY true
}

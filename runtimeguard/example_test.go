package runtimeguard_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"time"

	"github.com/graphvet/graphvet/lockedgraph/driver"
	"github.com/graphvet/graphvet/lockedgraph/sim"
	"github.com/graphvet/graphvet/runtimeguard"
)

func must[T any](v T, err error) T {
	check(err)
	return v
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func Example() {
	ctx := context.Background()
	cuda := sim.New() // stands for the program's own binding
	guard := must(runtimeguard.New(runtimeguard.Binding{
		BeginCapture: func(s uintptr, m runtimeguard.Mode) error {
			return cuda.StreamBeginCapture(s, driver.CaptureMode(m))
		},
		EndCapture: cuda.StreamEndCapture,
		IsCapturing: func(s uintptr) (runtimeguard.Status, error) {
			status, err := cuda.StreamIsCapturing(s)
			return runtimeguard.Status(status), err
		},
		DestroyGraph: cuda.GraphDestroy,
	}))
	stream := guard.Stream(must(cuda.StreamCreate(driver.StreamNonBlocking)))

	graph := must(stream.Capture(ctx, func(*runtimeguard.Capture) error {
		return stream.Submit(func(raw uintptr) error {
			return cuda.Enqueue(raw, func() { fmt.Println("the kernel runs") })
		})
	}))
	fmt.Println("captured")
	exec := must(graph.Instantiate(ctx, cuda.GraphInstantiate))
	check(exec.Launch(stream, cuda.GraphLaunch))
	check(stream.Wait(ctx, cuda.StreamSynchronize))
	// Output:
	// captured
	// the kernel runs
}

// setUp returns a simulated binding, its guard and a stream.
func setUp() (*sim.Driver, *runtimeguard.Guard, *runtimeguard.Stream) {
	cuda := sim.New()
	guard := must(runtimeguard.New(bind(cuda)))
	return cuda, guard, guard.Stream(must(cuda.StreamCreate(driver.StreamNonBlocking)))
}

func ExampleGuard_Outside() {
	cuda, guard, stream := setUp()
	_, err := stream.Capture(context.Background(), func(c *runtimeguard.Capture) error {
		//graphvet:ignore capture-probe the mistake is made to show its refusal
		return guard.Outside(c.Context(), "cudaDeviceSynchronize", cuda.CtxSynchronize)
	})
	if v, ok := errors.AsType[*runtimeguard.Violation](err); ok {
		fmt.Println(v.Rule, "-", v.Current.Action, "-", v.Err)
	}
	// Output: capture-probe - cudaDeviceSynchronize - not allowed inside a capture
}

func ExampleGuard_Defer() {
	ctx := context.Background()
	cuda, guard, stream := setUp()
	addr := must(cuda.MemAlloc(1024))
	must(stream.Capture(ctx, func(*runtimeguard.Capture) error {
		guard.Defer(func() { fmt.Println("freed:", cuda.MemFree(addr)) }) // as a finalizer would
		fmt.Println("still capturing")
		return nil
	}))
	check(guard.Flush(ctx))
	// Output:
	// still capturing
	// freed: <nil>
}

func ExampleStream_Claim() {
	_, _, stream := setUp()
	work := func(uintptr) error { return nil }
	owner := must(stream.Claim())
	defer owner.Release()

	done := make(chan struct{})
	go func() {
		defer close(done)
		fmt.Println("refused:", errors.Is(stream.Submit(work), runtimeguard.ErrInUse))
		check(owner.Take())
		fmt.Println("after the handover:", stream.Submit(work))
	}()
	<-done
	// Output:
	// refused: true
	// after the handover: <nil>
}

func ExampleWatchdog() {
	_, _, stream := setUp()
	_, err := stream.Capture(context.Background(), func(c *runtimeguard.Capture) error {
		<-c.Context().Done() // stuck
		return c.Context().Err()
	}, runtimeguard.WithWatchdog(runtimeguard.Watchdog{Timeout: time.Millisecond}))
	fmt.Println(errors.Is(err, runtimeguard.ErrCaptureTimeout), stream.Probe())
	// Output: true idle
}

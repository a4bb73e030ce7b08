// Guard adds runtimeguard to a home-made CUDA binding, and then makes three
// mistakes during a capture. Unguarded, the first would put a stray write into the
// graph, and the others would destroy it. See guarded.go for what was added.
//
// It runs on the simulator, or with -gpu on device 0.
package main

import (
	"bytes"
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"

	"github.com/graphvet/graphvet/lockedgraph/sim"
	"github.com/graphvet/graphvet/runtimeguard"
)

func main() {
	useGPU := flag.Bool("gpu", false, "run on device 0 instead of the simulator")
	flag.Parse()
	var err error
	b := simulate(sim.New())
	if *useGPU {
		b, err = load()
	}
	if err == nil {
		err = run(context.Background(), b, os.Stdout)
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "guard:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, b *binding, out io.Writer) (err error) {
	g, err := newGPU(b)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, g.guard.Flush(ctx)) }()
	s, err := g.newStream()
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, s.Destroy(g.on(g.streamDestroy))) }()
	data, err := g.alloc(ctx, 2)
	if err != nil {
		return err
	}
	defer g.release(data)
	garbage, err := g.alloc(ctx, 1)
	if err != nil {
		return err
	}

	graph, err := s.Capture(ctx, func(*runtimeguard.Capture) error {
		if err := errors.Join(g.set(s, data, 1), g.set(s, data+1, 2)); err != nil {
			return err
		}

		intruder := make(chan error)
		go func() { intruder <- g.set(s, data, 99) }()
		fmt.Fprintf(out, "1. Another goroutine writes to the capturing stream.\n\n%v\n\n", <-intruder)

		//graphvet:ignore capture-unsafe the mistake is made to show its refusal
		_, err := g.alloc(ctx, 1)
		if v, ok := errors.AsType[*runtimeguard.Violation](err); ok {
			fmt.Fprintf(out, "2. The body allocates.\n\n%s: %s\n\n", v.Rule, v.Message)
		}

		g.release(garbage)
		fmt.Fprint(out, "3. Memory is freed, as a finalizer might. That is put off until the capture ends.\n\n")
		return nil
	})
	if err != nil {
		return err
	}
	exec, err := g.compile(ctx, graph)
	if err = errors.Join(err, graph.Destroy(g.on(g.graphDestroy))); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, exec.Destroy(ctx, g.on(g.execDestroy))) }()

	got := make([]byte, 2)
	if err := errors.Join(g.launch(exec, s), g.wait(ctx, s), g.read(ctx, got, data)); err != nil {
		return err
	}
	if want := []byte{1, 2}; !bytes.Equal(got, want) {
		return fmt.Errorf("the graph wrote %v, and should have written %v", got, want)
	}
	fmt.Fprintf(out, "The capture survived, and its replay wrote %v.\n", got)
	return nil
}

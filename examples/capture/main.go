// Capture records four kernels over two streams, replays the graph three times,
// and checks the result. It runs on the simulator, or with -gpu on device 0.
//
//	                 ┌─> left = 2x ──────┐
//	x = x + 1 ───────┤                   ├─> x = left + right
//	                 └─> right = 3x + 7 ─┘   (on a second stream)
package main

import (
	"context"
	_ "embed"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"slices"

	"github.com/graphvet/graphvet/lockedgraph"
	"github.com/graphvet/graphvet/lockedgraph/cuda"
	"github.com/graphvet/graphvet/lockedgraph/driver"
	"github.com/graphvet/graphvet/lockedgraph/sim"
)

//go:embed kernels.ptx
var ptx []byte

const (
	elements = 8
	replays  = 3
)

func main() {
	gpu := flag.Bool("gpu", false, "run on device 0 instead of the simulator")
	flag.Parse()
	var drv driver.Driver = simulator()
	if *gpu {
		drv = cuda.Driver(0)
	}
	if err := run(context.Background(), drv, os.Stdout); err != nil {
		fmt.Fprintln(os.Stderr, "capture:", err)
		os.Exit(1)
	}
}

// simulator runs no PTX, so each kernel has a twin in Go.
func simulator() *sim.Driver {
	vector := func(l *sim.Launch, arg int) []uint32 { return sim.Mem[uint32](l, l.Args[arg], l.Block.Count()) }
	s := sim.New()
	s.RegisterKernel("affine", func(l *sim.Launch) {
		for i, v := range vector(l, 1) {
			vector(l, 0)[i] = uint32(l.Args[2])*v + uint32(l.Args[3])
		}
	})
	s.RegisterKernel("sum", func(l *sim.Launch) {
		for i, v := range vector(l, 1) {
			vector(l, 0)[i] = v + vector(l, 2)[i]
		}
	})
	return s
}

func run(ctx context.Context, drv driver.Driver, out io.Writer) (err error) {
	dev, err := lockedgraph.Open(drv)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, dev.Close()) }() // closes everything below, too
	m, err := newModel(ctx, dev)
	if err != nil {
		return err
	}

	// Stream.WithCapture does both of these steps, if the graph is of no interest.
	graph, err := m.main.CaptureGraph(ctx, m.step)
	if err != nil {
		return err
	}
	exec, err := graph.Instantiate()
	if err != nil {
		return err
	}
	nodes, err := graph.Nodes()
	if err != nil {
		return err
	}
	fmt.Fprintf(out, "captured %d nodes on %s\n", len(nodes), dev.Info().Name)

	want, got := make([]uint32, elements), make([]uint32, elements)
	for i := range want {
		want[i] = uint32(i)
	}
	if err := m.main.Copy(m.x, lockedgraph.Host(want)); err != nil {
		return err
	}
	for replay := range replays {
		if err := exec.Launch(m.main); err != nil {
			return err
		}
		if err := m.main.Copy(lockedgraph.Host(got), m.x); err != nil { // waits
			return err
		}
		fmt.Fprintf(out, "replay %d: %v\n", replay+1, got)
		for i := range want {
			want[i] = 5*(want[i]+1) + 7
		}
		if !slices.Equal(got, want) {
			return fmt.Errorf("the result should be %v", want)
		}
	}
	fmt.Fprintln(out, "ok")
	return nil
}

// model is everything that the step needs. It is made before the capture, in
// which nothing may be allocated.
type model struct {
	main, side     *lockedgraph.Stream
	affine, sum    *lockedgraph.Function
	x, left, right *lockedgraph.Buffer
}

func newModel(ctx context.Context, dev *lockedgraph.Device) (*model, error) {
	module, err := dev.LoadModule(ctx, ptx)
	if err != nil {
		return nil, err
	}
	var m model
	var errs [7]error
	m.main, errs[0] = dev.NewStream()
	m.side, errs[1] = dev.NewStream()
	m.affine, errs[2] = module.Function(ctx, "affine")
	m.sum, errs[3] = module.Function(ctx, "sum")
	m.x, errs[4] = dev.Alloc(ctx, 4*elements)
	m.left, errs[5] = dev.Alloc(ctx, 4*elements)
	m.right, errs[6] = dev.Alloc(ctx, 4*elements)
	return &m, errors.Join(errs[:]...)
}

// step is the capture's body. Nothing runs here, so one check at the end will do.
func (m *model) step(c *lockedgraph.Capture) error {
	x, left, right := lockedgraph.Ptr(m.x), lockedgraph.Ptr(m.left), lockedgraph.Ptr(m.right)
	u32 := lockedgraph.Value[uint32]
	return errors.Join(
		m.main.Launch(kernel(m.affine, x, x, u32(1), u32(1))),
		c.Fork(m.side),
		m.main.Launch(kernel(m.affine, left, x, u32(2), u32(0))),
		m.side.Launch(kernel(m.affine, right, x, u32(3), u32(7))),
		c.Join(m.side),
		m.main.Launch(kernel(m.sum, x, left, right)),
	)
}

func kernel(f *lockedgraph.Function, args ...lockedgraph.Arg) lockedgraph.Kernel {
	return lockedgraph.Kernel{Func: f, Grid: lockedgraph.Dim3{X: 1}, Block: lockedgraph.Dim3{X: elements}, Args: args}
}

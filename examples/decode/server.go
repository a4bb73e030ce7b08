package main

import (
	"context"
	"errors"
	"math/bits"
	"slices"
	"time"

	"github.com/graphvet/graphvet/lockedgraph"
	"github.com/graphvet/graphvet/lockedgraph/driver"
)

const (
	floatSize = 4
	timeout   = time.Minute // for a step
)

// server runs every client's steps through one replayer, whose key is the batch size
// rounded up to a power of two. The replayer's calls take turns, on the host and on
// the device, so its parts share the buffers and the cuBLAS handle with no lock.
type server struct {
	dev   *lockedgraph.Device
	blas  blas
	model model
	step  *lockedgraph.Replayer[int]

	set, activate *lockedgraph.Function
	weights       []*lockedgraph.Buffer
	position      *lockedgraph.Buffer // this step's, where the graph can read it
	workspace     *lockedgraph.Buffer // the state, and after it a layer's product
	capacity      int                 // the largest bucket that the workspace holds
	grown         int
}

func newServer(ctx context.Context, dev *lockedgraph.Device, b backend) (srv *server, err error) {
	srv = &server{dev: dev, model: newModel()}
	if err := srv.load(ctx); err != nil {
		return nil, err
	}
	srv.step, err = lockedgraph.NewReplayer(lockedgraph.ReplayConfig{Name: "decode"},
		lockedgraph.Part[int]{Name: "layers", Prepare: srv.upload, Run: srv.layers},
		lockedgraph.Part[int]{Name: "download", Run: srv.download, Disabled: true}, // each client has its own buffer
	)
	if err != nil {
		return nil, err
	}
	// Making a handle would break a capture, so it goes through Do.
	if err := dev.Do(ctx, "cublasCreate", func() (err error) {
		srv.blas, err = b.newBLAS()
		return err
	}); err != nil {
		return nil, err
	}
	return srv, nil
}

func (srv *server) load(ctx context.Context) error {
	module, err := srv.dev.LoadModule(ctx, ptx)
	if err != nil {
		return err
	}
	if srv.set, err = module.Function(ctx, "set"); err != nil {
		return err
	}
	if srv.activate, err = module.Function(ctx, "activate"); err != nil {
		return err
	}
	if srv.position, err = srv.dev.Alloc(ctx, 4); err != nil {
		return err
	}
	s, err := srv.dev.NewStream()
	if err != nil {
		return err
	}
	for _, values := range srv.model {
		weight, err := srv.dev.Alloc(ctx, len(values)*floatSize)
		if err != nil {
			return err
		}
		if err := s.Copy(weight, lockedgraph.Host(values)); err != nil { // a copy of Go memory is waited for
			return err
		}
		srv.weights = append(srv.weights, weight)
	}
	return s.Close()
}

func (srv *server) close(ctx context.Context) error {
	return errors.Join(srv.step.Close(), srv.dev.Do(ctx, "cublasDestroy", srv.blas.destroy))
}

// connection is what each client has to itself.
type connection struct {
	srv        *server
	stream     *lockedgraph.Stream
	staging    *lockedgraph.HostBuffer
	start, end *lockedgraph.Event

	// The step in progress.
	size     int // of its state, in bytes
	position int32
}

func (srv *server) connect(ctx context.Context) (*connection, error) {
	c := &connection{srv: srv}
	var errs [4]error
	c.stream, errs[0] = srv.dev.NewStream()
	c.staging, errs[1] = srv.dev.AllocHost(ctx, width*maxBatch*floatSize)
	c.start, errs[2] = srv.dev.NewTimingEvent()
	c.end, errs[3] = srv.dev.NewTimingEvent()
	return c, errors.Join(errs[:]...)
}

// connectionKey is how the parts learn, from their context, whose step it is.
type connectionKey struct{}

// decode makes one step, and returns the next state and the device's time for it.
func (c *connection) decode(ctx context.Context, state []float32, position int32) ([]float32, time.Duration, error) {
	ctx, cancel := context.WithTimeout(context.WithValue(ctx, connectionKey{}, c), timeout)
	defer cancel()
	staged := driver.View[float32](c.staging.Bytes())[:len(state)]
	copy(staged, state)
	c.size, c.position = len(state)*floatSize, position

	bucket := 1 << bits.Len(uint(len(state)/width-1))
	if err := c.srv.step.Run(ctx, c.stream, bucket); err != nil {
		return nil, 0, err
	}
	if err := c.end.SynchronizeContext(ctx); err != nil {
		return nil, 0, err
	}
	elapsed, err := c.end.Since(c.start)
	return slices.Clone(staged), elapsed, err
}

// upload brings all that differs from step to step to the device. It is never captured.
func (srv *server) upload(ctx context.Context, s *lockedgraph.Stream, bucket int) error {
	c := ctx.Value(connectionKey{}).(*connection)
	if bucket > srv.capacity {
		if err := srv.grow(ctx, s, bucket); err != nil {
			return err
		}
	}
	one := lockedgraph.Dim3{X: 1}
	return errors.Join(
		c.start.Record(s),
		s.Copy(srv.workspace.Slice(0, c.size), c.staging.Slice(0, c.size)),
		s.Launch(lockedgraph.Kernel{
			Func: srv.set, Grid: one, Block: one, Args: []lockedgraph.Arg{lockedgraph.Ptr(srv.position), lockedgraph.Value(c.position)},
		}),
	)
}

// grow replaces the workspace. Steps in flight keep the old one for as long as they
// need it, and closing it makes the replayer capture every bucket again.
func (srv *server) grow(ctx context.Context, s *lockedgraph.Stream, bucket int) error {
	larger, err := srv.dev.Alloc(ctx, 2*width*bucket*floatSize)
	if err != nil {
		return err
	}
	old := srv.workspace
	srv.workspace, srv.capacity, srv.grown = larger, bucket, srv.grown+1
	return errors.Join(old.Close(), s.Fill(larger, 0))
}

// layers is the part that is replayed.
func (srv *server) layers(_ context.Context, s *lockedgraph.Stream, bucket int) error {
	const block = 128
	count := width * bucket
	state := srv.workspace.Addr()
	product := state + uintptr(count*floatSize)
	for layer, weight := range srv.weights {
		if err := s.DoWith([]lockedgraph.Memory{weight, srv.workspace}, func(stream uintptr) error {
			return srv.blas.multiply(stream, weight.Addr(), state, product, bucket)
		}); err != nil {
			return err
		}
		arg := activation{
			Dst: uint64(state), Src: uint64(product), Position: uint64(srv.position.Addr()), Count: uint32(count), Layer: int32(layer),
		}
		if err := s.Launch(lockedgraph.Kernel{
			Func: srv.activate, Grid: lockedgraph.Dim3{X: uint32(count+block-1) / block}, Block: lockedgraph.Dim3{X: block},
			Args: []lockedgraph.Arg{lockedgraph.Struct(arg, srv.workspace, srv.position)},
		}); err != nil {
			return err
		}
	}
	return nil
}

// download is a part, and not a call after Run, because by then the workspace is the next client's.
func (srv *server) download(ctx context.Context, s *lockedgraph.Stream, _ int) error {
	c := ctx.Value(connectionKey{}).(*connection)
	return errors.Join(s.Copy(c.staging.Slice(0, c.size), srv.workspace.Slice(0, c.size)), c.end.Record(s))
}

package main

import (
	"context"
	"errors"
	"time"

	"github.com/graphvet/graphvet/lockedgraph"
	"github.com/graphvet/graphvet/lockedgraph/driver"
)

const (
	cells    = 1024
	cellSize = 4 // a float32
	heater   = cells / 2
	sensor   = heater + 8
	sweeps   = 16 // of diffusion in each half of a step; even, so the result is back in u
	rate     = float32(0.25)
	setPoint = 4 // the temperature at which the thermostat turns the heater down
)

// rod is a rod with cold ends and a heater in the middle, under a thermostat.
type rod struct {
	set, deposit, diffuse *lockedgraph.Function
	u, scratch            *lockedgraph.Buffer // the temperatures
	power                 *lockedgraph.Buffer // this step's heat

	step     int
	readings int // how often the sensor has been read
	tooHot   bool
}

func newRod(ctx context.Context, dev *lockedgraph.Device, s *lockedgraph.Stream) (*rod, error) {
	module, err := dev.LoadModule(ctx, ptx)
	if err != nil {
		return nil, err
	}
	r := new(rod)
	for name, f := range map[string]**lockedgraph.Function{"set": &r.set, "deposit": &r.deposit, "diffuse": &r.diffuse} {
		if *f, err = module.Function(ctx, name); err != nil {
			return nil, err
		}
	}
	for b, n := range map[**lockedgraph.Buffer]int{&r.u: cells, &r.scratch: cells, &r.power: 1} {
		if *b, err = dev.Alloc(ctx, n*cellSize); err != nil {
			return nil, err
		}
		if err := s.Fill(*b, 0); err != nil {
			return nil, err
		}
	}
	return r, nil
}

// single is the key of a step that has no variants.
type single struct{}

// parts is one time step.
func (r *rod) parts() []lockedgraph.Part[single] {
	return []lockedgraph.Part[single]{
		{Name: "heat", Prepare: r.setPower, Run: r.heat},
		{Name: "thermostat", Run: r.readSensor, Rollback: func(single) { r.readings-- }},
		{Name: "settle", Run: r.spread},
	}
}

var one = lockedgraph.Dim3{X: 1}

// setPower brings the parameter that changes to the device. A graph has the
// arguments that it was captured with, so heat reads the power from memory.
func (r *rod) setPower(_ context.Context, s *lockedgraph.Stream, _ single) error {
	r.step++
	power := 1 + float32(r.step%64)/64
	if r.tooHot {
		power /= 16
	}
	return s.Launch(lockedgraph.Kernel{
		Func: r.set, Grid: one, Block: one, Args: []lockedgraph.Arg{lockedgraph.Ptr(r.power), lockedgraph.Value(power)},
	})
}

func (r *rod) heat(ctx context.Context, s *lockedgraph.Stream, key single) error {
	if err := s.Launch(lockedgraph.Kernel{
		Func: r.deposit, Grid: one, Block: one, Args: []lockedgraph.Arg{lockedgraph.Ptr(r.cell(heater)), lockedgraph.Ptr(r.power)},
	}); err != nil {
		return err
	}
	return r.spread(ctx, s, key)
}

func (r *rod) spread(_ context.Context, s *lockedgraph.Stream, _ single) error {
	const block = 128
	src, dst := r.u, r.scratch
	for range sweeps {
		if err := s.Launch(lockedgraph.Kernel{
			Func: r.diffuse, Grid: lockedgraph.Dim3{X: cells / block}, Block: lockedgraph.Dim3{X: block},
			Args: []lockedgraph.Arg{lockedgraph.Ptr(dst), lockedgraph.Ptr(src), lockedgraph.Value[uint32](cells), lockedgraph.Value(rate)},
		}); err != nil {
			return err
		}
		src, dst = dst, src
	}
	return nil
}

// readSensor needs a result on the host, and so cannot be captured.
func (r *rod) readSensor(_ context.Context, s *lockedgraph.Stream, _ single) error {
	r.readings++
	temperature := make([]float32, 1)
	if err := s.Copy(lockedgraph.Host(temperature), r.cell(sensor)); err != nil {
		return err
	}
	r.tooHot = temperature[0] > setPoint
	return nil
}

func (r *rod) cell(i int) lockedgraph.Region { return r.u.Slice(i*cellSize, cellSize) }

type result struct {
	temperatures []float32
	readings     int
	stats        lockedgraph.ReplayStats
	elapsed      time.Duration
}

func solve(ctx context.Context, drv driver.Driver, steps int, graphs bool) (res result, err error) {
	dev, err := lockedgraph.Open(drv)
	if err != nil {
		return res, err
	}
	defer func() { err = errors.Join(err, dev.Close()) }() // and with it all that follows
	s, err := dev.NewStream()
	if err != nil {
		return res, err
	}
	r, err := newRod(ctx, dev, s)
	if err != nil {
		return res, err
	}
	step, err := lockedgraph.NewReplayer(lockedgraph.ReplayConfig{Name: "rod", Disabled: !graphs}, r.parts()...)
	if err != nil {
		return res, err
	}

	start := time.Now()
	for range steps {
		if err := step.Run(ctx, s, single{}); err != nil {
			return res, err
		}
	}
	res.temperatures = make([]float32, cells)
	err = s.Copy(lockedgraph.Host(res.temperatures), r.u)
	res.readings, res.stats, res.elapsed = r.readings, step.Stats(), time.Since(start)
	return res, err
}

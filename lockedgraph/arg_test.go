package lockedgraph_test

import (
	"context"
	"errors"
	"math"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/graphvet/graphvet/lockedgraph"
	"github.com/graphvet/graphvet/lockedgraph/driver"
	"github.com/graphvet/graphvet/lockedgraph/sim"
)

func TestAnArgumentThatCannotArriveIsRefused(t *testing.T) {
	each(t, func(t *testing.T, r *rig) {
		cell := r.cell()
		p, one := lockedgraph.Ptr(cell), lockedgraph.Value[uint32](1)
		scale := func(a lockedgraph.Arg) lockedgraph.Kernel { return r.kernel("saxpy", one, a, p, p) }
		g, err := r.dev.NewGraph()
		r.ok(err)
		for want, k := range map[string]lockedgraph.Kernel{
			`argument 1 of "saxpy": lockedgraph: invalid argument: the float64 0.5 cannot be passed for a float32 parameter`: scale(lockedgraph.Value(0.5)),
			"the int32 2 cannot":                            scale(lockedgraph.Value[int32](2)),
			"the uint32 2 cannot":                           scale(lockedgraph.Value[uint32](2)),
			"the uint64 4602678819172646912":                scale(lockedgraph.Value(driver.Float64(0.5))),
			"a pointer cannot be passed for a float32":      scale(p),
			"a pointer cannot be passed for an integer":     r.kernel("store", p, p),
			"the float32 3 cannot be passed for an integer": r.kernel("store", p, lockedgraph.Value[float32](3)),
			"the int64 4294967296":                          r.kernel("store", p, lockedgraph.Value[int64](1<<32)),
			"the int64 -2147483649":                         r.kernel("store", p, lockedgraph.Value[int64](math.MinInt32-1)),
			"the int8 -1":                                   r.kernel("store", p, lockedgraph.Value[int8](-1)),
			"takes 2 arguments, not 1":                      r.kernel("store", p),
		} {
			for _, err := range []error{r.s.Launch(k), errOf(g.AddKernel(k)), errOf(r.s.CaptureGraph(r.ctx, launches(k)))} {
				assert.ErrorIs(t, err, lockedgraph.ErrInvalidArgument, want)
				assert.ErrorContains(t, err, want)
			}
		}
		assert.Zero(t, r.read(cell))
	})
}

func TestAnArgumentOfAnotherTypeMayStillArrive(t *testing.T) {
	each(t, func(t *testing.T, r *rig) {
		cell := r.cell()
		p := lockedgraph.Ptr(cell)
		for want, v := range map[uint32]lockedgraph.Arg{
			7: lockedgraph.Value[int64](7), 200: lockedgraph.Value[uint8](200), 5: lockedgraph.Value[int16](5), 0: {},
			math.MaxUint32: lockedgraph.Value[int64](-1), math.MaxUint32 - 1: lockedgraph.Value[uint64](math.MaxUint32 - 1),
		} {
			r.ok(r.s.Launch(r.kernel("store", lockedgraph.Value(uint64(cell.Addr())), v)))
			assert.Equal(t, want, r.read(cell))
		}
		for want, a := range map[float32]lockedgraph.Arg{
			6: lockedgraph.Value[float32](0.5), 8: lockedgraph.Value(math.Float32bits(1)), 12: lockedgraph.Value(driver.Float32(2)), 4: lockedgraph.Value(0.0),
		} {
			r.ok(errors.Join(r.s.Launch(r.store(cell, math.Float32bits(4))), r.s.Launch(r.kernel("saxpy", lockedgraph.Value[int64](1), a, p, p))))
			assert.Equal(t, want, math.Float32frombits(r.read(cell)))
		}
	})
}

func TestACubinsArgumentsAreCheckedByItsMangledName(t *testing.T) {
	onSim(t, func(t *testing.T, r *rig) {
		const name = "_Z5scalePff"
		r.sim.RegisterKernel(name, func(*sim.Launch) {})
		module, err := r.dev.LoadModule(context.Background(), []byte("\x7fELF"))
		r.ok(err)
		r.funcs[name], err = module.Function(r.ctx, name)
		r.ok(err)
		r.ok(r.s.Launch(r.kernel(name, lockedgraph.Arg{}, lockedgraph.Value[float32](2))))
		assert.ErrorIs(t, r.s.Launch(r.kernel(name, lockedgraph.Arg{}, lockedgraph.Value[int32](2))), lockedgraph.ErrInvalidArgument)
	})
}

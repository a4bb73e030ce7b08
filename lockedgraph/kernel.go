package lockedgraph

import (
	"errors"
	"fmt"
	"math"

	"github.com/graphvet/graphvet/lockedgraph/driver"
)

// Dim3 is the extent of a grid or a block. A zero Y or Z counts as 1.
type Dim3 = driver.Dim3

// Kernel is one launch of a function.
type Kernel struct {
	Func        *Function
	Grid, Block Dim3
	SharedMem   uint32 // bytes of dynamic shared memory, up to all that the device has
	Args        []Arg  // exactly one for each parameter
}

// launch is a checked Kernel, as the driver takes it.
type launch struct {
	driver.Kernel
	extended bool // it has clusters or a large struct, and needs ex
}

func (l *launch) ex(k *Kernel) driver.KernelEx {
	ex := l.Ex()
	ex.Cluster = k.Func.cluster
	for i, a := range k.Args {
		if a.record != nil && len(a.record.bytes) > 8 {
			ex.Params[i] = a.record.bytes
		}
	}
	return ex
}

// prepareKernel checks a launch, adds what it uses to held, and fills in out, whose
// arguments reuse buf.
func (d *Device) prepareKernel(out *launch, held holdings, k *Kernel, buf []uint64) error {
	f := k.Func
	switch {
	case f == nil || f.module == nil:
		return invalid("the kernel's Func is nil, or did not come from a Module")
	case k.Grid.X == 0 || k.Block.X == 0:
		return invalid("the kernel has grid %v and block %v, and so no threads", k.Grid, k.Block)
	}
	if !held.has(f.module) {
		if err := d.holdResource(held, f.module); err != nil {
			return err
		}
	}
	params := f.params
	if params != nil && len(params) != len(k.Args) {
		detail := fmt.Sprintf("kernel %q takes %d arguments, not %d", f.name, len(params), len(k.Args))
		return fmt.Errorf("%w: %w", ErrInvalidArgument, driver.NewError("cuLaunchKernel", driver.ErrInvalidValue, detail))
	}
	buf = buf[:0]
	for i := range k.Args {
		a := &k.Args[i]
		err := a.err
		if a.owner != nil && !held.has(a.owner) {
			err = d.holdResource(held, a.owner)
		}
		if a.record != nil && err == nil {
			err = d.holdMemory(held, a.record.uses)
			out.extended = out.extended || a.param.Size > 8
		}
		if err == nil && params != nil && a.param != params[i] {
			err = a.fits(params[i])
		}
		if err != nil {
			return fmt.Errorf("kernel argument %d of %q: %w", i, f.name, err)
		}
		buf = append(buf, a.bits)
	}
	out.Func, out.Grid, out.Block, out.SharedMem, out.Args = f.raw, k.Grid, k.Block, k.SharedMem, buf
	if cluster := f.clusters(); cluster != (Dim3{}) {
		out.extended = out.extended || f.cluster != Dim3{}
		if err := f.allowCluster(cluster, k.Grid); err != nil {
			return err
		}
	}
	if k.SharedMem > f.sharedLimit.Load() {
		return f.allowSharedMem(k.SharedMem)
	}
	return nil
}

// allowSharedMem raises the kernel's limit, which at first is 48 KiB less its static
// shared memory. It never lowers it, as graphs and other goroutines rely on it.
func (f *Function) allowSharedMem(size uint32) error {
	drv := f.module.dev.drv
	f.raising.Lock()
	defer f.raising.Unlock()
	limit, err := drv.FuncGetAttribute(f.raw, driver.FuncMaxDynamicSharedMem)
	if err == nil && int64(size) > int64(limit) {
		limit = int(min(size, math.MaxInt32))
		err = drv.FuncSetAttribute(f.raw, driver.FuncMaxDynamicSharedMem, limit)
	}
	switch {
	case errors.Is(err, driver.ErrNotSupported): // the launch will tell
		f.sharedLimit.Store(math.MaxUint32)
	case err != nil:
		return fmt.Errorf("lockedgraph: allowing kernel %q %d bytes of dynamic shared memory: %w", f.name, size, err)
	default:
		f.sharedLimit.Store(uint32(limit))
	}
	return nil
}

func (f *Function) allowCluster(cluster, grid Dim3) error {
	if !cluster.Divides(grid) {
		return invalid("kernel %q has clusters of %v blocks, which do not divide its grid %v", f.name, cluster, grid)
	}
	if cluster.Count() <= driver.PortableCluster || f.largeClusters.Load() {
		return nil
	}
	if err := f.module.dev.drv.FuncSetAttribute(f.raw, driver.FuncLargeClusters, 1); err != nil {
		return fmt.Errorf("lockedgraph: allowing kernel %q clusters of %d blocks: %w", f.name, cluster.Count(), err)
	}
	f.largeClusters.Store(true)
	return nil
}

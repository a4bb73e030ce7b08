package lockedgraph

import (
	"context"
	"errors"
	"fmt"
	"unsafe"

	"github.com/graphvet/graphvet/lockedgraph/driver"
)

// Module is device code that has been loaded.
type Module struct{ res *resource }

// LoadModule loads PTX text, a cubin or a fat binary. It waits and fails as
// [Device.Synchronize] does.
func (d *Device) LoadModule(ctx context.Context, image []byte) (*Module, error) {
	if len(image) == 0 {
		return nil, invalid("the module's image is empty")
	}
	const call = "cuModuleLoadData"
	m := new(Module)
	if err := d.outside(ctx, call, func() error {
		return d.relaxed(call, func() error {
			raw, err := d.drv.ModuleLoadData(image)
			if err != nil {
				return err
			}
			m.res, err = d.newResource(childKey{moduleChild, raw}, d.freeLater("cuModuleUnload", func() error {
				// Unlike a free, an unload is not known to wait for work in flight.
				return errors.Join(d.drv.CtxSynchronize(), d.drv.ModuleUnload(raw))
			}))
			return err
		})
	}); err != nil {
		return nil, err
	}
	return m, nil
}

// Function finds a kernel by name. The driver may load its code only now, so it
// waits and fails as [Device.Synchronize] does.
func (m *Module) Function(ctx context.Context, name string) (*Function, error) {
	if err := unusable(m == nil || m.res == nil, moduleChild); err != nil {
		return nil, err
	}
	if err := m.res.acquire(); err != nil {
		return nil, err
	}
	defer m.res.release()
	const call = "cuModuleGetFunction"
	d, f := m.res.dev, &Function{module: m.res}
	if err := d.outside(ctx, call, func() error {
		return d.relaxed(call, func() (err error) {
			f.raw, err = d.drv.ModuleGetFunction(m.res.key.raw, name)
			return err
		})
	}); err != nil {
		return nil, fmt.Errorf("lockedgraph: finding kernel %q: %w", name, err)
	}
	return f, nil
}

// Close gives up the module and its functions. It never blocks. The code is
// unloaded, after a wait for the device, when no graph uses it and no capture is open.
func (m *Module) Close() error {
	if m == nil {
		return nil
	}
	return m.res.Close()
}

// Function is a kernel of a [Module].
type Function struct {
	module *resource
	raw    uintptr
}

// Dim3 is the extent of a grid or a block. A zero Y or Z counts as 1.
type Dim3 = driver.Dim3

// Kernel is one launch of a function.
type Kernel struct {
	Func        *Function
	Grid, Block Dim3
	SharedMem   uint32 // bytes of dynamic shared memory
	Args        []Arg  // exactly one for each parameter
}

// Arg is an argument of a kernel, from [Ptr] or [Value]. The zero Arg is a zero or a null pointer.
type Arg struct {
	bits  uint64
	owner *resource
	err   error
}

// Ptr passes the address of memory, which must not be Go's.
func Ptr(m Memory) Arg {
	r := regionOf(m)
	if r.isGo() {
		return Arg{err: invalid("a kernel cannot reach Go memory: use a Buffer or a HostBuffer")}
	}
	return Arg{bits: uint64(r.addr), owner: r.owner, err: r.err}
}

// Scalar is a type that a kernel takes by value.
type Scalar interface {
	~int8 | ~int16 | ~int32 | ~int64 | ~uint8 | ~uint16 | ~uint32 | ~uint64 | ~float32 | ~float64
}

// Value passes a number, whose type must be that of the kernel's parameter.
func Value[T Scalar](v T) Arg {
	var a Arg
	*(*T)(unsafe.Pointer(&a.bits)) = v // CUDA's hosts are all little-endian
	return a
}

// prepareKernel checks a launch, adds what it uses to held, and fills in out, whose
// arguments reuse buf.
func (d *Device) prepareKernel(out *driver.Kernel, held holdings, k *Kernel, buf []uint64) error {
	switch {
	case k.Func == nil || k.Func.module == nil:
		return invalid("the kernel's Func is nil, or did not come from a Module")
	case k.Grid.X == 0 || k.Block.X == 0:
		return invalid("the kernel has grid %v and block %v, and so no threads", k.Grid, k.Block)
	}
	if !held.has(k.Func.module) {
		if err := d.holdResource(held, k.Func.module); err != nil {
			return err
		}
	}
	buf = buf[:0]
	for i := range k.Args {
		a := &k.Args[i]
		err := a.err
		if a.owner != nil && !held.has(a.owner) {
			err = d.holdResource(held, a.owner)
		}
		if err != nil {
			return fmt.Errorf("kernel argument %d: %w", i, err)
		}
		buf = append(buf, a.bits)
	}
	out.Func, out.Grid, out.Block, out.SharedMem, out.Args = k.Func.raw, k.Grid, k.Block, k.SharedMem, buf
	return nil
}

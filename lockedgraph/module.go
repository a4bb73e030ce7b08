package lockedgraph

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"

	"github.com/graphvet/graphvet/lockedgraph/driver"
	"github.com/graphvet/graphvet/lockedgraph/internal/signature"
)

// Module is device code that has been loaded.
type Module struct {
	res  *resource
	code *moduleCode
}

type moduleCode struct {
	declared map[string][]signature.Param // from the PTX, if it is that

	mu    sync.Mutex
	found map[string]*kernelInfo
}

// LoadModule loads PTX text, a cubin or a fat binary. It waits and fails as
// [Device.Synchronize] does.
func (d *Device) LoadModule(ctx context.Context, image []byte) (*Module, error) {
	if len(image) == 0 {
		return nil, invalid("the module's image is empty")
	}
	const call = "cuModuleLoadData"
	m := &Module{code: &moduleCode{declared: signature.FromPTX(image), found: map[string]*kernelInfo{}}}
	if err := d.outside(ctx, call, func() error {
		return d.relaxed(call, func() error {
			raw, err := d.drv.ModuleLoadData(image)
			if err != nil {
				return err
			}
			unload := d.afterDeviceWait(func() error {
				for _, k := range m.code.found {
					d.kernels.Delete(k.raw)
				}
				return d.drv.ModuleUnload(raw)
			})
			m.res, err = d.newResource(childKey{moduleChild, raw}, d.freeLater(garbage{call: "cuModuleUnload", host: int64(len(image)), free: unload}))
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
			f.kernelInfo, err = m.find(name)
			return err
		})
	}); err != nil {
		return nil, fmt.Errorf("lockedgraph: finding kernel %q: %w", name, err)
	}
	return f, nil
}

func (m *Module) find(name string) (*kernelInfo, error) {
	d, code := m.res.dev, m.code
	code.mu.Lock()
	defer code.mu.Unlock()
	raw, err := d.drv.ModuleGetFunction(m.res.key.raw, name)
	if err != nil {
		return nil, err
	}
	if k := code.found[name]; k != nil && k.raw == raw {
		return k, nil
	}
	sizes, err := d.drv.FuncGetParamSizes(raw)
	if err == nil && sizes == nil {
		sizes = []int{}
	} else if err != nil && !errors.Is(err, driver.ErrNotSupported) {
		return nil, err
	}
	k := &kernelInfo{raw: raw, name: name, params: signature.Merge(sizes, code.declared[name], signature.FromName(name))}
	if k.required, err = d.requiredCluster(raw); err != nil {
		return nil, err
	}
	code.found[name] = k
	d.kernels.Store(raw, k)
	return k, nil
}

// requiredCluster returns the clusters that a kernel's code asks for, as with __cluster_dims__.
func (d *Device) requiredCluster(function uintptr) (Dim3, error) {
	var dims [3]uint32
	for i, attribute := range [...]driver.FuncAttribute{driver.FuncClusterX, driver.FuncClusterY, driver.FuncClusterZ} {
		n, err := d.drv.FuncGetAttribute(function, attribute)
		switch {
		case errors.Is(err, driver.ErrNotSupported) || errors.Is(err, driver.ErrInvalidValue): // some devices have none
			return Dim3{}, nil
		case err != nil || i == 0 && n == 0:
			return Dim3{}, err
		}
		dims[i] = uint32(n)
	}
	return Dim3{X: dims[0], Y: dims[1], Z: dims[2]}, nil
}

// Close gives up the module and its functions. It never blocks. The code is
// unloaded when a closed [Buffer] would be freed.
func (m *Module) Close() error {
	if m == nil {
		return nil
	}
	return m.res.Close()
}

// Function is a kernel of a [Module].
type Function struct {
	module  *resource
	cluster Dim3
	*kernelInfo
}

// kernelInfo is what all the Functions of one kernel share.
type kernelInfo struct {
	raw      uintptr
	name     string
	params   []signature.Param // nil if they are not known
	required Dim3              // the clusters that its code asks for

	raising       sync.Mutex
	sharedLimit   atomic.Uint32 // the dynamic shared memory that the driver is known to allow
	largeClusters atomic.Bool
}

// clusters returns those that a launch will have, or zero.
func (f *Function) clusters() Dim3 {
	if f.cluster != (Dim3{}) {
		return f.cluster
	}
	return f.required
}

// WithCluster returns the same kernel, to be launched in clusters of so many blocks.
// They must divide its grid, and need compute capability 9.0.
func (f *Function) WithCluster(blocks Dim3) *Function {
	if f == nil {
		return nil
	}
	return &Function{module: f.module, cluster: blocks, kernelInfo: f.kernelInfo}
}

package sim

import (
	"math"
	"slices"
	"unsafe"

	"github.com/graphvet/graphvet/lockedgraph/driver"
	"github.com/graphvet/graphvet/lockedgraph/internal/signature"
)

// Launch is one run of a kernel. The kernel's twin does the work of the whole grid.
type Launch struct {
	Grid, Block driver.Dim3
	Args        []uint64 // must not be changed

	d *Driver
}

// Float32 returns argument i, which was made by [driver.Float32].
func (l *Launch) Float32(i int) float32 { return math.Float32frombits(uint32(l.Args[i])) }

// Float64 returns argument i, which was made by [driver.Float64].
func (l *Launch) Float64(i int) float64 { return math.Float64frombits(l.Args[i]) }

// Mem returns n elements of device memory at addr, for a kernel to read and write.
// If they are not all inside one live allocation, the kernel stops there, and every
// later call fails with [driver.ErrIllegalAddress].
func Mem[T driver.Number](l *Launch, addr uint64, n int) []T {
	var elem T
	if addr%uint64(unsafe.Alignof(elem)) != 0 {
		panic(illegalAccess{refuse(driver.ErrIllegalAddress, "%#x is not aligned for %T", addr, elem)})
	}
	return driver.View[T](l.d.access(uintptr(addr), n*int(unsafe.Sizeof(elem))))
}

// RegisterKernel makes fn the twin of the kernel with this name in any module, so
// that code which loads PTX and launches it runs unchanged. Like a kernel, fn may
// run at the same time as work on other streams, and must not call the driver.
func (d *Driver) RegisterKernel(name string, fn func(*Launch)) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.kernels[name] = fn
}

// Enqueue launches fn as a kernel: the stream queues it, or its capture records it.
func (d *Driver) Enqueue(on uintptr, fn func()) error {
	c := newCall(Call{Name: "cuLaunchKernel", Stream: on})
	return d.onStream(c, func(s *stream) error {
		return d.submitFunc(c, s, driver.NodeKernel, fn)
	})
}

// LaunchHostFunc implements [driver.Driver].
func (d *Driver) LaunchHostFunc(on uintptr, fn func()) error {
	c := newCall(Call{Name: "cuLaunchHostFunc", Stream: on})
	return d.onStream(c, func(s *stream) error {
		return d.submitFunc(c, s, driver.NodeHost, fn)
	})
}

func funcWork(kind driver.NodeType, fn func()) (work, error) {
	if fn == nil {
		return work{}, refuse(driver.ErrInvalidValue, "the function is nil")
	}
	return work{kind: kind, run: fn}, nil
}

func (d *Driver) submitFunc(c *call, s *stream, kind driver.NodeType, fn func()) error {
	w, err := funcWork(kind, fn)
	if err != nil {
		return err
	}
	return d.submit(c, s, w)
}

// LaunchKernel implements [driver.Driver].
func (d *Driver) LaunchKernel(k driver.Kernel, on uintptr) error {
	c := newCall(Call{Name: "cuLaunchKernel", Stream: on}).with(d.describeKernel(k))
	return d.onStream(c, func(s *stream) error {
		w, err := d.kernelWork(k)
		if err != nil {
			return err
		}
		return d.submit(c, s, w)
	})
}

const maxBlock = 1024

func (d *Driver) kernelWork(k driver.Kernel) (work, error) {
	f := d.functions[k.Func]
	switch {
	case k.Func == 0:
		return work{}, refuse(driver.ErrInvalidHandle, "the function is nil")
	case f == nil:
		return work{}, crashf("function %#x was unloaded, or never existed", k.Func)
	case f.params != nil && len(f.params) != len(k.Args):
		return work{}, refuse(driver.ErrInvalidValue, "kernel %q takes %d arguments, not %d", f.name, len(f.params), len(k.Args))
	case k.Grid.X == 0 || k.Block.X == 0 || k.Block.Count() > maxBlock:
		return work{}, refuse(driver.ErrInvalidValue, "grid %v or block %v is out of range", k.Grid, k.Block)
	}
	l := &Launch{Grid: k.Grid, Block: k.Block, Args: slices.Clone(k.Args), d: d}
	return work{kind: driver.NodeKernel, name: f.name, run: func() { f.twin(l) }}, nil
}

type module struct {
	image     []byte
	entries   map[string][]signature.Param // parameters by kernel name; nil for a binary image
	functions map[string]uintptr
}

type function struct {
	name   string
	params []signature.Param // nil if unknown
	image  []byte
	twin   func(*Launch)
}

// ModuleLoadData implements [driver.Driver]. Of PTX it reads only each kernel's
// name and parameters, and of a binary image nothing.
func (d *Driver) ModuleLoadData(image []byte) (uintptr, error) {
	return d.create(newCall(Call{Name: "cuModuleLoadData"}), func() (uintptr, error) {
		m := &module{image: slices.Clone(image), entries: signature.FromPTX(image), functions: map[string]uintptr{}}
		if m.entries == nil && !signature.IsBinary(image) {
			return 0, refuse(driver.ErrInvalidImage, "the image is not PTX, a cubin or a fat binary")
		}
		return d.modules.add(m), nil
	})
}

// ModuleUnload implements [driver.Driver].
func (d *Driver) ModuleUnload(handle uintptr) error {
	return d.releaseByMode(newCall(Call{Name: "cuModuleUnload"}), func() error {
		m, err := d.modules.remove(handle)
		if err != nil {
			return err
		}
		for _, h := range m.functions {
			delete(d.functions, h)
		}
		return nil
	})
}

// ModuleGetFunction implements [driver.Driver]. The kernel must have a twin.
func (d *Driver) ModuleGetFunction(handle uintptr, name string) (uintptr, error) {
	return d.create(newCall(Call{Name: "cuModuleGetFunction"}), func() (uintptr, error) {
		m, err := d.modules.get(handle)
		if err != nil {
			return 0, err
		}
		params, ok := m.entries[name]
		if !ok && m.entries != nil {
			return 0, refuse(driver.ErrNotFound, "the module has no kernel %q", name)
		}
		if d.kernels[name] == nil {
			return 0, refuse(driver.ErrNotFound, "kernel %q has no twin: give it one with RegisterKernel", name)
		}
		if m.functions[name] == 0 {
			m.functions[name] = newHandle()
			d.functions[m.functions[name]] = &function{name, params, m.image, d.kernels[name]}
		}
		return m.functions[name], nil
	})
}

package sim

import (
	"cmp"
	"encoding/binary"
	"fmt"
	"math"
	"slices"
	"unsafe"

	"github.com/graphvet/graphvet/lockedgraph/driver"
)

// Launch is one run of a kernel. The kernel's twin does the work of the whole grid.
type Launch struct {
	Grid, Block driver.Dim3
	Cluster     driver.Dim3 // zero if it has none
	SharedMem   uint32
	Args        []uint64 // must not be changed; see [Param] for a struct

	params [][]byte
	d      *Driver
}

// Param returns argument i as a T, which must hold no Go pointer. It is how a twin
// reads a struct. If T is larger than the parameter, the kernel stops as in [Mem].
func Param[T any](l *Launch, i int) (v T) {
	if int(unsafe.Sizeof(v)) > len(l.params[i]) {
		panic(illegalAccess{refuse(driver.ErrIllegalAddress, "argument %d has %d bytes, too few for a %T", i, len(l.params[i]), v)})
	}
	copy(unsafe.Slice((*byte)(unsafe.Pointer(&v)), unsafe.Sizeof(v)), l.params[i])
	return v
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

// EnqueueKernel launches the twin with this name, in one thread and with no module,
// as a library such as cuBLAS launches a kernel of its own. Unlike a function given
// to [Driver.Enqueue], it has a name and arguments that a replayer can verify and a
// watcher can follow. args are as in [driver.Kernel].
func (d *Driver) EnqueueKernel(on uintptr, name string, args ...uint64) error {
	d.mu.Lock()
	twin, handle := d.kernels[name], d.library[name]
	if twin != nil && handle == 0 {
		handle = newHandle()
		d.library[name], d.functions[handle] = handle, &function{name: name, twin: twin}
	}
	d.mu.Unlock()
	if handle == 0 {
		return driver.NewError("cuLaunchKernel", driver.ErrNotFound, fmt.Sprintf(noTwin, name))
	}
	one := driver.Dim3{X: 1}
	return d.LaunchKernel(driver.Kernel{Func: handle, Grid: one, Block: one, Args: args}, on)
}

const noTwin = "kernel %q has no twin: give it one with RegisterKernel"

// LaunchKernel implements [driver.Driver].
func (d *Driver) LaunchKernel(k driver.Kernel, on uintptr) error {
	return d.launch("cuLaunchKernel", k.Ex(), on)
}

// LaunchKernelEx implements [driver.Driver].
func (d *Driver) LaunchKernelEx(k driver.KernelEx, on uintptr) error {
	return d.launch("cuLaunchKernelEx", k, on)
}

func (d *Driver) launch(name string, k driver.KernelEx, on uintptr) error {
	c := newCall(Call{Name: name, Stream: on}).with(d.describeKernel(k))
	return d.onStream(c, func(s *stream) error {
		w, err := d.kernelWork(k)
		if err != nil {
			return err
		}
		return d.submit(c, s, w)
	})
}

func (d *Driver) kernelWork(k driver.KernelEx) (work, error) {
	f, err := d.functionOf(k.Func)
	if err == nil {
		k.Cluster = cmp.Or(k.Cluster, f.cluster)
		err = f.check(k)
	}
	if err != nil {
		return work{}, err
	}
	l := &Launch{Grid: k.Grid, Block: k.Block, Cluster: k.Cluster, SharedMem: k.SharedMem, params: f.trim(k.Params), d: d}
	for _, p := range k.Params {
		var word [8]byte
		copy(word[:], p)
		l.Args = append(l.Args, binary.LittleEndian.Uint64(word[:]))
	}
	k.Grid, k.Block, k.Params = filled(k.Grid), filled(k.Block), l.params
	if k.Cluster != (driver.Dim3{}) {
		k.Cluster = filled(k.Cluster)
	}
	return work{kind: driver.NodeKernel, params: driver.NodeParams{Name: f.name, Kernel: k}, run: func() { f.twin(l) }}, nil
}

func filled(d driver.Dim3) driver.Dim3 { return driver.Dim3{X: d.X, Y: max(d.Y, 1), Z: max(d.Z, 1)} }

const maxBlock = 1024

func (f *function) check(k driver.KernelEx) error {
	maxShared, maxCluster := f.attribute(driver.FuncMaxDynamicSharedMem), driver.PortableCluster<<f.attribute(driver.FuncLargeClusters)
	switch {
	case f.params != nil && len(f.params) != len(k.Params):
		return refuse(driver.ErrInvalidValue, "kernel %q takes %d arguments, not %d", f.name, len(f.params), len(k.Params))
	case k.Grid.X == 0 || k.Block.X == 0 || k.Block.Count() > maxBlock:
		return refuse(driver.ErrInvalidValue, "grid %v or block %v is out of range", k.Grid, k.Block)
	case k.SharedMem > uint32(maxShared):
		return refuse(driver.ErrInvalidValue, "kernel %q may have %d bytes of dynamic shared memory, not %d", f.name, maxShared, k.SharedMem)
	case k.Cluster != driver.Dim3{} && (!k.Cluster.Divides(k.Grid) || k.Cluster.Count() > maxCluster):
		return refuse(driver.ErrInvalidClusterSize, "cluster %v does not divide grid %v, or has more than %d blocks", k.Cluster, k.Grid, maxCluster)
	}
	for i, p := range f.params {
		if len(k.Params[i]) < p.Size {
			return refuse(driver.ErrInvalidValue, "kernel %q has a parameter of %d bytes, and argument %d holds %d", f.name, p.Size, i, len(k.Params[i]))
		}
	}
	return nil
}

// trim returns a copy of the bytes that the kernel gets of each argument.
func (f *function) trim(params [][]byte) [][]byte {
	params = cloneParams(params)
	for i, p := range params {
		if i < len(f.params) && f.params[i].Size != 0 {
			params[i] = p[:min(f.params[i].Size, len(p))]
		}
	}
	return params
}

func cloneParams(params [][]byte) (clone [][]byte) {
	for _, p := range params {
		clone = append(clone, slices.Clone(p))
	}
	return clone
}

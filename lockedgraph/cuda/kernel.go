package cuda

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"sync"
	"unsafe"

	"github.com/graphvet/graphvet/lockedgraph/driver"
)

func (d *device) ModuleLoadData(image []byte) (uintptr, error) {
	const logSize = 4096
	log := make([]byte, logSize)
	f := newFrame()
	options := []int32{jitErrorLog, jitErrorLogSize}
	values := []uintptr{refSlice(f, log), logSize}
	// PTX must end in a NUL. The padding also covers the driver's look at the first
	// bytes of an image that is too short to be anything.
	padded := slices.Concat(image, make([]byte, 64))
	module, err := d.create(f, cuModuleLoadDataEx, refSlice(f, padded), uintptr(len(options)), refSlice(f, options), refSlice(f, values))
	return module, explain(err, strings.TrimSpace(untilNUL(log)))
}

func (d *device) ModuleUnload(module uintptr) error {
	// Held across the call, or another load could be given the same function
	// handles before they are forgotten.
	signatures.mu.Lock()
	defer signatures.mu.Unlock()
	if err := d.call(cuModuleUnload, module); err != nil {
		return err
	}
	for function, s := range signatures.byFunction.Range {
		if s.(*signature).module == module {
			signatures.byFunction.Delete(function)
		}
	}
	return nil
}

func (d *device) ModuleGetFunction(module uintptr, name string) (uintptr, error) {
	if strings.ContainsRune(name, 0) {
		return 0, driver.NewError(cuModuleGetFunction.String(), driver.ErrNotFound, fmt.Sprintf("the module has no kernel %q", name))
	}
	f := newFrame()
	function, err := d.create(f, cuModuleGetFunction, module, f.cString(name))
	if driver.CodeOf(err) == driver.ErrNotFound {
		return 0, explain(err, fmt.Sprintf("the module has no kernel %q", name))
	}
	if err == nil {
		d.learnSignature(module, function, name)
	}
	return function, err
}

// signature is what a kernel expects. The driver reads as many arguments as that,
// and crashes if it was given fewer.
type signature struct {
	module uintptr
	name   string
	sizes  []int
	widest int
}

// signatures is for the whole process, as function handles are.
var signatures signatureTable

type signatureTable struct {
	mu         sync.Mutex // for changes
	byFunction sync.Map   // uintptr to *signature
}

func (d *device) learnSignature(module, function uintptr, name string) {
	signatures.mu.Lock()
	defer signatures.mu.Unlock()
	sizes, err := d.FuncGetParamSizes(function)
	if err != nil {
		signatures.byFunction.Delete(function)
		return
	}
	signatures.byFunction.Store(function, &signature{module, name, sizes, slices.Max(append([]int{0}, sizes...))})
}

func (d *device) FuncGetParamSizes(function uintptr) ([]int, error) {
	_, sizes, err := d.paramLayout(cuFuncGetParamInfo, function)
	return sizes, err
}

// paramLayout asks where each parameter is in a kernel's block of arguments.
func (d *device) paramLayout(sym symbol, handle uintptr) (offsets, sizes []int, err error) {
	if s := d.session.Load(); s != nil && !s.has(sym) {
		return nil, nil, driver.NewError(sym.String(), driver.ErrNotSupported, "it needs a driver for CUDA 12.4")
	}
	f := newFrame()
	defer f.free()
	for {
		switch err := d.run(f, sym, noStream, handle, uintptr(len(sizes)), f.out(0), f.out(1)); driver.CodeOf(err) {
		case 0:
			offsets, sizes = append(offsets, int(f.cells[0])), append(sizes, int(f.cells[1]))
		case driver.ErrInvalidValue: // past the last one
			return offsets, sizes, nil
		default:
			return nil, nil, err
		}
	}
}

func (d *device) FuncGetAttribute(function uintptr, attribute driver.FuncAttribute) (int, error) {
	value, err := d.create(newFrame(), cuFuncGetAttribute, uintptr(attribute), function)
	return int(int32(value)), err
}

func (d *device) FuncSetAttribute(function uintptr, attribute driver.FuncAttribute, value int) error {
	return d.call(cuFuncSetAttribute, function, uintptr(attribute), cInt(value))
}

// find returns the function's signature, or nil if it is not known.
func (t *signatureTable) find(sym symbol, function uintptr, args int) (*signature, error) {
	v, ok := t.byFunction.Load(function)
	if !ok {
		return nil, nil
	}
	s := v.(*signature)
	if len(s.sizes) != args {
		return nil, invalid(sym, fmt.Sprintf("kernel %q takes %d arguments, not %d", s.name, len(s.sizes), args))
	}
	return s, nil
}

func (t *signatureTable) check(sym symbol, k driver.Kernel) error {
	s, err := t.find(sym, k.Func, len(k.Args))
	if s != nil && s.widest > 8 {
		return invalid(sym, fmt.Sprintf("kernel %q has a parameter of %d bytes, and an argument holds 8", s.name, s.widest))
	}
	return err
}

func (t *signatureTable) checkEx(sym symbol, k driver.KernelEx) error {
	s, err := t.find(sym, k.Func, len(k.Params))
	for i, p := range k.Params {
		if len(p) == 0 {
			return invalid(sym, fmt.Sprintf("argument %d is empty", i))
		}
		if s != nil && len(p) < s.sizes[i] {
			return invalid(sym, fmt.Sprintf("kernel %q has a parameter of %d bytes, and argument %d holds %d", s.name, s.sizes[i], i, len(p)))
		}
	}
	return err
}

// checkCluster makes a node fail as a launch does.
func checkCluster(sym symbol, k driver.KernelEx) error {
	if k.Cluster != (driver.Dim3{}) && !k.Cluster.Divides(k.Grid) {
		return driver.NewError(sym.String(), driver.ErrInvalidClusterSize, fmt.Sprintf("cluster %v does not divide grid %v", k.Cluster, k.Grid))
	}
	return nil
}

// kernelParams returns the address of an array of the arguments' addresses.
func (f *frame) kernelParams(args []uint64) uintptr {
	f.values, f.params = append(f.values[:0], args...), f.params[:0]
	for i := range f.values {
		f.params = append(f.params, uintptr(unsafe.Pointer(&f.values[i])))
	}
	return refSlice(f, f.params)
}

func extent(d driver.Dim3) [3]uint32 { return [3]uint32{d.X, max(d.Y, 1), max(d.Z, 1)} }

func (d *device) LaunchKernel(k driver.Kernel, stream uintptr) error {
	if err := signatures.check(cuLaunchKernel, k); err != nil {
		return err
	}
	f := newFrame()
	defer f.free()
	g, b := extent(k.Grid), extent(k.Block)
	return d.run(f, cuLaunchKernel, stream, k.Func,
		uintptr(g[0]), uintptr(g[1]), uintptr(g[2]), uintptr(b[0]), uintptr(b[1]), uintptr(b[2]),
		uintptr(k.SharedMem), stream, f.kernelParams(k.Args), 0)
}

// wideParams is kernelParams for arguments of any size.
func (f *frame) wideParams(params [][]byte) uintptr {
	f.params = f.params[:0]
	for _, p := range params {
		f.params = append(f.params, refSlice(f, p))
	}
	return refSlice(f, f.params)
}

func (f *frame) kernelNode(k driver.KernelEx) uintptr {
	return f.ref(unsafe.Pointer(&kernelNodeParams{
		function: k.Func, grid: extent(k.Grid), block: extent(k.Block), sharedMem: k.SharedMem, params: f.wideParams(k.Params),
	}))
}

func (d *device) LaunchKernelEx(k driver.KernelEx, stream uintptr) error {
	if err := cmp.Or(signatures.checkEx(cuLaunchKernelEx, k), checkCluster(cuLaunchKernelEx, k)); err != nil {
		return err
	}
	f := newFrame()
	defer f.free()
	config := &launchConfig{grid: extent(k.Grid), block: extent(k.Block), sharedMem: k.SharedMem, stream: stream}
	if k.Cluster != (driver.Dim3{}) {
		cluster := &launchAttribute{id: attributeCluster, value: attributeValue{cluster: extent(k.Cluster)}}
		config.attributes, config.count = f.ref(unsafe.Pointer(cluster)), 1
	}
	return d.run(f, cuLaunchKernelEx, stream, f.ref(unsafe.Pointer(config)), k.Func, f.wideParams(k.Params), 0)
}

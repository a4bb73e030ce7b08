package cuda

import (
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
	params int
	widest uint64
}

// signatures is for the whole process, as function handles are.
var signatures signatureTable

type signatureTable struct {
	mu         sync.Mutex // for changes
	byFunction sync.Map   // uintptr to *signature
}

// learnSignature asks the driver, which can tell from CUDA 12.4 on.
func (d *device) learnSignature(module, function uintptr, name string) {
	if s := d.session.Load(); s == nil || !s.has(cuFuncGetParamInfo) {
		return
	}
	signatures.mu.Lock()
	defer signatures.mu.Unlock()
	f := newFrame()
	defer f.free()
	for sig := (&signature{module: module, name: name}); ; sig.params++ {
		switch driver.CodeOf(d.run(f, cuFuncGetParamInfo, noStream, function, uintptr(sig.params), f.out(0), f.out(1))) {
		case 0:
			sig.widest = max(sig.widest, f.cells[1])
		case driver.ErrInvalidValue: // past the last one
			signatures.byFunction.Store(function, sig)
			return
		default:
			signatures.byFunction.Delete(function)
			return
		}
	}
}

func (t *signatureTable) check(sym symbol, k driver.Kernel) error {
	v, ok := t.byFunction.Load(k.Func)
	if !ok {
		return nil
	}
	switch s := v.(*signature); {
	case s.params != len(k.Args):
		return invalid(sym, fmt.Sprintf("kernel %q takes %d arguments, not %d", s.name, s.params, len(k.Args)))
	case s.widest > 8:
		return invalid(sym, fmt.Sprintf("kernel %q has a parameter of %d bytes, and an argument holds 8", s.name, s.widest))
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

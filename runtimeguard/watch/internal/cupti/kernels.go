//go:build linux && (amd64 || arm64)

package cupti

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"unsafe"

	"github.com/graphvet/graphvet/internal/cudaapi"
	"github.com/graphvet/graphvet/runtimeguard/watch/internal/event"
	"github.com/graphvet/graphvet/runtimeguard/watch/internal/kernel"
)

// registry knows the code behind the handles of modules, libraries and kernels. It learns
// that from the calls that yield them, and asks the driver about any that it has missed.
type registry struct {
	mu        sync.RWMutex
	modules   map[uint64]*code
	functions map[uint64]*loadedKernel
}

// code is a module or a library. A library's module shares the library's.
type code struct {
	handle uint64
	image  *kernel.Image
}

// loadedKernel is a CUfunction or a CUkernel. It is replaced, and never changed.
type loadedKernel struct {
	name   string
	in     *code
	kernel *kernel.Kernel // nil until it is launched
}

var kernels registry

// Bounds on what is read from the program.
const (
	maxName  = 1 << 16
	maxImage = 1 << 28
	maxArgs  = 1 << 15
)

// reset is for when handles may have been destroyed unseen.
func (r *registry) reset() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.modules, r.functions = map[uint64]*code{}, map[uint64]*loadedKernel{}
}

// learn takes in a call that has succeeded.
func (r *registry) learn(d *decoder) {
	var loaded *kernel.Image
	if d.image != nil || d.path != nil {
		loaded = readImage(d)
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	switch trait := d.API.Trait; {
	case loaded != nil:
		r.modules[d.Out] = &code{d.Out, loaded}
	case d.API.Op == cudaapi.Unload:
		gone := r.module(d.Module)
		for handle, f := range r.functions {
			if f.in == gone || f.in == nil {
				delete(r.functions, handle)
			}
		}
		for handle, m := range r.modules {
			if m == gone {
				delete(r.modules, handle)
			}
		}
	case trait == event.DestroysContext, trait == event.ReleasesPrimary, trait == event.ResetsPrimary:
		for handle, f := range r.functions { // those that live on are looked at again
			r.functions[handle] = &loadedKernel{name: f.name, in: f.in}
		}
	case trait == event.Lends:
		if m := r.modules[d.Module]; m != nil && m.image != nil && d.Out != 0 {
			m.image.SetGlobal(strings.Clone(text(d.name, maxName)), d.Out)
			d.Module = m.handle
		}
	case d.name != nil:
		name, in := text(d.name, maxName), r.module(d.Module)
		if old := r.functions[d.Out]; old == nil || old.name != name || old.in != in {
			r.functions[d.Out] = &loadedKernel{name: strings.Clone(name), in: in}
		}
	case d.Module != 0:
		r.modules[d.Out] = r.module(d.Module)
	case r.functions[d.function] != nil:
		if f, old := r.functions[d.function], r.functions[d.Out]; old == nil || old.name != f.name || old.in != f.in {
			r.functions[d.Out] = f
		}
	}
}

func (r *registry) module(handle uint64) *code {
	if r.modules[handle] == nil {
		r.modules[handle] = &code{handle: handle}
	}
	return r.modules[handle]
}

// The CUDA runtime and NVIDIA's libraries give the driver a wrapper that points at a fat
// binary. Both stay where they are for as long as they are loaded.
const wrapperMagic, wrapperData = 0x466243b1, 8

// nvidias start the names of NVIDIA's libraries.
var nvidias = []string{"libcublas", "libcudnn", "libcufft", "libcurand", "libcusolver", "libcusparse", "libcutensor", "libnccl", "libnpp"}

func readImage(d *decoder) *kernel.Image {
	if d.path != nil {
		path := text(d.path, maxName)
		if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() || info.Size() > maxImage {
			return kernel.NewImage(nil)
		}
		data, _ := os.ReadFile(path) // without it, there is only no PTX
		return kernel.NewImage(data)
	}
	p := d.image
	file := filepath.Base(lib.fileOf(p))
	closed := slices.ContainsFunc(nvidias, func(prefix string) bool { return strings.HasPrefix(file, prefix) })
	wrapped := at[uint32](p, 0) == wrapperMagic
	if wrapped {
		p = at[unsafe.Pointer](p, wrapperData)
	}
	stays := closed || wrapped && file != "."
	var data []byte
	if header := unsafe.Slice((*byte)(p), kernel.FatHeader); !kernel.IsFatBinary(header) {
		data = []byte(text(p, maxImage)) // of a cubin, a few bytes
	} else if data = unsafe.Slice((*byte)(p), min(kernel.FatSize(header), maxImage)); !stays {
		data = slices.Clone(data)
	}
	image := kernel.NewImage(data)
	image.Closed = closed
	return image
}

var errOldDriver = errors.New("the driver is older than CUDA 12.4, so the memory that a kernel uses is followed only if its PTX was seen")

// find returns the kernel with the handle, or nil if the driver does not know it.
func (r *registry) find(handle uint64) *loadedKernel {
	r.mu.RLock()
	known := r.functions[handle]
	r.mu.RUnlock()
	if known != nil && known.kernel != nil {
		return known
	}
	asked, ok := lib.ask(handle)
	if !ok {
		return nil
	}
	f := &loadedKernel{name: asked.name}
	r.mu.Lock()
	if known != nil && (asked.name == "" || asked.name == known.name) {
		f.name, f.in = known.name, known.in
	} else if asked.owner != 0 {
		f.in = r.module(asked.owner)
	}
	r.mu.Unlock()
	var image *kernel.Image
	if f.in != nil {
		image = f.in.image
	}
	if f.kernel = kernel.New(f.name, asked.params, image); f.kernel.Params == nil {
		warn(errOldDriver)
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.functions[handle] = f
	return f
}

// describe adds the kernel and its accesses to a call that has one. It returns the
// scratch space, which it may have grown.
func (r *registry) describe(d *decoder, scratch []byte) []byte {
	f := r.find(d.function)
	if f == nil {
		return scratch
	}
	k := f.kernel
	if d.Kernel = f.name; f.in != nil {
		d.Module = f.in.handle
	}
	scratch = slices.Grow(scratch[:0], k.Size)[:k.Size]
	clear(scratch)
	if d.args == nil {
		copy(scratch, packedArgs(d.extra))
	} else {
		for i, p := range k.Params {
			if arg := at[*byte](d.args, uintptr(i)*8); arg != nil {
				copy(scratch[p.Offset:], unsafe.Slice(arg, p.Size))
			}
		}
	}
	d.Accesses = k.Accesses(d.Accesses, scratch, d.shape)
	return scratch
}

// packedArgs returns the buffer of arguments that a launch's "extra" list names.
func packedArgs(extra unsafe.Pointer) []byte {
	var data *byte
	var size uint64
	for i := uintptr(0); extra != nil && at[uintptr](extra, i) != extraEnd; i += 16 {
		switch key := at[uintptr](extra, i); {
		case key == extraBuffer:
			data = at[*byte](extra, i+8)
		case key == extraSize && at[uintptr](extra, i+8) != 0:
			size = *at[*uint64](extra, i+8)
		default:
			return nil
		}
	}
	if data == nil {
		return nil
	}
	return unsafe.Slice(data, min(size, maxArgs))
}

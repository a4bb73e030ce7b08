package watchsim

import (
	"fmt"
	"sync"
	"unsafe"

	"github.com/graphvet/graphvet/lockedgraph/driver"
	"github.com/graphvet/graphvet/lockedgraph/sim"
	"github.com/graphvet/graphvet/runtimeguard/watch/internal/event"
	"github.com/graphvet/graphvet/runtimeguard/watch/internal/kernel"
)

// kernels reads each of a device's kernels once.
type kernels struct{ known sync.Map }

type kernelKey struct {
	name, sizes string
	image       *byte
}

// describe adds the kernel and its accesses to a call.
func (k *kernels) describe(c *event.Call, from *sim.Kernel) {
	sizes := make([]int, len(from.Params))
	for i, p := range from.Params {
		sizes[i] = len(p)
	}
	key := kernelKey{from.Name, fmt.Sprint(sizes), unsafe.SliceData(from.Image)}
	entry, ok := k.known.Load(key)
	if !ok {
		entry, _ = k.known.LoadOrStore(key, kernel.New(from.Name, kernel.Pack(sizes), kernel.NewImage(from.Image)))
	}
	code := entry.(*kernel.Kernel)
	args := make([]byte, code.Size)
	for i, p := range code.Params {
		copy(args[p.Offset:], from.Params[i])
	}
	shape := kernel.Shape{Grid: extents(from.Grid), Block: extents(from.Block)}
	c.Kernel, c.Module, c.Accesses = from.Name, uint64(from.Module), code.Accesses(nil, args, shape)
}

func extents(d driver.Dim3) [3]uint32 { return [3]uint32{d.X, d.Y, d.Z} }

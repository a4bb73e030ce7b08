package sim

import (
	"slices"
	"unsafe"

	"github.com/graphvet/graphvet/internal/cudaapi"
	"github.com/graphvet/graphvet/lockedgraph/driver"
)

// Details is the rest of what a [Call] does: the memory, kernel and nodes that it
// names. Fields that do not apply are zero. Later releases may add more.
type Details struct {
	_ struct{}

	Context       uintptr // the device's, in which the call is made
	Current       uintptr // the context that MakeCurrent has set on the calling thread, or 0
	StreamContext uintptr // that of the call's stream; 0 if it has none, or one that this device does not know

	// Kernel is set for a launch, a kernel node and a change of one, unless the
	// kernel is a bare Go function from [Driver.Enqueue] or its handle is bad.
	Kernel *Kernel

	// Module is the one that is unloaded or, on exit, that was loaded.
	Module uintptr

	// Dst is what a copy or a memset writes, what a free gives up and, on exit, what
	// an allocation made. Src is what a copy reads. Their kinds give its direction.
	Dst, Src Span

	// Node is the node that the call names or, on exit, the one that it added to a
	// graph or a capture. Deps are the nodes that a new one depends on: for a
	// capture, on exit only.
	Node uintptr
	Deps []uintptr
	// Nodes is the result of cuGraphGetNodes, in the order in which they were added.
	Nodes []uintptr
}

// Kernel is a kernel and its arguments. None of its slices may be changed.
type Kernel struct {
	_ struct{}

	Name         string
	Func, Module uintptr // Module is 0 for [Driver.EnqueueKernel]
	Grid, Block  driver.Dim3
	Params       [][]byte // each argument, in its parameter's size, or in 8 bytes if that is not known
	Image        []byte   // of its module, as that was loaded: PTX text, a cubin or a fat binary; nil for [Driver.EnqueueKernel]
}

// Span is a range of memory.
type Span struct {
	Addr uintptr
	Size int
	Kind MemoryKind
}

// MemoryKind is where memory is, and how it was allocated.
type MemoryKind uint8

// The kinds of memory.
const (
	NoMemory      MemoryKind = iota
	DeviceMemory             // from MemAlloc, or a device address that is not allocated
	StreamOrdered            // from MemAllocAsync, in a capture or not
	PageLocked               // from MemAllocHost
	Pageable                 // any other host memory, such as Go's
)

// OnHost reports whether the memory is the host's.
func (k MemoryKind) OnHost() bool { return k == PageLocked || k == Pageable }

// call is a call in progress.
type call struct {
	Call
	details  Details
	describe func(*Details) // fills in what is known on entry, under the lock; may be nil
	detailed bool           // somebody observes the details
}

func newCall(c Call) *call { return &call{Call: c} }

func (c *call) with(describe func(*Details)) *call {
	c.describe = describe
	return c
}

// describeCall runs on entry, under the lock.
func (d *Driver) describeCall(c *call) {
	c.detailed = true
	c.details.Context, c.details.Current = d.context, d.threads[c.Thread].context
	known, _ := cudaapi.Lookup(c.Name)
	if d.streams.live[c.Stream] != nil || c.Stream == cudaapi.StreamLegacy || c.Stream == cudaapi.StreamPerThread ||
		c.Stream == 0 && (known.Arg(cudaapi.Stream) >= 0 || known.Op == cudaapi.Legacy) {
		c.details.StreamContext = d.context
	}
	if c.describe != nil {
		c.describe(&c.details)
	}
}

func (m *memory) deviceSpan(addr uintptr, size int) Span {
	if a := m.find(addr, 0); a != nil && a.ordered {
		return Span{addr, size, StreamOrdered}
	}
	return Span{addr, size, DeviceMemory}
}

func addressOf(host []byte) uintptr { return uintptr(unsafe.Pointer(unsafe.SliceData(host))) }

// side describes one side of a copy.
func (m *memory) side(host []byte, addr uintptr, size int) Span {
	switch {
	case host == nil:
		return m.deviceSpan(addr, size)
	case m.pageLocked(addressOf(host)):
		return Span{addressOf(host), size, PageLocked}
	}
	return Span{addressOf(host), size, Pageable}
}

func (d *Driver) describeCopy(cp driver.Copy) func(*Details) {
	return func(t *Details) {
		t.Dst, t.Src = d.memory.side(cp.DstHost, cp.Dst, cp.Size), d.memory.side(cp.SrcHost, cp.Src, cp.Size)
	}
}

func (d *Driver) describeFill(dst uintptr, size int) func(*Details) {
	return func(t *Details) { t.Dst = d.memory.deviceSpan(dst, size) }
}

func (d *Driver) describeFree(addr uintptr) func(*Details) {
	return func(t *Details) {
		if a := d.memory.find(addr, 0); a != nil && a.addr == addr {
			t.Dst = d.memory.deviceSpan(addr, a.size)
		}
	}
}

func (d *Driver) describeKernel(k driver.KernelEx) func(*Details) {
	return func(t *Details) {
		if f := d.functions[k.Func]; f != nil {
			t.Kernel = &Kernel{Name: f.name, Func: k.Func, Module: f.module, Grid: k.Grid, Block: k.Block, Params: f.trim(k.Params), Image: f.image}
		}
	}
}

// describeNode notes the node that the call has added to g.
func (d *Driver) describeNode(c *call, g *graph, index int) {
	if !c.detailed {
		return
	}
	handles := d.nodeHandles(g)
	c.details.Node, c.details.Deps = handles[index], nil
	for _, dep := range g.nodes[index].deps {
		c.details.Deps = append(c.details.Deps, handles[dep])
	}
	c.details.Deps = slices.Clip(c.details.Deps)
}

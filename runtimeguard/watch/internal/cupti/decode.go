package cupti

import (
	"unsafe"

	"github.com/graphvet/graphvet/runtimeguard/watch/internal/event"
	"github.com/graphvet/graphvet/runtimeguard/watch/internal/kernel"
)

// decoder fills in a call from its parameters. It holds those that mean something only together.
type decoder struct {
	*event.Call
	succeeded bool // results are read only then

	target, source, unit, pitch, rows, count uint64
	from, to, targets, sources, sizes        unsafe.Pointer // arrays of count

	function    uint64
	shape       kernel.Shape
	dims        int
	args, extra unsafe.Pointer

	name, image, path unsafe.Pointer
}

func at[T any](p unsafe.Pointer, offset uintptr) T { return *(*T)(unsafe.Add(p, offset)) }

func (d *decoder) decode(l *layout, params unsafe.Pointer) {
	if params == nil {
		return
	}
	d.unit, d.rows = 1, 1
	for _, f := range l.fields {
		if f.kind < out {
			d.value(f.kind, unsafe.Add(params, f.offset))
		} else if p := at[unsafe.Pointer](params, f.offset); p != nil {
			d.pointer(f.kind, p)
			if d.succeeded {
				d.result(f.kind, p)
			}
		}
	}
	if d.target|d.source != 0 {
		d.AddRows(event.Write, d.target, d.Size*d.unit, d.pitch, d.rows)
		d.Add(event.Read, d.source, d.Size)
		d.Size = 0
	}
	d.Size *= d.rows
	d.From, d.Nodes = d.list(d.from), d.list(d.to)
	if d.targets != nil && d.sources != nil && d.sizes != nil {
		for i, size := range d.list(d.sizes) {
			d.Add(event.Write, d.list(d.targets)[i], size)
			d.Add(event.Read, d.list(d.sources)[i], size)
		}
	}
}

// maxList is more than any array that the driver would accept.
const maxList = 1 << 24

func (d *decoder) list(p unsafe.Pointer) []uint64 {
	if p == nil || d.count > maxList {
		return nil
	}
	return unsafe.Slice((*uint64)(p), d.count)
}

func (d *decoder) value(k kind, p unsafe.Pointer) {
	switch k {
	case mode:
		d.Mode = at[uint32](p, 0)
	case flags, device:
		d.Flags = at[uint32](p, 0)
	case dim:
		if d.dims++; d.dims <= 3 {
			d.shape.Grid[d.dims-1] = at[uint32](p, 0)
		} else {
			d.shape.Block[d.dims-4] = at[uint32](p, 0)
		}
	case fill8, fill16, fill32:
		d.unit = uint64(k.size())
	default:
		*d.word(k) = at[uint64](p, 0)
	}
}

// word returns where a parameter of eight bytes goes.
func (d *decoder) word(k kind) *uint64 {
	switch k {
	case stream:
		return &d.Stream
	case cudaEvent:
		return &d.Event
	case lastEvent:
		return &d.LastEvent
	case graph:
		return &d.Graph
	case child:
		return &d.Child
	case exec:
		return &d.Exec
	case node:
		return &d.Node
	case context:
		return &d.Target
	case module:
		return &d.Module
	case function:
		return &d.function
	case address:
		return &d.Addr
	case target:
		return &d.target
	case source:
		return &d.source
	case size:
		return &d.Size
	case pitch:
		return &d.pitch
	case height:
		return &d.rows
	}
	return &d.count
}

func (d *decoder) result(k kind, p unsafe.Pointer) {
	switch k {
	case out:
		d.Out = at[uint64](p, 0)
	case lent:
		d.Lent = at[uint64](p, 0)
	case lentAny:
		d.Lent = event.AnyGraph
	case sizeOut:
		d.Size = at[uint64](p, 0)
	case countOut:
		d.count = at[uint64](p, 0)
	case allocNode:
		d.Addr, d.Size = at[uint64](p, allocAddress), at[uint64](p, allocSize)
	}
}

func (d *decoder) pointer(k kind, p unsafe.Pointer) {
	switch k {
	case modePointer:
		d.Mode = at[uint32](p, 0)
	case launch:
		d.shape, d.Stream = at[kernel.Shape](p, 0), at[uint64](p, launchStream)
	case args:
		d.args = p
	case extra:
		d.extra = p
	case from:
		d.from = p
	case to:
		d.to = p
	case targets:
		d.targets = p
	case sources:
		d.sources = p
	case sizes:
		d.sizes = p
	case name:
		d.name = p
	case image:
		d.image = p
	case path:
		d.path = p
	case buffer:
		d.Size = at[uint64](p, bufferSize)
	case copy2D:
		d.copy(p, &layout2D)
	case copy3D:
		d.copy(p, &layout3D)
	case memset:
		d.AddRows(event.Write, at[uint64](p, 0), at[uint64](p, memsetWidth)*uint64(at[uint32](p, memsetUnit)), at[uint64](p, memsetPitch), at[uint64](p, memsetHeight))
	case kernelNode:
		d.shape, d.args, d.extra = at[kernel.Shape](p, kernelShape), at[unsafe.Pointer](p, kernelArgs), at[unsafe.Pointer](p, kernelExtra)
		if d.function = at[uint64](p, 0); d.function == 0 {
			d.function = at[uint64](p, kernelHandle)
		}
	case nodeParams:
		d.node(at[uint32](p, 0), unsafe.Add(p, nodeUnion))
	}
}

// node reads the union in a CUgraphNodeParams.
func (d *decoder) node(typ uint32, p unsafe.Pointer) {
	switch typ {
	case nodeKernel:
		d.NodeWork = event.Kernel
		d.pointer(kernelNode, p)
	case nodeCopy:
		d.NodeWork = event.Copy
		d.pointer(copy3D, unsafe.Add(p, nodeCopyParams))
	case nodeSet:
		d.NodeWork = event.Fill
		d.pointer(memset, p)
	case nodeChild:
		d.NodeWork, d.Child = event.ChildGraph, at[uint64](p, 0)
	case nodeHost, nodeSignal:
		d.NodeWork = event.Signal
	case nodeSemaphoreWait, nodeMemoryOps:
		d.NodeWork = event.Gate
	case nodeEventWait:
		d.NodeWork, d.Event = event.AwaitsEvent, at[uint64](p, 0)
	case nodeEventRecord:
		d.NodeWork, d.Event = event.RecordsEvent, at[uint64](p, 0)
	case nodeAlloc:
		if d.succeeded {
			d.result(allocNode, p)
		}
	case nodeConditional:
		if d.succeeded {
			d.result(lentAny, p)
		}
	}
}

// copy reads a copy of rows. Of one with several planes it reads the first.
func (d *decoder) copy(p unsafe.Pointer, l *copyLayout) {
	width, rows := at[uint64](p, l.width), at[uint64](p, l.width+8)
	if l.planes && at[uint64](p, l.width+16) == 0 {
		return
	}
	for i, use := range [...]event.Use{event.Write, event.Read} {
		end := unsafe.Add(p, l.target*uintptr(1-i))
		var base uint64
		switch at[uint32](end, l.typ) {
		case memoryHost:
			base = at[uint64](end, l.typ+copyHost)
		case memoryDevice, memoryUnified:
			base = at[uint64](end, l.typ+copyDevice)
		default:
			continue
		}
		pitch, row := at[uint64](end, l.pitch), at[uint64](end, 8)
		if l.planes {
			row += at[uint64](end, 16) * at[uint64](end, l.pitch+8)
		}
		d.AddRows(use, base+at[uint64](end, 0)+row*pitch, width, pitch, rows)
	}
}

// text reads a C string of at most limit bytes, without copying it.
func text(p unsafe.Pointer, limit uintptr) string {
	n := uintptr(0)
	for p != nil && n < limit && at[byte](p, n) != 0 {
		n++
	}
	return unsafe.String((*byte)(p), n)
}

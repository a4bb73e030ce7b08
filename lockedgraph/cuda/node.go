package cuda

import (
	"bytes"
	"cmp"
	"slices"
	"unsafe"

	"github.com/graphvet/graphvet/lockedgraph/driver"
)

func (d *device) GraphNodeGetParams(node uintptr) (p driver.NodeParams, err error) {
	if p.Type, err = d.GraphNodeGetType(node); err != nil {
		return p, err
	}
	switch p.Type {
	case driver.NodeKernel:
		err = d.readKernelNode(node, &p)
	case driver.NodeMemcpy:
		var c memcpy3D
		err = d.read(cuGraphMemcpyNodeGetParams, unsafe.Pointer(&c), node)
		p.Dst, p.Src, p.Size = c.dst.address(), c.src.address(), int(c.width*max(c.height, 1)*max(c.depth, 1))
		p.Layout = widen(append(append(c.dst.layout(), c.src.layout()...), c.height, c.depth)...)
	case driver.NodeMemset:
		var s memsetNodeParams
		err = d.read(cuGraphMemsetNodeGetParams, unsafe.Pointer(&s), node)
		p.Dst, p.Value, p.Size = s.dst, s.value, int(uintptr(s.elementSize)*s.width*max(s.height, 1))
		p.Layout = widen(uintptr(s.elementSize), s.pitch, s.height)
	case driver.NodeMemAlloc:
		var a allocNodeParams
		err = d.read(cuGraphMemAllocNodeGetParams, unsafe.Pointer(&a), node)
		p.Dst, p.Size = a.addr, int(a.size)
	case driver.NodeMemFree:
		err = d.read(cuGraphMemFreeNodeGetParams, unsafe.Pointer(&p.Dst), node)
	}
	return p, err
}

// read makes a call whose last argument points to its result.
func (d *device) read(sym symbol, result unsafe.Pointer, args ...uintptr) error {
	f := newFrame()
	defer f.free()
	return d.run(f, sym, noStream, append(args, f.ref(result))...)
}

func (s *memcpySide) address() uintptr {
	if s.memoryType == memoryTypeHost {
		return s.host
	}
	return s.device
}

func (s *memcpySide) layout() []uintptr { return append(s.origin[:], s.array, s.pitch, s.height) }

func widen(numbers ...uintptr) (wide []uint64) {
	for _, n := range numbers {
		wide = append(wide, uint64(n))
	}
	return wide
}

func dim3(d [3]uint32) driver.Dim3 { return driver.Dim3{X: d[0], Y: d[1], Z: d[2]} }

func (d *device) GraphSummarize(graph uintptr) (sum driver.GraphSummary, err error) {
	err = d.summarize(graph, &sum)
	return sum, err
}

func (d *device) summarize(graph uintptr, sum *driver.GraphSummary) error {
	nodes, err := d.GraphGetNodes(graph, nil)
	if err != nil {
		return err
	}
	sum.Clusters = slices.Grow(sum.Clusters, len(nodes))
	attribute, alloc := new(attributeValue), new(allocNodeParams)
	for _, node := range nodes {
		kind, err := d.GraphNodeGetType(node)
		switch {
		case err != nil:
		case kind == driver.NodeKernel:
			var cluster driver.Dim3
			cluster, err = d.clusterOf(node, attribute)
			sum.Clusters = append(sum.Clusters, cluster)
		case kind == driver.NodeMemAlloc:
			err = d.read(cuGraphMemAllocNodeGetParams, unsafe.Pointer(alloc), node)
			sum.Allocations = append(sum.Allocations, driver.Allocation{Addr: alloc.addr, Size: int(alloc.size)})
		case kind == driver.NodeGraph:
			var child uint64
			if child, err = d.get(cuGraphChildGraphNodeGetGraph, noStream, node); err == nil {
				err = d.summarize(uintptr(child), sum)
			}
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (d *device) clusterOf(node uintptr, buf *attributeValue) (driver.Dim3, error) {
	f := newFrame()
	defer f.free()
	buf.cluster = [3]uint32{}
	err := d.run(f, cuGraphKernelNodeGetAttribute, noStream, node, attributeCluster, f.ref(unsafe.Pointer(buf)))
	if code := driver.CodeOf(err); code == driver.ErrInvalidValue || code == driver.ErrNotSupported { // some devices have none
		return driver.Dim3{}, nil
	}
	return dim3(buf.cluster), err
}

func (d *device) readKernelNode(node uintptr, p *driver.NodeParams) error {
	var k kernelNodeResult
	if err := d.read(cuGraphKernelNodeGetParams, unsafe.Pointer(&k), node); err != nil {
		return err
	}
	p.Kernel = driver.KernelEx{Func: k.function, Grid: dim3(k.grid), Block: dim3(k.block), SharedMem: k.sharedMem}
	cluster, err := d.clusterOf(node, new(attributeValue))
	if err != nil {
		return err
	}
	p.Kernel.Cluster = cluster

	// A library may have launched a CUkernel, which belongs to no context, in place of a CUfunction.
	getName := cuFuncGetName
	offsets, sizes, err := d.paramLayout(cuFuncGetParamInfo, k.function)
	if k.function == 0 || driver.CodeOf(err) == driver.ErrInvalidHandle {
		getName, p.Kernel.Func = cuKernelGetName, cmp.Or(k.kernel, k.function)
		offsets, sizes, err = d.paramLayout(cuKernelGetParamInfo, p.Kernel.Func)
	}
	if err != nil {
		return err
	}
	for i, size := range sizes {
		at := k.argument(i, offsets[i])
		if at == nil {
			return driver.NewError(cuGraphKernelNodeGetParams.String(), driver.ErrNotSupported, "the node does not show its arguments")
		}
		p.Kernel.Params = append(p.Kernel.Params, bytes.Clone(unsafe.Slice((*byte)(at), size)))
	}
	f := newFrame()
	defer f.free()
	err = d.run(f, getName, noStream, f.outPointer(), p.Kernel.Func)
	p.Name = goString(f.pointer)
	return err
}

// argument finds an argument in whichever of its two forms the kernel was launched.
func (k *kernelNodeResult) argument(index, offset int) unsafe.Pointer {
	if k.params != nil {
		return unsafe.Slice(k.params, index+1)[index]
	}
	// A list of keys and values. A key is a small number, and must not be read as a pointer.
	const word = unsafe.Sizeof(uintptr(0))
	for at := unsafe.Pointer(k.extra); at != nil && *(*uintptr)(at) != extraEnd; at = unsafe.Add(at, 2*word) {
		if *(*uintptr)(at) == extraBuffer {
			return unsafe.Add(*(*unsafe.Pointer)(unsafe.Add(at, word)), offset)
		}
	}
	return nil
}

package cuda

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"unsafe"

	"github.com/graphvet/graphvet/internal/cudaapi"
	"github.com/graphvet/graphvet/lockedgraph/driver"
)

func (d *device) GraphCreate() (uintptr, error) { return d.create(newFrame(), cuGraphCreate, 0) }

func (d *device) GraphDestroy(graph uintptr) error { return d.call(cuGraphDestroy, graph) }

func (d *device) GraphClone(graph uintptr) (uintptr, error) {
	return d.create(newFrame(), cuGraphClone, graph)
}

// addNode makes one of the cuGraphAdd calls, and frees f.
func (d *device) addNode(f *frame, sym symbol, graph uintptr, deps []uintptr, rest ...uintptr) (uintptr, error) {
	return d.create(f, sym, append([]uintptr{graph, refSlice(f, deps), uintptr(len(deps))}, rest...)...)
}

func (d *device) GraphAddEmptyNode(graph uintptr, deps []uintptr) (uintptr, error) {
	return d.addNode(newFrame(), cuGraphAddEmptyNode, graph, deps)
}

func (d *device) GraphAddKernelNode(graph uintptr, deps []uintptr, k driver.Kernel) (uintptr, error) {
	return d.GraphAddKernelNodeEx(graph, deps, k.Ex())
}

func (d *device) GraphAddKernelNodeEx(graph uintptr, deps []uintptr, k driver.KernelEx) (uintptr, error) {
	if err := signatures.checkEx(cuGraphAddKernelNode, k); err != nil {
		return 0, err
	}
	if err := checkCluster(cuGraphAddKernelNode, k); err != nil {
		return 0, err
	}
	f := newFrame()
	node, err := d.addNode(f, cuGraphAddKernelNode, graph, deps, f.kernelNode(k))
	if err != nil || k.Cluster == (driver.Dim3{}) {
		return node, err
	}
	f = newFrame()
	defer f.free()
	value := &attributeValue{cluster: extent(k.Cluster)}
	if err := d.run(f, cuGraphKernelNodeSetAttribute, noStream, node, attributeCluster, f.ref(unsafe.Pointer(value))); err != nil {
		return 0, errors.Join(err, d.call(cuGraphDestroyNode, node))
	}
	return node, nil
}

func (d *device) GraphAddMemcpyNode(graph uintptr, deps []uintptr, c driver.Copy) (uintptr, error) {
	if err := checkCopy(cuGraphAddMemcpyNode, c); err != nil {
		return 0, err
	}
	f := newFrame()
	side := func(host []byte, addr uintptr) memcpySide {
		if host != nil {
			return memcpySide{memoryType: memoryTypeHost, host: refSlice(f, host)}
		}
		return memcpySide{memoryType: memoryTypeDevice, device: addr}
	}
	p := &memcpy3D{src: side(c.SrcHost, c.Src), dst: side(c.DstHost, c.Dst), width: uintptr(c.Size), height: 1, depth: 1}
	return d.addNode(f, cuGraphAddMemcpyNode, graph, deps, f.ref(unsafe.Pointer(p)), d.context())
}

func (d *device) GraphAddMemsetNode(graph uintptr, deps []uintptr, dst uintptr, value byte, size int) (uintptr, error) {
	if size <= 0 {
		return 0, badSize(cuGraphAddMemsetNode, size)
	}
	f := newFrame()
	p := &memsetNodeParams{dst: dst, value: uint32(value), elementSize: 1, width: uintptr(size), height: 1}
	return d.addNode(f, cuGraphAddMemsetNode, graph, deps, f.ref(unsafe.Pointer(p)), d.context())
}

func (d *device) GraphAddChildGraphNode(graph uintptr, deps []uintptr, child uintptr) (uintptr, error) {
	if child == graph {
		return 0, invalid(cuGraphAddChildGraphNode, "a graph cannot be its own child")
	}
	return d.addNode(newFrame(), cuGraphAddChildGraphNode, graph, deps, child)
}

// list reads a list of unknown length, in one call if there is room to spare.
// read is given the room to fill, or 0 to count, and returns the length.
func list(room int, read func(room int) (int, error)) (int, error) {
	if room > 0 {
		if n, err := read(room); err != nil || n < room {
			return n, err
		}
	}
	n, err := read(0)
	if err != nil || n <= room {
		return n, err
	}
	return read(n + 1) // the buffers grow to have a spare place next time
}

func resize(s []uintptr, n int) []uintptr { return slices.Grow(s[:0], n)[:n] }

func (d *device) GraphGetNodes(graph uintptr, buf []uintptr) ([]uintptr, error) {
	f := newFrame()
	defer f.free()
	n, err := list(cap(buf), func(room int) (int, error) {
		buf = resize(buf, room)
		err := d.run(f, cuGraphGetNodes, noStream, graph, refSlice(f, buf), f.inOut(0, uint64(room)))
		return int(f.cells[0]), err
	})
	if err != nil {
		return nil, err
	}
	return buf[:n], nil
}

func (d *device) GraphGetEdges(graph uintptr, from, to []uintptr) (_, _ []uintptr, err error) {
	s := d.session.Load()
	if s == nil {
		return nil, nil, notOpen(cuGraphGetEdges)
	}
	f := newFrame()
	defer f.free()
	n, err := list(min(cap(from), cap(to)), func(room int) (_ int, err error) {
		from, to = resize(from, room), resize(to, room)
		count := f.inOut(0, uint64(room))
		if s.has(cuGraphGetEdgesV2) {
			// Edges with data of their own are refused unless there is a place for it.
			f.params = resize(f.params, room)
			err = d.run(f, cuGraphGetEdgesV2, noStream, graph, refSlice(f, from), refSlice(f, to), refSlice(f, f.params), count)
		} else {
			err = d.run(f, cuGraphGetEdges, noStream, graph, refSlice(f, from), refSlice(f, to), count)
		}
		return int(f.cells[0]), err
	})
	if err != nil {
		return nil, nil, err
	}
	return from[:n], to[:n], nil
}

func (d *device) GraphNodeGetType(node uintptr) (driver.NodeType, error) {
	kind, err := d.get(cuGraphNodeGetType, noStream, node)
	return driver.NodeType(kind), err
}

func (d *device) GraphDebugDotPrint(graph uintptr, flags driver.DotFlags) ([]byte, error) {
	file, err := os.CreateTemp("", "graph-*.dot") // the driver writes only to a path
	if err != nil {
		return nil, fmt.Errorf("%v: %w", cuGraphDebugDotPrint, err)
	}
	defer os.Remove(file.Name())
	file.Close()
	f := newFrame()
	defer f.free()
	if err := d.run(f, cuGraphDebugDotPrint, noStream, graph, f.cString(file.Name()), uintptr(flags)); err != nil {
		return nil, err
	}
	return os.ReadFile(file.Name())
}

func (d *device) GraphInstantiate(graph uintptr) (uintptr, error) {
	return d.GraphInstantiateWithFlags(graph, 0)
}

func (d *device) GraphInstantiateWithFlags(graph uintptr, flags driver.InstantiateFlags) (uintptr, error) {
	return d.create(newFrame(), cuGraphInstantiateWithFlags, graph, uintptr(flags))
}

// updateRefusals is by CUgraphExecUpdateResult.
var updateRefusals = map[uint32]string{
	2: "the topology changed",
	3: "a node's type changed",
	4: "a kernel's function changed",
	5: "a node's parameters changed in an unsupported way",
	6: "a node cannot be updated",
	7: "a kernel's function changed in an unsupported way",
	8: "a node's attributes changed",
}

func (d *device) GraphExecUpdate(exec, graph uintptr) error {
	f := newFrame()
	defer f.free()
	// The three cells are a CUgraphExecUpdateResultInfo, whose first field is the result.
	if err := d.run(f, cuGraphExecUpdate, noStream, exec, graph, f.out(0)); err != nil {
		return explain(err, updateRefusals[uint32(f.cells[0])])
	}
	return nil
}

func (d *device) GraphExecKernelNodeSetParams(exec, node uintptr, k driver.KernelEx) error {
	if err := signatures.checkEx(cuGraphExecKernelNodeSetParams, k); err != nil {
		return err
	}
	f := newFrame()
	defer f.free()
	return d.run(f, cuGraphExecKernelNodeSetParams, noStream, exec, node, f.kernelNode(k))
}

func (d *device) GraphUpload(exec, stream uintptr) error {
	return d.callOn(stream, cuGraphUpload, exec, stream)
}

// GraphLaunch is the call that a program makes most, so its usual case is written out.
func (d *device) GraphLaunch(exec, stream uintptr) error {
	if s := d.session.Load(); s != nil && stream > cudaapi.StreamPerThread {
		args := [2]uintptr{exec, stream}
		if code := driver.Code(int32(callC(s.addrs[cuGraphLaunch], onStack(&args)))); code != driver.ErrInvalidContext {
			return s.check(cuGraphLaunch, code)
		}
	}
	return d.callOn(stream, cuGraphLaunch, exec, stream)
}

func (d *device) GraphExecDestroy(exec uintptr) error { return d.call(cuGraphExecDestroy, exec) }

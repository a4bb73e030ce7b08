package sim

import (
	"bytes"
	"fmt"
	"slices"

	"github.com/graphvet/graphvet/lockedgraph/driver"
)

// work is what a node does, or a stream does once.
type work struct {
	kind    driver.NodeType
	run     func()            // called without the lock; nil does nothing
	params  driver.NodeParams // all but its Type
	details string            // for a verbose DOT description
	route   [2]bool           // of a copy: whether each side is host memory
	child   []node
	alloc   *allocation // that the node allocates or frees
}

// node is never changed, so graphs and executables share them. A node's
// dependencies come before it.
type node struct {
	work
	deps []int
}

type graph struct {
	nodes   []node
	handles []uintptr // of the first nodes: they are made when first asked for
	execs   int       // executables that were made from it and still exist
	sources []*graph  // that it was cloned from or embeds: the driver keeps links to them
	gone    bool
}

type nodeRef struct {
	graph *graph
	index int
}

func (g *graph) add(w work, deps []int) int {
	g.nodes = append(g.nodes, node{w, deps})
	return len(g.nodes) - 1
}

func (g *graph) snapshot() []node { return slices.Clip(g.nodes) }

// leaves returns the nodes on which none depends.
func (g *graph) leaves() (leaves []int) {
	needed := make([]bool, len(g.nodes))
	for i, n := range slices.Backward(g.nodes) {
		if !needed[i] {
			leaves = append(leaves, i)
		}
		for _, dep := range n.deps {
			needed[dep] = true
		}
	}
	return leaves
}

func ownsMemory(nodes []node) bool {
	return slices.ContainsFunc(nodes, func(n node) bool { return n.alloc != nil })
}

func runAll(nodes []node) {
	for _, n := range nodes {
		if n.run != nil {
			n.run()
		}
	}
}

func (d *Driver) nodeHandles(g *graph) []uintptr {
	for i := len(g.handles); i < len(g.nodes); i++ {
		g.handles = append(g.handles, newHandle())
		d.nodes[g.handles[i]] = nodeRef{g, i}
	}
	return g.handles
}

func (d *Driver) forgetNodes(g *graph) {
	for _, h := range g.handles {
		delete(d.nodes, h)
	}
}

func (d *Driver) onGraph(c *call, body func(*graph) error) error {
	return d.do(c, func() error {
		g, err := d.graphs.get(c.Graph)
		if err != nil {
			return err
		}
		return body(g)
	})
}

// GraphCreate implements [driver.Driver].
func (d *Driver) GraphCreate() (uintptr, error) {
	return d.create(newCall(Call{Name: "cuGraphCreate"}), func() (uintptr, error) { return d.graphs.add(&graph{}), nil })
}

// GraphDestroy implements [driver.Driver].
func (d *Driver) GraphDestroy(handle uintptr) error {
	return d.release(newCall(Call{Name: "cuGraphDestroy", Graph: handle}), func() error {
		g, err := d.graphs.remove(handle)
		if err != nil {
			return err
		}
		d.forgetNodes(g)
		g.sources, g.gone = nil, true
		return nil
	})
}

var errOwnsMemory = refuse(driver.ErrNotSupported, "the graph allocates or frees memory")

// GraphClone implements [driver.Driver].
func (d *Driver) GraphClone(handle uintptr) (uintptr, error) {
	c := newCall(Call{Name: "cuGraphClone", Graph: handle})
	err := d.onGraph(c, func(g *graph) error {
		if ownsMemory(g.nodes) {
			return errOwnsMemory
		}
		c.Out = d.graphs.add(&graph{nodes: g.snapshot(), sources: []*graph{g}})
		return nil
	})
	return c.Out, err
}

func (d *Driver) addNode(c *call, deps []uintptr, build func() (work, error)) (uintptr, error) {
	c.details.Deps = slices.Clone(deps)
	err := d.onGraph(c, func(g *graph) error {
		var indexes []int
		for _, h := range deps {
			ref, ok := d.nodes[h]
			switch {
			case !ok && h != 0:
				return crashf("node %#x was destroyed, or never existed", h)
			case ref.graph != g:
				return refuse(driver.ErrInvalidValue, "dependency %#x is not a node of this graph", h)
			case slices.Contains(indexes, ref.index):
				return refuse(driver.ErrInvalidValue, "dependency %#x is given twice", h)
			}
			indexes = append(indexes, ref.index)
		}
		w, err := build()
		if err == nil {
			i := g.add(w, indexes)
			c.Out = d.nodeHandles(g)[i]
			d.describeNode(c, g, i)
		}
		return err
	})
	return c.Out, err
}

// GraphAddEmptyNode implements [driver.Driver].
func (d *Driver) GraphAddEmptyNode(handle uintptr, deps []uintptr) (uintptr, error) {
	return d.addNode(newCall(Call{Name: "cuGraphAddEmptyNode", Graph: handle}), deps,
		func() (work, error) { return work{kind: driver.NodeEmpty}, nil })
}

// GraphAddKernelNode implements [driver.Driver].
func (d *Driver) GraphAddKernelNode(handle uintptr, deps []uintptr, k driver.Kernel) (uintptr, error) {
	return d.GraphAddKernelNodeEx(handle, deps, k.Ex())
}

// GraphAddKernelNodeEx implements [driver.Driver].
func (d *Driver) GraphAddKernelNodeEx(handle uintptr, deps []uintptr, k driver.KernelEx) (uintptr, error) {
	return d.addNode(newCall(Call{Name: "cuGraphAddKernelNode", Graph: handle}).with(d.describeKernel(k)), deps,
		func() (work, error) { return d.kernelWork(k) })
}

// GraphAddHostNode implements [driver.Driver].
func (d *Driver) GraphAddHostNode(handle uintptr, deps []uintptr, fn func()) (uintptr, error) {
	return d.addNode(newCall(Call{Name: "cuGraphAddHostNode", Graph: handle}), deps,
		func() (work, error) { return funcWork(driver.NodeHost, fn) })
}

// GraphAddMemcpyNode implements [driver.Driver].
func (d *Driver) GraphAddMemcpyNode(handle uintptr, deps []uintptr, cp driver.Copy) (uintptr, error) {
	c := d.copyCall("cuGraphAddMemcpyNode", cp)
	c.Graph = handle
	return d.addNode(c, deps, func() (work, error) {
		if cp.Size == 0 {
			return work{}, errEmptyNode
		}
		return d.copyWork(cp)
	})
}

var errEmptyNode = refuse(driver.ErrInvalidValue, "the size is 0")

// GraphAddMemsetNode implements [driver.Driver].
func (d *Driver) GraphAddMemsetNode(handle uintptr, deps []uintptr, dst uintptr, value byte, size int) (uintptr, error) {
	c := newCall(Call{Name: "cuGraphAddMemsetNode", Graph: handle, Addr: dst, Size: size}).with(d.describeFill(dst, size))
	return d.addNode(c, deps, func() (work, error) {
		if size == 0 {
			return work{}, errEmptyNode
		}
		return d.fillWork(dst, value, size)
	})
}

// GraphAddChildGraphNode implements [driver.Driver].
func (d *Driver) GraphAddChildGraphNode(handle uintptr, deps []uintptr, child uintptr) (uintptr, error) {
	return d.addNode(newCall(Call{Name: "cuGraphAddChildGraphNode", Graph: handle, Child: child}), deps, func() (work, error) {
		g, err := d.graphs.get(child)
		switch {
		case err != nil:
			return work{}, err
		case child == handle:
			return work{}, refuse(driver.ErrInvalidValue, "a graph cannot be its own child")
		case ownsMemory(g.nodes):
			return work{}, errOwnsMemory
		}
		parent, nodes := d.graphs.live[handle], g.snapshot()
		parent.sources = append(parent.sources, g)
		return work{kind: driver.NodeGraph, child: nodes, run: func() { runAll(nodes) }}, nil
	})
}

// GraphGetNodes implements [driver.Driver].
func (d *Driver) GraphGetNodes(handle uintptr, buf []uintptr) (nodes []uintptr, err error) {
	c := newCall(Call{Name: "cuGraphGetNodes", Graph: handle})
	err = d.onGraph(c, func(g *graph) error {
		nodes = append(buf[:0], d.nodeHandles(g)...)
		c.details.Nodes = slices.Clip(g.handles)
		return nil
	})
	return nodes, err
}

// GraphGetEdges implements [driver.Driver].
func (d *Driver) GraphGetEdges(handle uintptr, fromBuf, toBuf []uintptr) (from, to []uintptr, err error) {
	err = d.onGraph(newCall(Call{Name: "cuGraphGetEdges", Graph: handle}), func(g *graph) error {
		handles := d.nodeHandles(g)
		from, to = fromBuf[:0], toBuf[:0]
		for i, n := range g.nodes {
			for _, dep := range n.deps {
				from, to = append(from, handles[dep]), append(to, handles[i])
			}
		}
		return nil
	})
	return from, to, err
}

func (d *Driver) nodeOf(handle uintptr) (nodeRef, error) {
	ref, ok := d.nodes[handle]
	switch {
	case ok:
		return ref, nil
	case handle == 0:
		return ref, refuse(driver.ErrInvalidValue, "the node is nil")
	}
	return ref, crashf("node %#x was destroyed, or never existed", handle)
}

func (d *Driver) onNode(c *call, handle uintptr, read func(node) error) error {
	c.details.Node = handle
	return d.do(c, func() error {
		ref, err := d.nodeOf(handle)
		if err != nil {
			return err
		}
		return read(ref.graph.nodes[ref.index])
	})
}

// GraphNodeGetType implements [driver.Driver].
func (d *Driver) GraphNodeGetType(handle uintptr) (driver.NodeType, error) {
	c := newCall(Call{Name: "cuGraphNodeGetType"})
	err := d.onNode(c, handle, func(n node) error {
		c.Out = uintptr(n.kind)
		return nil
	})
	return driver.NodeType(c.Out), err
}

// GraphNodeGetParams implements [driver.Driver]. A function from [Driver.Enqueue]
// shows as a kernel with no name and no arguments.
func (d *Driver) GraphNodeGetParams(handle uintptr) (p driver.NodeParams, err error) {
	err = d.onNode(newCall(Call{Name: "cuGraphNodeGetParams"}), handle, func(n node) error {
		p = n.params
		p.Type, p.Kernel.Params = n.kind, cloneParams(p.Kernel.Params)
		return nil
	})
	return p, err
}

// GraphSummarize implements [driver.Driver].
func (d *Driver) GraphSummarize(handle uintptr) (sum driver.GraphSummary, err error) {
	err = d.onGraph(newCall(Call{Name: "cuGraphKernelNodeGetAttribute", Graph: handle}), func(g *graph) error {
		sum.Clusters = clustersOf(g.nodes)
		for _, n := range g.nodes { // a child graph cannot allocate
			if n.kind == driver.NodeMemAlloc {
				sum.Allocations = append(sum.Allocations, driver.Allocation{Addr: n.params.Dst, Size: n.params.Size})
			}
		}
		return nil
	})
	return sum, err
}

func clustersOf(nodes []node) (clusters []driver.Dim3) {
	for _, n := range nodes {
		if n.kind == driver.NodeKernel {
			clusters = append(clusters, n.params.Kernel.Cluster)
		}
		clusters = append(clusters, clustersOf(n.child)...)
	}
	return clusters
}

// GraphDebugDotPrint implements [driver.Driver].
func (d *Driver) GraphDebugDotPrint(handle uintptr, flags driver.DotFlags) (dot []byte, err error) {
	err = d.onGraph(newCall(Call{Name: "cuGraphDebugDotPrint", Graph: handle}), func(g *graph) error {
		b := bytes.NewBufferString("digraph dot {\n")
		for i, n := range g.nodes {
			label := n.kind.String()
			if n.params.Name != "" {
				label += "\n" + n.params.Name
			}
			if flags&driver.DotVerbose != 0 && n.details != "" {
				label += "\n" + n.details
			}
			fmt.Fprintf(b, "node_%d [label=%q];\n", i, label)
			for _, dep := range n.deps {
				fmt.Fprintf(b, "node_%d -> node_%d;\n", dep, i)
			}
		}
		dot = append(b.Bytes(), "}\n"...)
		return nil
	})
	return dot, err
}

package lockedgraph

import "github.com/graphvet/graphvet/lockedgraph/driver"

// Node is one piece of work in a [Graph]. Nodes can be compared with ==.
type Node struct {
	graph *Graph
	raw   uintptr
	kind  driver.NodeType
}

// Type returns what kind of work the node is.
func (n Node) Type() driver.NodeType { return n.kind }

// Edge is a dependency: To runs after From.
type Edge struct{ From, To Node }

// add makes a node with fn, which puts what the node uses into held.
func (g *Graph) add(kind driver.NodeType, after []Node, fn func(graph uintptr, deps []uintptr, held holdings) (uintptr, error)) (n Node, err error) {
	deps := make([]uintptr, len(after))
	for i, dep := range after {
		if dep.graph != g {
			return n, invalid("dependency %d is not a node of this graph", i)
		}
		deps[i] = dep.raw
	}
	err = g.change(func(graph uintptr) error {
		held := holdings{}
		defer held.release()
		raw, err := fn(graph, deps, held)
		if err == nil {
			g.held.include(held)
			n = Node{graph: g, raw: raw, kind: kind}
		}
		return err
	})
	return n, err
}

// AddKernel adds a kernel launch that runs after the given nodes.
func (g *Graph) AddKernel(k Kernel, after ...Node) (Node, error) {
	return g.add(driver.NodeKernel, after, func(graph uintptr, deps []uintptr, held holdings) (uintptr, error) {
		var l launch
		if err := g.dev.prepareKernel(&l, held, &k, nil); err != nil {
			return 0, err
		}
		if l.extended {
			return g.dev.drv.GraphAddKernelNodeEx(graph, deps, l.ex(&k))
		}
		return g.dev.drv.GraphAddKernelNode(graph, deps, l.Kernel)
	})
}

// AddCopy adds a copy that runs after the given nodes. Go memory stays pinned for
// as long as the graph or an executable made from it can run.
func (g *Graph) AddCopy(dst, src Memory, after ...Node) (Node, error) {
	return g.add(driver.NodeMemcpy, after, func(graph uintptr, deps []uintptr, held holdings) (uintptr, error) {
		c, err := g.dev.prepareCopy(held, regionOf(dst), regionOf(src))
		if err != nil {
			return 0, err
		}
		return g.dev.drv.GraphAddMemcpyNode(graph, deps, c)
	})
}

// AddFill adds the setting of every byte of device memory to value, after the given nodes.
func (g *Graph) AddFill(dst Memory, value byte, after ...Node) (Node, error) {
	return g.add(driver.NodeMemset, after, func(graph uintptr, deps []uintptr, held holdings) (uintptr, error) {
		to := regionOf(dst)
		if err := g.dev.prepareFill(held, to); err != nil {
			return 0, err
		}
		return g.dev.drv.GraphAddMemsetNode(graph, deps, to.addr, value, to.size)
	})
}

// AddCall adds a call of fn after the given nodes, as [Stream.Call] queues one.
func (g *Graph) AddCall(fn func(), after ...Node) (Node, error) {
	if fn == nil {
		return Node{}, errNilFunc
	}
	return g.add(driver.NodeHost, after, func(graph uintptr, deps []uintptr, _ holdings) (uintptr, error) {
		return g.dev.drv.GraphAddHostNode(graph, deps, asHostFunc(fn))
	})
}

// AddEmpty adds a node that only waits for the given nodes.
func (g *Graph) AddEmpty(after ...Node) (Node, error) {
	return g.add(driver.NodeEmpty, after, func(graph uintptr, deps []uintptr, _ holdings) (uintptr, error) {
		return g.dev.drv.GraphAddEmptyNode(graph, deps)
	})
}

// AddGraph adds a copy of another graph as one node, after the given nodes.
func (g *Graph) AddGraph(child *Graph, after ...Node) (n Node, err error) {
	for _, graph := range [...]*Graph{g, child} {
		if err := graph.check(); err != nil {
			return n, err
		}
	}
	if child == g {
		return n, invalid("a graph cannot be added to itself: add a clone")
	}
	if err := g.dev.sameDevice(child.dev, graphChild); err != nil {
		return n, err
	}
	err = g.guarded.Embed(child.guarded, func(_, copied uintptr) (err error) {
		n, err = g.add(driver.NodeGraph, after, func(graph uintptr, deps []uintptr, held holdings) (uintptr, error) {
			held.include(child.held)
			node, err := g.dev.drv.GraphAddChildGraphNode(graph, deps, copied)
			return node, child.explain(err, copied, "cannot be part of another")
		})
		return err
	})
	return n, err
}

// Nodes lists the graph's nodes.
func (g *Graph) Nodes() (nodes []Node, err error) {
	err = g.use(func(graph uintptr) error {
		raws, err := g.dev.drv.GraphGetNodes(graph, nil)
		if err == nil {
			nodes, err = g.describe(raws)
		}
		return err
	})
	return nodes, err
}

// NodesOf lists the nodes that launch f, in the order in which they were added or captured.
func (g *Graph) NodesOf(f *Function) (nodes []Node, err error) {
	if f == nil || f.module == nil {
		return nil, invalid("the Function is nil, or did not come from a Module")
	}
	err = g.use(func(graph uintptr) error {
		raws, err := g.dev.drv.GraphGetNodes(graph, nil)
		if err != nil {
			return err
		}
		for _, raw := range raws {
			k, err := g.dev.kernelOf(raw)
			if err != nil {
				return err
			}
			if k.Func == f.raw {
				nodes = append(nodes, Node{graph: g, raw: raw, kind: driver.NodeKernel})
			}
		}
		return nil
	})
	return nodes, err
}

// kernelOf returns a node's function and dimensions, which are zero if it is no kernel.
func (d *Device) kernelOf(node uintptr) (driver.KernelEx, error) {
	p, err := d.drv.GraphNodeGetParams(node)
	if p.Kernel.Func != 0 { // an old driver fails only to read the arguments
		err = nil
	}
	return p.Kernel, err
}

// Edges lists the graph's dependencies.
func (g *Graph) Edges() (edges []Edge, err error) {
	err = g.use(func(graph uintptr) error {
		from, to, err := g.dev.drv.GraphGetEdges(graph, nil, nil)
		if err != nil {
			return err
		}
		ends, err := g.describe(append(from[:len(from):len(from)], to...))
		if err != nil {
			return err
		}
		for i := range from {
			edges = append(edges, Edge{From: ends[i], To: ends[len(from)+i]})
		}
		return nil
	})
	return edges, err
}

func (g *Graph) describe(raws []uintptr) ([]Node, error) {
	nodes := make([]Node, len(raws))
	for i, raw := range raws {
		kind, err := g.dev.drv.GraphNodeGetType(raw)
		if err != nil {
			return nil, err
		}
		nodes[i] = Node{graph: g, raw: raw, kind: kind}
	}
	return nodes, nil
}

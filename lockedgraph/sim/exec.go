package sim

import (
	"slices"

	"github.com/graphvet/graphvet/lockedgraph/driver"
)

type exec struct {
	nodes    []node
	source   *graph
	autoFree bool
	last     *task // its launches take turns, whatever their streams
}

// GraphInstantiate implements [driver.Driver].
func (d *Driver) GraphInstantiate(handle uintptr) (uintptr, error) {
	return d.instantiate(newCall(Call{Name: "cuGraphInstantiate", Graph: handle}))
}

// GraphInstantiateWithFlags implements [driver.Driver].
func (d *Driver) GraphInstantiateWithFlags(handle uintptr, flags driver.InstantiateFlags) (uintptr, error) {
	return d.instantiate(newCall(Call{Name: "cuGraphInstantiateWithFlags", Graph: handle, Flags: uint64(flags)}))
}

func (d *Driver) instantiate(c *call) (uintptr, error) {
	flags := driver.InstantiateFlags(c.Flags)
	err := d.onGraph(c, func(g *graph) error {
		if err := d.breakByMode(c); err != nil {
			return err
		}
		if flags&^(driver.InstantiateAutoFreeOnLaunch|driver.InstantiateUseNodePriority) != 0 {
			return refuse(driver.ErrInvalidValue, "unknown flags %#x", flags)
		}
		if g.execs > 0 && ownsMemory(g.nodes) {
			return refuse(driver.ErrNotSupported, "a graph that allocates or frees memory can have only one executable")
		}
		g.execs++
		c.Out = d.execs.add(&exec{nodes: g.snapshot(), source: g, autoFree: flags&driver.InstantiateAutoFreeOnLaunch != 0})
		return nil
	})
	return c.Out, err
}

// GraphExecUpdate implements [driver.Driver].
func (d *Driver) GraphExecUpdate(handle, from uintptr) error {
	return d.onGraph(newCall(Call{Name: "cuGraphExecUpdate", Exec: handle, Graph: from}), func(g *graph) error {
		x, err := d.execs.get(handle)
		if err != nil {
			return err
		}
		if why := misfit(x.nodes, g.nodes); why != "" {
			return refuse(driver.ErrGraphExecUpdateFailure, "%s", why)
		}
		x.nodes = d.withClustersOf(x.nodes, g.snapshot())
		return nil
	})
}

// withClustersOf returns the next nodes as the driver's update may leave them. It can keep
// a node's old clusters, and says nothing, unless the node gets another kernel that has some.
func (d *Driver) withClustersOf(old, next []node) []node {
	if slices.Equal(clustersOf(old), clustersOf(next)) {
		return next
	}
	next = slices.Clone(next)
	for i := range next {
		n, cluster := &next[i], old[i].params.Kernel.Cluster
		if k := n.params.Kernel; k.Cluster != cluster && (k.Cluster == driver.Dim3{} || k.Func == old[i].params.Kernel.Func) {
			k.Cluster = cluster
			w, err := d.kernelWork(k)
			if err != nil { // they do not fit the grid
				w = n.work
				w.params.Kernel.Cluster, w.run = cluster, func() {}
			}
			n.work = w
		}
		if n.kind == driver.NodeGraph {
			child := d.withClustersOf(old[i].child, n.child)
			n.child, n.run = child, func() { runAll(child) }
		}
	}
	return next
}

// misfit returns why an executable cannot take the new nodes, or "".
func misfit(old, next []node) string {
	if !slices.EqualFunc(old, next, func(a, b node) bool { return slices.Equal(a.deps, b.deps) }) {
		return "the topology changed"
	}
	for i, a := range old {
		b := next[i]
		if a.kind != b.kind {
			return "a node's type changed"
		}
		if a.route != b.route {
			return "a node's parameters changed in an unsupported way"
		}
		if why := misfit(a.child, b.child); why != "" {
			return why
		}
	}
	return ""
}

// GraphExecKernelNodeSetParams implements [driver.Driver].
func (d *Driver) GraphExecKernelNodeSetParams(handle, nodeHandle uintptr, k driver.KernelEx) error {
	c := newCall(Call{Name: "cuGraphExecKernelNodeSetParams", Exec: handle}).with(d.describeKernel(k))
	c.details.Node = nodeHandle
	return d.do(c, func() error {
		x, err := d.execs.get(handle)
		if err != nil {
			return err
		}
		ref, err := d.nodeOf(nodeHandle)
		if err != nil {
			return err
		}
		if ref.graph != x.source || ref.index >= len(x.nodes) || x.nodes[ref.index].kind != driver.NodeKernel {
			return refuse(driver.ErrInvalidValue, "%#x is not a kernel node of the executable's graph", nodeHandle)
		}
		k.Cluster = x.nodes[ref.index].params.Kernel.Cluster
		w, err := d.kernelWork(k)
		if err == nil {
			x.nodes = slices.Clone(x.nodes) // earlier launches and the graph share them
			x.nodes[ref.index].work = w
		}
		return err
	})
}

// GraphUpload implements [driver.Driver]. There is nothing to upload.
func (d *Driver) GraphUpload(handle, on uintptr) error {
	c := newCall(Call{Name: "cuGraphUpload", Exec: handle, Stream: on})
	return d.onStream(c, func(s *stream) error {
		x, err := d.execs.get(handle)
		if err == nil {
			err = s.breakOwn(c)
		}
		if err == nil {
			x.last = d.push(s, nil, x.last)
			d.memory.reserveForGraph(s, x.nodes, x.last)
		}
		return err
	})
}

// GraphLaunch implements [driver.Driver].
func (d *Driver) GraphLaunch(handle, on uintptr) error {
	c := newCall(Call{Name: "cuGraphLaunch", Exec: handle, Stream: on})
	return d.onStream(c, func(s *stream) error {
		x, err := d.execs.get(handle)
		if err != nil {
			return err
		}
		if err := s.breakOwn(c); err != nil {
			return err
		}
		if err := d.memory.launch(x); err != nil {
			return err
		}
		nodes := x.nodes // an update affects only later launches
		x.last = d.push(s, func() { runAll(nodes) }, x.last)
		d.memory.reserveForGraph(s, nodes, x.last)
		return nil
	})
}

// GraphExecDestroy implements [driver.Driver].
func (d *Driver) GraphExecDestroy(handle uintptr) error {
	return d.releaseByMode(newCall(Call{Name: "cuGraphExecDestroy", Exec: handle}), func() error {
		x, err := d.execs.remove(handle)
		if err == nil {
			x.source.execs--
		}
		return err
	})
}

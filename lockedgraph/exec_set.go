package lockedgraph

import "github.com/graphvet/graphvet/lockedgraph/driver"

// NodeKernel is the kernel that a node is to launch from now on.
type NodeKernel struct {
	Node   Node
	Kernel Kernel
}

// changedNode is a node whose kernel is no longer the graph's.
type changedNode struct {
	cluster Dim3
	held    holdings
}

// SetAndLaunch gives some kernel nodes new arguments or dimensions, and launches the
// executable on s, as one step: no other goroutine's change can come between the
// two. Earlier launches are not affected, and later ones keep the change.
//
// The nodes must be of the graph that the executable was instantiated from, and that
// must still be open: see [Graph.NodesOf]. A node's clusters cannot change. If a
// kernel is refused with [ErrInvalidArgument], nothing has changed. If the driver
// refuses one, those before it have been set, and nothing is launched.
func (x *Exec) SetAndLaunch(s *Stream, changes ...NodeKernel) error {
	if err := x.checkStream(s); err != nil {
		return err
	}
	if len(changes) == 0 {
		return x.Launch(s)
	}
	for i, c := range changes {
		switch {
		case c.Node.graph == nil || c.Node.graph != x.source:
			return invalid("node %d is not of the graph that the executable was instantiated from", i)
		case c.Node.kind != driver.NodeKernel:
			return invalid("node %d is a %v, not a kernel", i, c.Node.kind)
		}
	}
	return x.guarded.UpdateAndLaunch(x.source.guarded, s.guarded, func(exec, _, stream uintptr) error {
		if _, err := s.recorder("launch"); err != nil {
			return err
		}
		if err := x.set(exec, changes); err != nil {
			return err
		}
		return x.launch(exec, s, stream)
	})
}

func (x *Exec) set(exec uintptr, changes []NodeKernel) error {
	d := x.dev
	kernels, nodes := make([]driver.KernelEx, len(changes)), make([]changedNode, len(changes))
	defer func() {
		for _, n := range nodes {
			n.held.release()
		}
	}()
	for i := range changes {
		c, n := &changes[i], &nodes[i]
		n.held = holdings{}
		var l launch
		if err := d.prepareKernel(&l, n.held, &c.Kernel, nil); err != nil {
			return err
		}
		old, known := x.changed[c.Node.raw]
		if !known {
			k, err := d.kernelOf(c.Node.raw)
			if err != nil {
				return err
			}
			old.cluster = k.Cluster
		}
		if kernels[i], n.cluster = l.ex(&c.Kernel), old.cluster; !sameExtent(c.Kernel.Func.clusters(), n.cluster) {
			return invalid("node %d has clusters of %v blocks, which cannot become %v", i, n.cluster, c.Kernel.Func.clusters())
		}
	}
	if x.changed == nil {
		x.changed = map[uintptr]changedNode{}
	}
	for i, c := range changes {
		if err := d.drv.GraphExecKernelNodeSetParams(exec, c.Node.raw, kernels[i]); err != nil {
			return err
		}
		x.changed[c.Node.raw], nodes[i] = nodes[i], x.changed[c.Node.raw] // what it used before is released
	}
	return nil
}

func sameExtent(a, b Dim3) bool {
	return max(a.X, 1) == max(b.X, 1) && max(a.Y, 1) == max(b.Y, 1) && max(a.Z, 1) == max(b.Z, 1)
}

func (x *Exec) forgetChanges() {
	for _, n := range x.changed {
		n.held.release()
	}
	x.changed = nil
}

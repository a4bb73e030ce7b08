package driver_test

import (
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/graphvet/graphvet/internal/testkit/gputest"
	"github.com/graphvet/graphvet/lockedgraph/driver"
)

func TestConformGraphs(t *testing.T) {
	conform(t, map[string]func(*rig){
		"every kind of node": func(r *rig) {
			g, host := r.graph(), driver.View[uint32](r.pinned(8))
			var seen atomic.Uint32
			host[0] = 3
			n := r.must(r.GraphAddMemsetNode(g, nil, r.cell+4, 1, 2))
			n = r.must(r.GraphAddMemcpyNode(g, []uintptr{n}, driver.HostToDevice(r.cell, host[:1])))
			n = r.must(r.GraphAddKernelNode(g, []uintptr{n}, r.k.MulAdd(r.cell, 10, 4)))
			n = r.must(r.GraphAddChildGraphNode(g, []uintptr{n}, r.chain(r.k.MulAdd(r.cell, 10, 5))))
			n = r.must(r.GraphAddEmptyNode(g, []uintptr{n}))
			n = r.must(r.GraphAddMemcpyNode(g, []uintptr{n}, driver.DeviceToHost(host[1:], r.cell)))
			r.must(r.GraphAddHostNode(g, []uintptr{n}, func() { seen.Store(host[1]) }))
			types, edges := r.shape(g)
			r.equal([]driver.NodeType{
				driver.NodeMemset, driver.NodeMemcpy, driver.NodeKernel, driver.NodeGraph, driver.NodeEmpty, driver.NodeMemcpy, driver.NodeHost,
			}, types)
			assert.Len(r.t, edges, 6)
			r.ok(r.GraphLaunch(r.exec(g), r.stream()))
			r.holds(345, 0x101)
			r.equal(345, seen.Load())
		},
		"bad nodes": func(r *rig) {
			g := r.graph()
			own, foreign := r.must(r.GraphAddEmptyNode(g, nil)), r.must(r.GraphAddEmptyNode(r.graph(), nil))
			r.fails(driver.ErrInvalidValue, second(r.GraphAddEmptyNode(g, []uintptr{foreign})))
			r.fails(driver.ErrInvalidValue, second(r.GraphAddEmptyNode(g, []uintptr{own, own})))
			r.fails(driver.ErrInvalidValue, second(r.GraphAddChildGraphNode(g, nil, g)))
			r.fails(driver.ErrInvalidValue, second(r.GraphAddHostNode(g, nil, nil)))
			r.fails(driver.ErrInvalidValue, second(r.GraphAddMemsetNode(g, nil, r.cell, 0, 0)))
			r.fails(driver.ErrInvalidValue, second(r.GraphAddMemcpyNode(g, nil, driver.DeviceToDevice(r.cell, r.cell+4, 0))))
		},
		"buffers of any size": func(r *rig) {
			k := r.k.Add(r.cell, 1)
			g := r.chain(k, k, k)
			want, err := r.GraphGetNodes(g, nil)
			r.ok(err)
			for room := range 6 {
				nodes, err := r.GraphGetNodes(g, make([]uintptr, room))
				r.ok(err)
				r.equal(want, nodes)
				from, to, err := r.GraphGetEdges(g, make([]uintptr, 0, room), make([]uintptr, 0, 3))
				r.ok(err)
				r.equal(want[:2], from)
				r.equal(want[1:], to)
			}
		},
		"clones and executables are snapshots": func(r *rig) {
			g, s := r.must(r.GraphCreate()), r.stream()
			r.must(r.GraphAddKernelNode(g, nil, r.k.Add(r.cell, 1)))
			x, clone := r.exec(g), r.own(r.must(r.GraphClone(g)), r.GraphDestroy)
			r.must(r.GraphAddKernelNode(g, nil, r.k.Add(r.cell, 100)))
			r.must(r.GraphAddKernelNode(clone, nil, r.k.Add(r.cell, 10)))
			r.ok(r.GraphDestroy(g))
			r.ok(r.GraphLaunch(x, s))
			r.ok(r.GraphLaunch(r.exec(clone), s))
			r.holds(12)
		},
		"DOT": func(r *rig) {
			g := r.chain(r.k.Store(r.cell, 1), r.k.MulAdd(r.cell, 1, 1))
			dot, err := r.GraphDebugDotPrint(g, driver.DotVerbose)
			r.ok(err)
			assert.Contains(r.t, string(dot), "digraph")
			assert.Contains(r.t, string(dot), "muladd")
			r.equal(1, strings.Count(string(dot), " -> "))
		},
		"instantiation flags": func(r *rig) {
			g := r.chain(r.k.Add(r.cell, 1))
			r.fails(driver.ErrInvalidValue, second(r.GraphInstantiateWithFlags(g, 1<<20)))
			r.ok(r.GraphLaunch(r.own(r.must(r.GraphInstantiateWithFlags(g, driver.InstantiateUseNodePriority)), r.GraphExecDestroy), 0))
			r.holds(1)
		},
		"an executable takes turns with itself": func(r *rig) {
			x, a, b := r.exec(r.chain(r.k.Add(r.cell, 1))), r.stream(), r.stream()
			release := gputest.Block(r.t, r, a)
			r.ok(r.GraphLaunch(x, a))
			r.ok(r.GraphLaunch(x, b))
			r.equal(false, r.done(r.StreamQuery(b)))
			release()
			r.holds(2)
		},
		"a launch outlives its executable": func(r *rig) {
			x, s := r.must(r.GraphInstantiate(r.chain(r.k.Add(r.cell, 1)))), r.stream()
			release := gputest.Block(r.t, r, s)
			r.ok(r.GraphLaunch(x, s))
			r.ok(r.GraphExecDestroy(x))
			release()
			r.holds(1)
		},
	})
}

func TestConformUpdate(t *testing.T) {
	conform(t, map[string]func(*rig){
		"arguments and functions change": func(r *rig) {
			x := r.exec(r.chain(r.k.Add(r.cell, 1)))
			r.ok(r.GraphExecUpdate(x, r.chain(r.k.Store(r.cell+4, 2))))
			r.ok(r.GraphLaunch(x, r.stream()))
			r.holds(0, 2)
		},
		"a misfit is refused and changes nothing": func(r *rig) {
			x, k := r.exec(r.chain(r.k.Add(r.cell, 1), r.k.Add(r.cell, 1))), r.k.Add(r.cell, 100)
			parallel, mixed := r.graph(), r.graph()
			r.must(r.GraphAddKernelNode(parallel, nil, k))
			r.must(r.GraphAddKernelNode(parallel, nil, k))
			r.must(r.GraphAddMemsetNode(mixed, []uintptr{r.must(r.GraphAddKernelNode(mixed, nil, k))}, r.cell, 1, 4))
			for g, why := range map[uintptr]string{r.chain(k): "topology", parallel: "topology", mixed: "type"} {
				err := r.GraphExecUpdate(x, g)
				r.fails(driver.ErrGraphExecUpdateFailure, err)
				assert.ErrorContains(r.t, err, why)
			}
			r.ok(r.GraphLaunch(x, r.stream()))
			r.holds(2)
		},
		"a copy cannot change direction": func(r *rig) {
			in, out, host := r.graph(), r.graph(), r.pinned(4)
			r.must(r.GraphAddMemcpyNode(in, nil, driver.HostToDevice(r.cell, host)))
			r.must(r.GraphAddMemcpyNode(out, nil, driver.DeviceToHost(host, r.cell)))
			r.fails(driver.ErrGraphExecUpdateFailure, r.GraphExecUpdate(r.exec(in), out))
		},
		"queued launches are not affected": func(r *rig) {
			const launches = 8
			graphs := make([]uintptr, launches)
			for i := range graphs {
				graphs[i] = r.chain(r.k.MulAdd(r.cell, 10, uint32(i+1)), r.k.Add(r.cell+4, 1<<i))
			}
			x, s := r.exec(graphs[0]), r.stream()
			release := gputest.Block(r.t, r, s)
			for _, g := range graphs {
				r.ok(r.GraphExecUpdate(x, g))
				r.ok(r.GraphLaunch(x, s))
			}
			r.equal(false, r.done(r.StreamQuery(s)))
			release()
			r.holds(12345678, 255)
		},
		"a running launch is not affected": func(r *rig) {
			step := func(digit uint32) uintptr {
				return r.chain(r.k.Spin(20*time.Millisecond), r.k.MulAdd(r.cell, 10, digit))
			}
			x, next, s := r.exec(step(1)), step(2), r.stream()
			r.ok(r.GraphLaunch(x, s))
			r.ok(r.GraphExecUpdate(x, next))
			r.ok(r.GraphLaunch(x, s))
			r.holds(12)
		},
		"host functions follow an update and outlive their graphs": func(r *rig) {
			var sum atomic.Int32
			s := r.stream()
			adding := func(v int32) uintptr {
				r.begin(s)
				r.ok(r.LaunchHostFunc(s, func() { sum.Add(v) }))
				return r.must(r.StreamEndCapture(s))
			}
			first, next := adding(1), adding(10)
			x := r.exec(first)
			r.ok(r.GraphDestroy(first))
			r.launch(s, r.k.Spin(5*time.Millisecond))
			r.ok(r.GraphLaunch(x, s))
			r.ok(r.GraphExecUpdate(x, next))
			r.ok(r.GraphDestroy(next))
			r.ok(r.GraphLaunch(x, s))
			r.ok(r.GraphLaunch(x, s))
			r.ok(r.StreamSynchronize(s))
			r.equal(21, sum.Load())
		},
	})
}

// scratch captures a graph that passes v through memory of its own to the first cell.
func (r *rig) scratch(v uint32, free bool) (graph, addr uintptr) {
	s := r.stream()
	r.begin(s)
	addr = r.must(r.MemAllocAsync(4, s))
	r.launch(s, r.k.Store(addr, v))
	r.ok(r.MemcpyAsync(driver.DeviceToDevice(r.cell, addr, 4), s))
	if free {
		r.ok(r.MemFreeAsync(addr, s))
	}
	return r.end(s), addr
}

func TestConformGraphMemory(t *testing.T) {
	conform(t, map[string]func(*rig){
		"allocated and freed at each launch": func(r *rig) {
			g, _ := r.scratch(6, true)
			types, _ := r.shape(g)
			r.equal([]driver.NodeType{driver.NodeMemAlloc, driver.NodeKernel, driver.NodeMemcpy, driver.NodeMemFree}, types)
			x, s := r.exec(g), r.stream()
			r.ok(r.GraphLaunch(x, s))
			r.ok(r.GraphLaunch(x, s))
			r.holds(6)
		},
		"no clone and no second executable": func(r *rig) {
			g, _ := r.scratch(6, true)
			r.exec(g)
			r.fails(driver.ErrNotSupported, second(r.GraphClone(g)))
			r.fails(driver.ErrNotSupported, second(r.GraphInstantiate(g)))
		},
		"an update": func(r *rig) {
			g, _ := r.scratch(6, true)
			next, _ := r.scratch(7, true)
			x := r.exec(g)
			r.ok(r.GraphExecUpdate(x, next))
			r.ok(r.GraphLaunch(x, r.stream()))
			r.holds(7)
		},
		"memory that is not freed stops the next launch": func(r *rig) {
			g, addr := r.scratch(6, false)
			x, s := r.exec(g), r.stream()
			r.ok(r.GraphLaunch(x, s))
			r.fails(driver.ErrInvalidValue, r.GraphLaunch(x, s))
			r.ok(r.MemFreeAsync(addr, s))
			r.holds(6)
		},
		"unless the launch frees it": func(r *rig) {
			g, addr := r.scratch(6, false)
			x, s := r.own(r.must(r.GraphInstantiateWithFlags(g, driver.InstantiateAutoFreeOnLaunch)), r.GraphExecDestroy), r.stream()
			r.ok(r.GraphLaunch(x, s))
			r.ok(r.GraphLaunch(x, s))
			r.ok(r.MemFreeAsync(addr, s))
			r.holds(6)
		},
	})
}

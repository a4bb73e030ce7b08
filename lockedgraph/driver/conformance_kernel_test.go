package driver_test

import (
	"encoding/binary"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/graphvet/graphvet/internal/testkit/gputest"
	"github.com/graphvet/graphvet/lockedgraph/driver"
)

// fresh loads a kernel anew, so that its attributes are the initial ones.
func (r *rig) fresh(image []byte, name string, args ...uint64) driver.KernelEx {
	r.t.Helper()
	module, err := r.ModuleLoadData(image)
	if name == "cluster" {
		gputest.SkipWithoutClusters(r.t, err)
	}
	r.own(r.must(module, err), r.ModuleUnload)
	one := driver.Dim3{X: 1, Y: 1, Z: 1}
	return driver.Kernel{Func: r.must(r.ModuleGetFunction(module, name)), Grid: one, Block: one, Args: args}.Ex()
}

func (r *rig) affine(m uint8, a uint32) driver.KernelEx {
	k := r.fresh(gputest.PTX, "affine")
	arg, err := binary.Append(nil, binary.LittleEndian, gputest.Affine{M: m, P: uint64(r.cell), A: a})
	r.ok(err)
	k.Params = [][]byte{arg}
	return k
}

func (r *rig) clustered(blocks uint32, v uint64) driver.KernelEx {
	k := r.fresh(gputest.ClusterPTX, "cluster", uint64(r.cell), v)
	k.Grid.X, k.Cluster = 2*blocks, driver.Dim3{X: blocks, Y: 1, Z: 1}
	return k
}

// params describes each of a graph's nodes.
func (r *rig) params(graph uintptr) (all []driver.NodeParams) {
	r.t.Helper()
	nodes, err := r.GraphGetNodes(graph, nil)
	r.ok(err)
	for _, node := range nodes {
		p, err := r.GraphNodeGetParams(node)
		r.ok(err)
		all = append(all, p)
	}
	return all
}

func TestConformKernelFeatures(t *testing.T) {
	conform(t, map[string]func(*rig){
		"a struct by value": func(r *rig) {
			s, g, k := r.stream(), r.graph(), r.affine(10, 4)
			sizes, err := r.FuncGetParamSizes(k.Func)
			r.ok(err)
			r.equal([]int{24}, sizes)
			r.ok(r.LaunchKernelEx(k, s))
			r.must(r.GraphAddKernelNodeEx(g, nil, k))
			clear(k.Params[0]) // both have made their copies
			r.ok(r.GraphLaunch(r.exec(g), s))
			r.holds(44)
			k.Params[0] = k.Params[0][:16]
			r.fails(driver.ErrInvalidValue, r.LaunchKernelEx(k, s))
			r.fails(driver.ErrInvalidValue, r.LaunchKernel(driver.Kernel{Func: k.Func, Grid: k.Grid, Block: k.Block, Args: []uint64{0}}, s))
		},
		"more than 48 KiB of shared memory": func(r *rig) {
			s, k := r.stream(), r.fresh(gputest.PTX, "shared", uint64(r.cell))
			limit, err := r.FuncGetAttribute(k.Func, driver.FuncMaxDynamicSharedMem)
			r.ok(err)
			r.equal(48<<10, limit)
			k.SharedMem = 64 << 10
			r.fails(driver.ErrInvalidValue, r.LaunchKernelEx(k, s))
			r.fails(driver.ErrInvalidValue, r.FuncSetAttribute(k.Func, driver.FuncMaxDynamicSharedMem, 1<<20))
			r.begin(s) // which does not mind
			r.ok(r.FuncSetAttribute(k.Func, driver.FuncMaxDynamicSharedMem, 64<<10))
			r.ok(r.LaunchKernelEx(k, s))
			r.ok(r.GraphLaunch(r.exec(r.end(s)), s))
			r.holds(64 << 10)
		},
		"clusters": func(r *rig) {
			s, k := r.stream(), r.clustered(4, 10)
			r.ok(r.LaunchKernelEx(k, s))
			r.holds(40)
			k.Grid.X = 6
			r.fails(driver.ErrInvalidClusterSize, r.LaunchKernelEx(k, s))
			r.fails(driver.ErrInvalidClusterSize, second(r.GraphAddKernelNodeEx(r.graph(), nil, k)))
		},
		"large clusters": func(r *rig) {
			s, k := r.stream(), r.clustered(16, 1)
			r.fails(driver.ErrInvalidClusterSize, r.LaunchKernelEx(k, s))
			r.ok(r.FuncSetAttribute(k.Func, driver.FuncLargeClusters, 1))
			r.ok(r.LaunchKernelEx(k, s))
			r.holds(16)
		},
		"a node keeps its clusters": func(r *rig) {
			s, g, k := r.stream(), r.graph(), r.clustered(2, 10)
			node, x := r.must(r.GraphAddKernelNodeEx(g, nil, k)), r.exec(g)
			r.equal(k.Cluster, r.params(g)[0].Kernel.Cluster)
			r.ok(r.GraphLaunch(x, s))
			r.holds(20)
			k.Params[1][0] = 11
			r.ok(r.GraphExecKernelNodeSetParams(x, node, k))
			r.ok(r.GraphLaunch(x, s))
			r.holds(22)
		},
		"an update may keep old clusters": func(r *rig) {
			s, first, other := r.stream(), r.clustered(2, 10), r.clustered(2, 10)
			captured := func(k driver.KernelEx, blocks uint32) uintptr {
				k.Grid.X, k.Cluster = 8, driver.Dim3{X: blocks}
				r.begin(s)
				r.ok(r.LaunchKernelEx(k, s))
				return r.end(s)
			}
			x := r.exec(captured(first, 2))
			update := func(k driver.KernelEx, blocks, want uint32) {
				r.ok(r.GraphExecUpdate(x, captured(k, blocks)))
				r.ok(r.GraphLaunch(x, s))
				r.holds(10 * want)
			}
			// Other clusters for the same kernel have been seen both kept and changed.
			update(other, 4, 4)
			update(first, 0, 4)
		},
		"a summary has clusters and allocations": func(r *rig) {
			child, parent, k := r.graph(), r.chain(r.k.Add(r.cell, 0)), r.clustered(4, 1)
			r.must(r.GraphAddKernelNodeEx(child, nil, k))
			r.must(r.GraphAddEmptyNode(parent, nil))
			r.must(r.GraphAddChildGraphNode(parent, nil, child))
			sum, err := r.GraphSummarize(parent)
			r.ok(err)
			r.equal(driver.GraphSummary{Clusters: []driver.Dim3{{}, k.Cluster}}, sum)

			s := r.stream()
			r.begin(s)
			addr := r.must(r.MemAllocAsync(8, s))
			r.ok(r.MemFreeAsync(addr, s))
			sum, err = r.GraphSummarize(r.end(s))
			r.ok(err)
			r.equal([]driver.Allocation{{Addr: addr, Size: 8}}, sum.Allocations)
		},
		"setting a node affects later launches only": func(r *rig) {
			s, g := r.stream(), r.chain(r.k.MulAdd(r.cell, 10, 1), r.k.MulAdd(r.cell, 10, 2))
			nodes, err := r.GraphGetNodes(g, nil)
			r.ok(err)
			x, wide, foreign := r.exec(g), r.affine(10, 4), r.must(r.GraphAddKernelNode(r.graph(), nil, r.k.Add(r.cell, 1)))
			release := gputest.Block(r.t, r, s)
			r.ok(r.GraphLaunch(x, s))
			r.ok(r.GraphExecKernelNodeSetParams(x, nodes[1], r.k.MulAdd(r.cell, 10, 3).Ex()))
			r.ok(r.GraphLaunch(x, s))
			release()
			r.ok(r.GraphExecKernelNodeSetParams(x, nodes[0], wide))
			r.ok(r.GraphLaunch(x, s))
			r.ok(r.GraphLaunch(r.exec(g), s)) // the graph is as it was
			r.holds(12134312)
			r.fails(driver.ErrInvalidValue, r.GraphExecKernelNodeSetParams(x, foreign, wide))
		},
		"nodes show their parameters": func(r *rig) {
			s, k, host := r.stream(), r.affine(3, 4), r.pinned(4)
			r.begin(s)
			r.ok(r.LaunchKernelEx(k, s))
			r.launch(s, r.k.Add(r.cell, 7))
			addr := r.must(r.MemAllocAsync(8, s))
			r.ok(r.MemsetD8Async(addr, 9, 8, s))
			r.ok(r.MemcpyAsync(driver.DeviceToHost(host, addr), s))
			r.ok(r.MemFreeAsync(addr, s))
			p := r.params(r.end(s))
			r.equal([]any{"affine", k}, []any{p[0].Name, p[0].Kernel})
			r.equal([]byte{7, 0, 0, 0}, p[1].Kernel.Params[1])
			r.equal([]any{driver.NodeMemAlloc, addr, 8}, []any{p[2].Type, p[2].Dst, p[2].Size})
			r.equal([]any{addr, 8, uint32(9)}, []any{p[3].Dst, p[3].Size, p[3].Value})
			r.equal([]any{addr, 4}, []any{p[4].Src, p[4].Size})
			r.equal(true, r.done(r.PointerIsAllocated(p[4].Dst)))
			r.equal([]any{driver.NodeMemFree, addr}, []any{p[5].Type, p[5].Dst})
			r.equal(true, r.done(r.PointerIsAllocated(r.cell+1)))
			r.equal(false, r.done(r.PointerIsAllocated(0x1000)))
		},
	})
}

func TestConformServing(t *testing.T) {
	conform(t, map[string]func(*rig){
		"timing": func(r *rig) {
			timed := func() uintptr { return r.own(r.must(r.EventCreate(0)), r.EventDestroy) }
			s, start, end, untimed := r.stream(), timed(), timed(), r.event()
			r.fails(driver.ErrInvalidHandle, second(r.EventElapsedTime(start, end)))
			release := gputest.Block(r.t, r, s)
			r.ok(r.EventRecord(start, s))
			r.launch(s, r.k.Spin(3*time.Millisecond))
			r.ok(r.EventRecord(end, s))
			r.ok(r.EventRecord(untimed, s))
			r.fails(driver.ErrNotReady, second(r.EventElapsedTime(start, end)))
			release()
			r.ok(r.StreamSynchronize(s))
			elapsed, err := r.EventElapsedTime(start, end)
			r.ok(err)
			assert.Greater(r.t, elapsed, 2*time.Millisecond)
			r.fails(driver.ErrInvalidHandle, second(r.EventElapsedTime(start, untimed)))
		},
		"priorities are clamped": func(r *rig) {
			got := func(asked int) int {
				priority, err := r.StreamGetPriority(r.own(r.must(r.StreamCreateWithPriority(driver.StreamNonBlocking, asked)), r.StreamDestroy))
				r.ok(err)
				return priority
			}
			r.equal([]int{0, 0, -1}, []int{got(9), got(0), got(-1)})
			assert.Greater(r.t, got(-1000), -1000)
		},
		"an upload runs nothing": func(r *rig) {
			s, x := r.stream(), r.exec(r.chain(r.k.Add(r.cell, 1)))
			r.ok(r.GraphUpload(x, s))
			r.holds(0)
			r.ok(r.GraphLaunch(x, s))
			r.holds(1)
		},
		"graph memory stays until it is trimmed": func(r *rig) {
			reserved := func() uint64 {
				n, err := r.DeviceGraphMemReserved()
				r.ok(err)
				return n
			}
			r.ok(r.DeviceGraphMemTrim())
			s := r.stream()
			g, _ := r.scratch(6, true)
			x := r.must(r.GraphInstantiate(g))
			r.ok(r.GraphLaunch(x, s))
			r.holds(6)
			one := reserved()
			other, _ := r.scratch(7, true)
			y := r.must(r.GraphInstantiate(other))
			r.ok(r.GraphLaunch(y, s))
			r.holds(7)
			r.ok(r.GraphExecDestroy(x))
			r.ok(r.GraphExecDestroy(y))
			assert.EqualValues(r.t, 32<<20, one, "however little a graph asks for")
			assert.Equal(r.t, one, reserved(), "graphs on one stream share it")

			r.begin(s) // a trim on a relaxed thread harms no capture
			r.inMode(driver.ModeRelaxed, func() { r.ok(r.DeviceGraphMemTrim()) })
			r.end(s)
			assert.Zero(r.t, reserved())
		},
		"the context has a handle": func(r *rig) {
			previous := r.must(r.MakeCurrent())
			r.equal(r.must(r.PrimaryContext()), r.must(r.MakeCurrent()))
			r.ok(r.RestoreCurrent(previous))
		},
	})
}

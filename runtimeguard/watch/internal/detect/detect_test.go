package detect

import (
	"runtime"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/graphvet/graphvet/internal/ruleid"
	"github.com/graphvet/graphvet/runtimeguard/watch/internal/event"
	"github.com/graphvet/graphvet/runtimeguard/watch/report"
)

func pick[T any](faulty bool, bad, good T) T {
	if faulty {
		return bad
	}
	return good
}

// Each case runs as the fault, which must give its one finding, and as the nearest
// correct program, which must give none.
var cases = []struct {
	name, rule string
	run        func(a, b actor, faulty bool)
}{
	{"a thread switches back from relaxed", ruleid.CaptureUnsafe, func(a, b actor, faulty bool) {
		a.begin(s1, global)
		b.do("cuThreadExchangeStreamCaptureMode", call{Mode: relaxed})
		b.do("cuThreadExchangeStreamCaptureMode", call{Mode: pick[uint32](faulty, global, threadLocal)})
		b.alloc(mem)
	}},
	{"a goroutine lands on the capturing thread", ruleid.CaptureUnsafe, func(a, b actor, faulty bool) {
		a.begin(s1, threadLocal)
		b.thread = pick(faulty, a.thread, b.thread)
		b.alloc(mem)
	}},
	{"only the first call breaks a capture", ruleid.CaptureProbe, func(a, b actor, faulty bool) {
		a.begin(s1, pick[uint32](faulty, global, relaxed))
		a.do("cuStreamQuery", call{Stream: pick[uint64](faulty, s1, s2), Result: pick[int32](faulty, 900, 600)})
		b.alloc(mem)
		a.do("cuStreamEndCapture", call{Stream: s1, Result: pick[int32](faulty, 901, 0)})
	}},
	{"a wait for another device", ruleid.CaptureProbe, func(a, b actor, faulty bool) {
		a.do("cuStreamBeginCapture_v2", call{Stream: s1, Mode: relaxed, Context: 1})
		b.do("cuCtxSynchronize", call{Context: pick[uint64](faulty, 1, 2)})
	}},
	{"a begin that failed", ruleid.CaptureProbe, func(a, _ actor, faulty bool) {
		a.do("cuStreamBeginCapture_v2", call{Stream: s1, Result: pick[int32](faulty, 0, 1)})
		a.do("cuStreamQuery", call{Stream: s1})
	}},
	{"a begin on the legacy stream", ruleid.CaptureUnsafe, func(a, _ actor, faulty bool) {
		a.do(pick(faulty, "cuStreamBeginCapture_v2", "cuStreamBeginCapture_v2_ptsz"), call{})
	}},
	{"each thread has its own per-thread stream", ruleid.CaptureProbe, func(a, b actor, faulty bool) {
		a.begin(2, relaxed)
		pick(faulty, a, b).do("cuStreamQuery_ptsz", call{})
	}},
	{"a stream older than the watcher turns out to be blocking", ruleid.CaptureUnsafe, func(a, b actor, faulty bool) {
		a.begin(s1, relaxed)
		b.do("cuMemcpy", call{Result: pick[int32](faulty, 906, 0)})
	}},
	{"an unforeseen refusal blames only the capture that forbids it", ruleid.CaptureUnsafe, func(a, b actor, faulty bool) {
		a.begin(s1, threadLocal)
		b.begin(s2, threadLocal)
		b.do("cuSurfObjectCreate", call{Result: pick[int32](faulty, 900, 1)})
	}},
	{"a batch of copies is refused", ruleid.CaptureUnsafe, func(a, b actor, faulty bool) {
		a.begin(s1, relaxed)
		b.do("cuMemcpyBatchAsync_v2", call{Stream: pick[uint64](faulty, s1, s2), Result: pick[int32](faulty, 900, 0)})
	}},
	{"a capture broken unseen", ruleid.CaptureUnsafe, func(a, _ actor, faulty bool) {
		a.begin(s1, relaxed)
		a.do("cuStreamEndCapture", call{Stream: s1, Result: pick[int32](faulty, 901, 0)})
	}},
	{"an event of a capture that is over", ruleid.CaptureProbe, func(a, _ actor, faulty bool) {
		a.begin(s1, relaxed)
		a.do("cuEventRecord", call{Event: e1, Stream: s1})
		if !faulty {
			a.end(s1)
			a.begin(s1, relaxed)
		}
		a.do("cuEventQuery", call{Event: e1})
	}},
	{"an external wait", ruleid.CaptureUnjoined, func(a, _ actor, faulty bool) {
		a.do("cuEventRecord", call{Event: e1, Stream: s2})
		a.begin(s1, relaxed)
		a.do("cuStreamWaitEvent", call{Stream: s1, Event: e1, Flags: pick[uint32](faulty, 0, event.External)})
	}},
	{"two captures merge", ruleid.CaptureUnjoined, func(a, _ actor, faulty bool) {
		a.begin(s1, relaxed)
		if faulty {
			a.begin(s2, relaxed)
		}
		a.edge(s1, s2)
	}},
	{"work after the join", ruleid.CaptureUnjoined, func(a, _ actor, faulty bool) {
		a.begin(s1, relaxed)
		a.edge(s1, s2)
		a.kernel(s2)
		a.edge(s2, s1)
		a.kernel(pick[uint64](faulty, s2, s1))
		a.end(s1)
	}},
	{"a join through a third stream", ruleid.CaptureUnjoined, func(a, _ actor, faulty bool) {
		a.begin(s1, relaxed)
		a.edge(s1, s2)
		a.kernel(s2)
		a.edge(pick[uint64](faulty, s1, s2), s3)
		a.do("cuStreamDestroy_v2", call{Stream: s2})
		a.edge(s3, s1)
		a.end(s1)
	}},
	{"dependencies set by hand", ruleid.CaptureUnjoined, func(a, _ actor, faulty bool) {
		a.begin(s1, relaxed)
		a.edge(s1, s2)
		a.kernel(s2)
		a.do("cuStreamUpdateCaptureDependencies_v2", call{Stream: s1})
		a.do("cuStreamEndCapture", call{Stream: s1, Result: pick[int32](faulty, 904, 0)})
	}},
	{"a fork's only work failed", ruleid.CaptureUnjoined, func(a, _ actor, faulty bool) {
		a.begin(s1, relaxed)
		a.edge(s1, s2)
		a.do("cuLaunchKernel", call{Stream: s2, Result: pick[int32](faulty, 0, 1)})
		a.end(s1)
	}},
	{"a goroutine moves", ruleid.CaptureThread, func(a, _ actor, faulty bool) {
		a.begin(s1, pick[uint32](faulty, global, relaxed))
		a.thread++
		a.kernel(s1)
		a.end(s1)
	}},
	{"a C thread is known by its thread", ruleid.StreamWriter, func(a, _ actor, faulty bool) {
		a.function = ""
		a.begin(s1, relaxed)
		a.who = pick(faulty, who{a.goroutine, 7}, who{7, a.thread})
		a.kernel(s1)
	}},
	{"a prefetch cannot be recorded", ruleid.CaptureUnsafe, func(a, _ actor, faulty bool) {
		a.begin(s1, relaxed)
		a.do("cuMemPrefetchAsync_v2", call{Stream: pick[uint64](faulty, s1, s2)})
	}},
	{"a module is unloaded", ruleid.CaptureUnsafe, func(a, b actor, faulty bool) {
		a.begin(s1, threadLocal)
		pick(faulty, a, b).do("cuModuleUnload", call{})
	}},
	{"a captured event is timed", ruleid.CaptureProbe, func(a, _ actor, faulty bool) {
		a.begin(s1, relaxed)
		a.do("cuEventRecord", call{Event: e2, Stream: pick[uint64](faulty, s1, s2)})
		a.do("cuEventElapsedTime", call{Event: e1, LastEvent: e2, Result: pick[int32](faulty, 907, 0)})
	}},
	{"a capture frees older memory", ruleid.CaptureUnsafe, func(a, _ actor, faulty bool) {
		a.begin(s1, relaxed)
		a.do("cuMemAllocAsync", call{Size: 64, Stream: pick[uint64](faulty, s2, s1), Out: mem})
		a.do("cuMemFreeAsync", call{Addr: mem, Stream: s1})
	}},
	{"a capture is abandoned", ruleid.CaptureThread, func(a, b actor, faulty bool) {
		a.begin(s1, threadLocal)
		b.do(event.Abandon, call{Stream: pick[uint64](faulty, s2, s1)})
		b.do("cuStreamEndCapture", call{Stream: s1, Result: 908})
	}},
	{"the first release's watchdog ends a capture", ruleid.CaptureThread, func(a, b actor, faulty bool) {
		a.begin(s1, threadLocal)
		b.function = pick(faulty, "main.", guardPackage) + "f"
		b.do("cuStreamEndCapture", call{Stream: s1, Result: 908})
	}},
	{"a finalizer", ruleid.CaptureFinalizer, func(a, b actor, faulty bool) {
		a.begin(s1, threadLocal)
		b.function = "runtime.runFinalizers"
		b.do("cuMemFreeAsync", call{Stream: pick[uint64](faulty, s1, s2)})
	}},
	{"a capturing stream is destroyed", ruleid.CaptureLeak, func(a, _ actor, faulty bool) {
		a.begin(s1, relaxed)
		a.do("cuStreamDestroy_v2", call{Stream: pick[uint64](faulty, s1, s2)})
	}},
	{"capture info while a capture ends", ruleid.CaptureProbe, func(a, b actor, faulty bool) {
		a.begin(s1, relaxed)
		defer a.enter(pick(faulty, "cuStreamEndCapture", "cuStreamGetCaptureInfo_v3"), call{Stream: s1})()
		b.do("cuStreamGetCaptureInfo_v3", call{Stream: s1})
	}},

	{"a graph is changed through its node", ruleid.GraphRace, func(a, b actor, faulty bool) {
		a.do("cuGraphAddEmptyNode", call{Graph: g1, Out: n1})
		defer a.enter("cuGraphKernelNodeSetParams_v2", call{Node: n1})()
		b.instantiate(pick[uint64](faulty, g1, g2))
	}},
	{"a child is read while it changes", ruleid.GraphRace, func(a, b actor, faulty bool) {
		defer a.enter("cuGraphAddEmptyNode", call{Graph: pick[uint64](faulty, g1, 0x3000), Out: n1})()
		b.do("cuGraphAddChildGraphNode", call{Graph: g2, Child: g1, Out: n2})
	}},
	{"an executable is destroyed while its graph is instantiated", ruleid.GraphRace, func(a, b actor, faulty bool) {
		a.instantiate(g1)
		defer a.enter("cuGraphExecDestroy", call{Exec: x1})()
		b.do("cuGraphInstantiate", call{Graph: pick[uint64](faulty, g1, g2), Out: x2})
	}},
	{"an executable is destroyed while its graph is", ruleid.GraphRace, func(a, b actor, faulty bool) {
		a.instantiate(g1)
		a.update() // from g2, which that does not make a relative
		defer a.enter("cuGraphDestroy", call{Graph: pick[uint64](faulty, g1, g2)})()
		b.do("cuGraphExecDestroy", call{Exec: x1})
	}},
	{"two executables of one graph are destroyed", ruleid.GraphRace, func(a, b actor, faulty bool) {
		a.instantiate(g1)
		a.do("cuGraphInstantiate", call{Graph: g1, Out: x2})
		defer a.enter(pick(faulty, "cuGraphExecDestroy", "cuGraphLaunch"), call{Exec: x1})()
		b.do("cuGraphExecDestroy", call{Exec: x2})
	}},
	{"a clone is destroyed while its source is", ruleid.GraphRace, func(a, b actor, faulty bool) {
		a.do("cuGraphClone", call{Graph: pick[uint64](faulty, g1, g3), Out: g2})
		defer a.enter("cuGraphDestroy", call{Graph: g2})()
		b.do("cuGraphDestroy", call{Graph: g1})
	}},
	{"two parents of one graph are destroyed", ruleid.GraphRace, func(a, b actor, faulty bool) {
		a.do("cuGraphAddChildGraphNode", call{Graph: g1, Child: g3, Out: n1})
		a.do("cuGraphAddChildGraphNode", call{Graph: g2, Child: pick[uint64](faulty, g3, 0x4000), Out: n2})
		defer a.enter("cuGraphDestroy", call{Graph: g1})()
		b.do("cuGraphDestroy", call{Graph: g2})
	}},
	{"a handle value is recycled before its destroy has returned", ruleid.UseAfterDestroy, func(a, b actor, faulty bool) {
		exit := a.enter("cuGraphDestroy", call{Graph: g1})
		b.do("cuGraphCreate", call{Out: pick[uint64](faulty, g2, g1)})
		b.instantiate(g1)
		exit()
	}},
	{"a destroy that failed", ruleid.UseAfterDestroy, func(a, _ actor, faulty bool) {
		a.do("cuGraphExecDestroy", call{Exec: x1, Result: pick[int32](faulty, 0, 900)})
		a.do("cuGraphExecDestroy", call{Exec: x1})
	}},
	{"a capture lends its graph", ruleid.UseAfterDestroy, func(a, _ actor, faulty bool) {
		a.do("cuGraphDestroy", call{Graph: g1})
		a.do("cuStreamGetCaptureInfo_v3", call{Stream: s1, Lent: pick[uint64](faulty, g2, g1)})
		a.do("cuGraphGetNodes", call{Graph: g1})
	}},
	{"a conditional node lends graphs", ruleid.UseAfterDestroy, func(a, _ actor, faulty bool) {
		a.do("cuGraphDestroy", call{Graph: g1})
		a.do("cuGraphAddNode_v2", call{Graph: g2, Out: n1, Lent: pick[uint64](faulty, 0, event.AnyGraph)})
		a.do("cuGraphGetNodes", call{Graph: g1})
	}},

	{"the other update was refused", ruleid.UpdateLaunch, func(a, b actor, faulty bool) {
		a.update()
		b.do("cuGraphExecUpdate_v2", call{Exec: x1, Graph: g1, Result: pick[int32](faulty, 0, 910)})
		a.launch()
	}},
	{"an update is made again", ruleid.UpdateLaunch, func(a, b actor, faulty bool) {
		a.update()
		b.update()
		if !faulty {
			a.update()
		}
		a.launch()
	}},
	{"an update is launched by someone else", ruleid.UpdateLaunch, func(a, b actor, faulty bool) {
		a.update()
		if !faulty {
			b.launch()
		}
		b.update()
		b.launch()
		a.launch()
	}},

	{"a free that failed", ruleid.UseAfterDestroy, func(a, _ actor, faulty bool) {
		usingMem(a)
		a.do("cuMemFree_v2", call{Addr: mem, Result: pick[int32](faulty, 0, 900)})
		a.launch()
	}},
	{"the graph is gone, and the address is in use again", ruleid.UseAfterDestroy, func(a, _ actor, faulty bool) {
		usingMem(a)
		a.do("cuGraphDestroy", call{Graph: g1})
		a.launch()
		a.free(pick[uint64](faulty, mem, mem2))
		a.alloc(mem)
		a.launch()
	}},
	{"an executable's node is pointed elsewhere", ruleid.UseAfterDestroy, func(a, _ actor, faulty bool) {
		usingMem(a)
		a.free(mem)
		a.do("cuGraphExecMemsetNodeSetParams", call{Exec: x1, Node: pick[uint64](faulty, n2, n1), Accesses: writes(mem2)})
		a.launch()
	}},
	{"a graph's node is removed", ruleid.UseAfterDestroy, func(a, _ actor, faulty bool) {
		usingMem(a)
		a.do("cuGraphDestroyNode", call{Node: pick[uint64](faulty, n2, n1)})
		a.instantiate(g1)
		a.free(mem)
		a.launch()
	}},
	{"a clone's node is pointed elsewhere", ruleid.UseAfterDestroy, func(a, _ actor, faulty bool) {
		usingMem(a)
		a.do("cuGraphClone", call{Graph: g1, Out: g2})
		if !faulty {
			a.do("cuGraphMemsetNodeSetParams", call{Node: 0x99, Accesses: writes(mem2)})
		}
		a.instantiate(g2)
		a.free(mem)
		a.launch()
	}},
	{"a child graph's memory", ruleid.UseAfterDestroy, func(a, _ actor, faulty bool) {
		usingMem(a)
		a.do("cuGraphAddChildGraphNode", call{Graph: g2, Child: pick[uint64](faulty, g1, 0x3000), Out: 0x53})
		a.update()
		a.do("cuMemFreeAsync", call{Addr: mem, Stream: s1})
		a.launch()
	}},
	{"memory that the graph owns", ruleid.UseAfterDestroy, func(a, _ actor, faulty bool) {
		a.begin(s1, relaxed)
		a.do("cuMemAllocAsync", call{Size: 64, Stream: pick[uint64](faulty, s2, s1), Out: mem})
		a.do("cuMemsetD8Async", call{Accesses: writes(mem), Stream: s1})
		a.end(s1)
		a.instantiate(g1)
		a.edge(s2, s3)
		a.launch()
		a.free(mem)
		a.launch()
	}},
}

// usingMem makes g1 and x1, whose node n1 sets mem and whose node n2 sets mem2.
func usingMem(a actor) {
	a.alloc(mem)
	a.alloc(mem2 - 8)
	a.do("cuGraphCreate", call{Out: g1})
	a.do("cuGraphAddMemsetNode", call{Graph: g1, Accesses: writes(mem + 4095), Out: n1})
	a.do("cuGraphAddMemsetNode", call{Graph: g1, From: []uint64{n1}, Accesses: writes(mem2), Out: n2})
	a.instantiate(g1)
}

func TestCases(t *testing.T) {
	for _, c := range cases {
		t.Run(c.name, func(t *testing.T) {
			faulty, fixed := newRig(Config{}), newRig(Config{})
			c.run(faulty.a, faulty.b, true)
			assert.Equal(t, []string{c.rule}, faulty.rules())
			c.run(fixed.a, fixed.b, false)
			assert.Empty(t, fixed.found)
			assert.Empty(t, append(faulty.flights, fixed.flights...))
		})
	}
}

func TestOncePerPairOfPlaces(t *testing.T) {
	r := newRig(Config{})
	for range 3 {
		r.a.begin(s1, relaxed)
		r.b.kernel(s1)
		r.b.kernel(s1)
		r.a.end(s1)
	}
	assert.Len(t, r.found, 2)
}

func TestDeadline(t *testing.T) {
	r := newRig(Config{Deadline: time.Second})
	assert.False(t, r.Tick(0))
	r.a.begin(s1, relaxed)
	assert.True(t, r.Tick(time.Hour))
	r.Tick(time.Hour + time.Second - 1)
	require.Empty(t, r.found)
	r.Tick(time.Hour + time.Second)
	require.Len(t, r.found, 1)
	assert.Contains(t, r.found[0].Message, "more than 1s")

	r.Close()
	r.a.begin(0, relaxed)
	assert.Len(t, r.found, 1, "neither the same capture again, nor anything after Close")
}

func TestHandlerMayCallBack(t *testing.T) {
	var r *rig
	r = newRig(Config{Handle: func(report.Finding) { r.Close() }})
	r.a.begin(s1, relaxed)
	r.b.kernel(s1)
	assert.Equal(t, []string{ruleid.StreamWriter, ruleid.CaptureLeak}, r.rules())
}

func TestMemoryFindsWhatAScanFinds(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var m index
		var live []*allocation
		next := uint64(1)
		for _, size := range rapid.SliceOf(rapid.Uint64Range(1, 5000)).Draw(t, "sizes") {
			a := &allocation{base: next, size: size}
			require.Nil(t, m.find(next))
			m.add(a)
			require.Same(t, a, m.find(next))
			if rapid.Bool().Draw(t, "kept") {
				live = append(live, a)
			} else {
				m.remove(next)
			}
			next += size + rapid.Uint64Range(0, 2).Draw(t, "gap")
		}
		for range 50 {
			addr := rapid.Uint64Range(0, next).Draw(t, "addr")
			var want *allocation
			for _, a := range live {
				if a.base <= addr && addr < a.base+a.size {
					want = a
				}
			}
			require.Equal(t, want, m.find(addr))
		}
	})
}

// A damaged trace can hold any calls in any order.
func TestSurvivesAnyCalls(t *testing.T) {
	names := rapid.SampledFrom([]string{
		"cuStreamBeginCapture_v2", "cuStreamBeginCaptureToGraph", "cuStreamEndCapture", "cuStreamGetCaptureInfo_v3",
		"cuStreamCreate", "cuStreamDestroy", "cuStreamQuery", "cuStreamWaitEvent", "cuEventRecord", "cuEventDestroy",
		"cuMemsetD8Async", "cuMemAlloc", "cuMemFree", "cuGraphCreate", "cuGraphClone", "cuGraphDestroy", "cuGraphAddNode",
		"cuGraphDestroyNode", "cuGraphInstantiate", "cuGraphExecUpdate", "cuGraphExecNodeSetParams", "cuGraphLaunch",
		"cuGraphExecDestroy", "cuOther", "cuMemcpy", "cuMemAllocHost", "cuMemAllocAsync", "cuMemFreeAsync", "cuMemUnmap",
		"cuLaunchKernel", "cuLaunchHostFunc", "cuStreamWaitValue32", "cuModuleUnload", "cuCtxDestroy", "cuCtxSynchronize", "cuCtxSetCurrent",
		"cuGraphAddDependencies", "cuGraphRemoveDependencies", "cuGraphGetNodes", "cuGraphNodeSetEnabled", event.HandOut, event.TakeBack,
	})
	rapid.Check(t, func(t *rapid.T) {
		r := newRig(Config{})
		small := func() uint64 { return rapid.Uint64Range(0, 4).Draw(t, "n") }
		for range 300 {
			c := &call{
				API: event.Lookup(names.Draw(t, "name")), ID: small() + 1, Goroutine: small(), Thread: small(),
				Stream: small(), Event: small(), Graph: small(), Exec: small(), Node: small(), Out: small(), Size: small(),
				Addr: small(), Module: small(), Target: small(), Context: small(), Child: small(), From: []uint64{small()}, Nodes: []uint64{small()},
				Accesses: []event.Access{{Addr: small(), Size: small(), Use: event.Use(small() % 4), Extent: event.Extent(small() % 3)}}, Result: []int32{0, 0, 201, 900, 904}[small()], Recorded: event.FromFrames(nil),
			}
			if small() < 3 {
				r.Enter(c)
			} else {
				r.Exit(c)
			}
		}
		r.Close()
		for _, f := range r.found {
			require.True(t, ruleid.Known(f.Rule))
			require.NotEmpty(t, f.Sides)
		}
	})
}

// churn makes calls on handles and addresses that are never used again, the worst
// case for memory. It returns the number of calls.
func churn(d *Detector, from, rounds uint64) (calls int) {
	stack := event.FromFrames([]report.Frame{{Function: "main.main"}})
	for h := from << 8; h < (from+rounds)<<8; h += 1 << 8 {
		for _, s := range []step{
			{"cuStreamCreate", call{Out: h}}, {"cuEventCreate", call{Out: h}}, {"cuMemAlloc", call{Size: 64, Out: h}},
			{"cuStreamBeginCapture", call{Stream: h}}, {"cuMemsetD8Async", call{Stream: h, Accesses: writes(h)}},
			{"cuEventRecord", call{Event: h, Stream: h}}, {"cuStreamEndCapture", call{Stream: h, Out: h}},
			{"cuGraphAddEmptyNode", call{Graph: h, Out: h}}, {"cuGraphInstantiate", call{Graph: h, Out: h}},
			{"cuGraphLaunch", call{Exec: h, Stream: h}}, {"cuGraphExecUpdate", call{Exec: x1, Graph: h}},
			{"cuGraphExecDestroy", call{Exec: h}}, {"cuGraphDestroy", call{Graph: h}}, {"cuEventDestroy", call{Event: h}},
			{"cuStreamDestroy", call{Stream: h}}, {"cuMemFree", call{Addr: h}},
		} {
			calls++
			c := s.call
			c.API, c.ID, c.Goroutine, c.Thread, c.Recorded = event.Lookup(s.name), uint64(calls), h, h, stack
			if d.Enter(&c) {
				d.Exit(&c)
			}
		}
	}
	return calls
}

func TestStateIsBounded(t *testing.T) {
	r := newRig(Config{})
	churn(r.Detector, x1, 2*maxDestroyed)
	assert.Empty(t, r.found)
	for _, n := range []int{len(r.streams.objects), len(r.events.objects), len(r.graphs.objects), len(r.execs.objects) - 1} {
		assert.Equal(t, maxDestroyed, n)
	}
	assert.Len(t, r.execs.objects[x1].state.updates, maxUpdates)
	assert.Zero(t, len(r.nodes)+len(r.captures)+len(r.flights)+len(r.memory.byBase)+len(r.memory.cells))
}

func TestRecycledHandleIsRememberedOnce(t *testing.T) {
	r := newRig(Config{})
	for range 100 {
		churn(r.Detector, x1, 1)
	}
	assert.Len(t, r.streams.dead, 1)
	churn(r.Detector, x1+1, maxDestroyed)
	assert.Len(t, r.streams.objects, maxDestroyed)
}

// BenchmarkChurn reports the heap's growth over a million calls, once the tables are full.
func BenchmarkChurn(b *testing.B) {
	heap := func() float64 {
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return float64(stats.HeapAlloc)
	}
	const rounds = 1_000_000 / 16
	for b.Loop() {
		d := New(Config{})
		churn(d, x1, rounds)
		before := heap()
		churn(d, x1+rounds, rounds)
		b.ReportMetric(before, "heap-B-before")
		b.ReportMetric(heap()-before, "growth-B/million-calls")
		runtime.KeepAlive(d)
	}
}

package detect

import (
	"runtime"
	"slices"
	"testing"
	"time"
	"unsafe"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/graphvet/graphvet/internal/cudaapi"
	"github.com/graphvet/graphvet/internal/ruleid"
	"github.com/graphvet/graphvet/runtimeguard/watch/internal/event"
	"github.com/graphvet/graphvet/runtimeguard/watch/internal/host"
)

const (
	context1, context2 = 0xc1, 0xc2
	module1            = 0xd1
	pinned, pageable   = 0x6000_0000, 0x5000_0000
	size               = 4096 // of each allocation
	blocking           = 0x40 // a stream
)

// prepare makes two allocations, page-locked memory and four streams.
func prepare(r *rig) *rig {
	r.a.context, r.b.context = context1, context1
	r.a.alloc(mem)
	r.a.alloc(mem2)
	r.a.do("cuMemAllocHost_v2", call{Size: size, Out: pinned})
	for _, s := range []uint64{s1, s2, s3} {
		r.a.do("cuStreamCreate", call{Flags: cudaapi.StreamNonBlocking, Out: s})
	}
	r.a.do("cuStreamCreate", call{Out: blocking})
	return r
}

func ranged(use event.Use, addr, size uint64) []event.Access {
	return []event.Access{{Addr: addr, Size: size, Use: use}}
}

func vague(extent event.Extent, use event.Use, addr, size uint64) []event.Access {
	return []event.Access{{Addr: addr, Size: size, Use: use, Extent: extent, Arg: 1}}
}

func copying(to, from uint64) []event.Access {
	return slices.Concat(ranged(event.Write, to, 16), ranged(event.Read, from, 16))
}

func (a actor) run(stream uint64, accesses []event.Access) {
	a.do("cuLaunchKernel", call{Stream: stream, Kernel: "k", Module: module1, Accesses: accesses})
}

func (a actor) sync(stream uint64) { a.do("cuStreamSynchronize", call{Stream: stream}) }

// capture makes exec of what body sends to s1.
func (a actor) capture(exec uint64, body func()) {
	a.begin(s1, relaxed)
	body()
	a.end(s1)
	a.do("cuGraphInstantiate", call{Graph: g1, Out: exec})
}

func (a actor) replay(exec, stream uint64) { a.do("cuGraphLaunch", call{Exec: exec, Stream: stream}) }

func when(condition bool, do func()) {
	if condition {
		do()
	}
}

func sum(value uint64) []event.Answer {
	return []event.Answer{{To: event.Checksum, Addr: pinned, Size: 16, Value: value}}
}

func at(d time.Duration) []event.Answer { return []event.Answer{{To: event.Now, Value: uint64(d)}} }

// ordered has a write on s1 and a read on s2, with only the step between them.
func ordered(step func(a actor, faulty bool)) func(a, b actor, faulty bool) {
	return func(a, b actor, faulty bool) {
		a.run(s1, writes(mem))
		step(a, faulty)
		b.run(s2, reads(mem))
	}
}

// meeting has two accesses that nothing orders.
func meeting(first, bad, good []event.Access) func(a, b actor, faulty bool) {
	return func(a, b actor, faulty bool) {
		a.run(s1, first)
		b.run(s2, pick(faulty, bad, good))
	}
}

// losing has a graph that writes mem, and the step between its launches.
func losing(step func(a actor, faulty bool)) func(a, b actor, faulty bool) {
	return func(a, b actor, faulty bool) {
		a.capture(x1, func() { a.run(s1, writes(mem+100)) })
		a.replay(x1, s1)
		step(b, faulty)
		a.replay(x1, s1)
	}
}

// These are like cases, on a prepared rig.
var memoryCases = []struct {
	name, rule string
	run        func(a, b actor, faulty bool)
}{
	{"an event orders streams", ruleid.BufferRace, ordered(func(a actor, faulty bool) { a.edge(pick[uint64](faulty, s3, s1), s2) })},
	{"order passes through a third stream", ruleid.BufferRace, ordered(func(a actor, faulty bool) {
		when(!faulty, func() { a.edge(s1, s3) })
		a.edge(s3, s2)
		a.edge(s1, s3)
	})},
	{"the host waits for the stream", ruleid.BufferRace, ordered(func(a actor, faulty bool) { a.sync(pick[uint64](faulty, s2, s1)) })},
	{"a query finds the stream done", ruleid.BufferRace, ordered(func(a actor, faulty bool) {
		a.do("cuStreamQuery", call{Stream: s1, Result: pick[int32](faulty, event.NotReady, 0)})
	})},
	{"a query finds the event done", ruleid.BufferRace, ordered(func(a actor, faulty bool) {
		a.do("cuEventRecord", call{Event: e1, Stream: s1})
		a.do("cuEventQuery", call{Event: e1, Result: pick[int32](faulty, event.NotReady, 0)})
	})},
	{"the host waits for the device", ruleid.BufferRace, ordered(func(a actor, faulty bool) {
		a.context = pick[uint64](faulty, context2, context1)
		a.do("cuCtxSynchronize", call{})
	})},
	{"a free waits for the device", ruleid.BufferRace, ordered(func(a actor, faulty bool) { a.free(pick[uint64](faulty, 0, mem2)) })},
	{"a download to pageable memory waits", ruleid.BufferRace, ordered(func(a actor, faulty bool) {
		a.do("cuMemcpyDtoHAsync_v2", call{Stream: s1, Accesses: copying(pick[uint64](faulty, pinned, pageable), mem2)})
	})},
	{"a host function may tell the host", ruleid.BufferRace, ordered(func(a actor, faulty bool) {
		a.do("cuLaunchHostFunc", call{Stream: pick[uint64](faulty, s3, s1)})
	})},
	{"a stream may wait for a flag", ruleid.BufferRace, ordered(func(a actor, faulty bool) {
		a.do("cuStreamWaitValue32_v2", call{Stream: pick[uint64](faulty, s3, s2)})
	})},
	{"a destroyed stream's work goes on", ruleid.BufferRace, ordered(func(a actor, faulty bool) {
		when(!faulty, func() { a.sync(s1) })
		a.do("cuStreamDestroy_v2", call{Stream: s1})
	})},
	{"a wait covers only what was queued before it began", ruleid.BufferRace, func(a, b actor, faulty bool) {
		a.run(s1, writes(pick[uint64](faulty, mem2, mem)))
		returns := b.enter("cuStreamSynchronize", call{Stream: s1})
		a.run(s1, writes(pick[uint64](faulty, mem, mem2)))
		returns()
		b.run(s2, reads(mem))
	}},
	{"the legacy stream orders blocking streams", ruleid.BufferRace, func(a, _ actor, faulty bool) {
		a.do("cuMemsetD8_v2", call{Accesses: writes(mem)})
		a.run(pick[uint64](faulty, s1, blocking), writes(mem))
		when(!faulty, func() { a.run(0, reads(mem)) })
	}},
	{"each thread has a stream of its own", ruleid.BufferRace, func(a, b actor, faulty bool) {
		a.run(cudaapi.StreamPerThread, writes(mem))
		pick(faulty, b, a).run(cudaapi.StreamPerThread, writes(mem))
	}},
	{"and one in each context", ruleid.BufferRace, func(a, _ actor, faulty bool) {
		a.run(cudaapi.StreamPerThread, writes(mem))
		a.context = pick[uint64](faulty, context2, context1)
		a.run(cudaapi.StreamPerThread, writes(mem))
	}},
	{"a failed launch touches nothing", ruleid.BufferRace, func(a, _ actor, faulty bool) {
		a.do("cuLaunchKernel", call{Stream: s1, Accesses: writes(mem), Result: pick[int32](faulty, 0, 1)})
		a.run(s2, writes(mem))
	}},

	{"weights are only read", ruleid.BufferRace, meeting(reads(mem), writes(mem), reads(mem))},
	{"neighbours in an arena", ruleid.BufferRace, meeting(ranged(event.Write, mem, 64), writes(mem+63), writes(mem+64))},
	{"atomics are meant to meet", ruleid.BufferRace, meeting(ranged(event.Atomic, mem, 4), reads(mem), ranged(event.Atomic, mem, 4))},
	{"a direction that is not known", ruleid.BufferRace, meeting(ranged(event.ReadOrWrite, mem, 1), writes(mem), reads(mem))},
	{"an index that is not known", ruleid.BufferRace, meeting(
		vague(event.Somewhere, event.Write, mem, 0), ranged(event.Read, mem, size), ranged(event.Read, mem, size-1),
	)},
	{"an argument that may be an offset", ruleid.BufferRace, meeting(
		ranged(event.Write, mem, 64), vague(event.Onward, event.Write, mem, size), vague(event.Onward, event.Write, mem, 64),
	)},
	{"a copy covers every offset", ruleid.BufferRace, meeting(
		vague(event.Onward, event.Write, mem+64, 4), ranged(event.Read, mem+64, size-64), ranged(event.Read, mem+128, size-128),
	)},
	{"a pointer that may go unused", ruleid.BufferRace, meeting(writes(mem), reads(mem), vague(event.Perhaps, event.Write, mem, 0))},
	{"a span bounds an index that is not known", ruleid.BufferRace, func(a, _ actor, faulty bool) {
		a.do(event.HandOut, call{Addr: mem, Size: 64})
		a.do(event.HandOut, call{Addr: mem + 64, Size: 64})
		a.run(s1, vague(event.Somewhere, event.Write, mem, 0))
		a.run(s2, ranged(event.Write, mem+pick[uint64](faulty, 0, 64), 64))
	}},

	{"memory is used before its allocation in stream order", ruleid.BufferRace, func(a, _ actor, faulty bool) {
		a.do("cuMemAllocAsync", call{Stream: s1, Size: size, Out: mem + size})
		when(!faulty, func() { a.edge(s1, s2) })
		a.run(s2, reads(mem+size))
	}},
	{"memory is freed in stream order under a reader", ruleid.BufferRace, func(a, _ actor, faulty bool) {
		a.run(s2, reads(mem))
		a.do("cuMemFreeAsync", call{Stream: pick[uint64](faulty, s1, s2), Addr: mem})
	}},
	{"an upload from pageable memory lands in the end", ruleid.BufferRace, func(a, _ actor, faulty bool) {
		a.do("cuMemcpyHtoD_v2", call{Accesses: copying(mem, pageable), Answers: at(time.Second)})
		a.do("cuLaunchKernel", call{Stream: s1, Accesses: reads(mem), Answers: at(time.Second + pick(faulty, landing-1, landing))})
	}},
	{"a synchronous upload from page-locked memory has landed", ruleid.BufferRace, func(a, _ actor, faulty bool) {
		a.do("cuMemcpyHtoD_v2", call{Accesses: copying(mem, pick[uint64](faulty, pageable, pinned))})
		a.run(s1, reads(mem))
	}},
	{"the host rewrites a source before it waits", ruleid.BufferRace, func(a, _ actor, faulty bool) {
		a.do("cuMemcpyHtoDAsync_v2", call{Stream: s1, Accesses: copying(mem, pinned), Answers: sum(1)})
		a.do("cuStreamSynchronize", call{Stream: s1, Answers: sum(pick[uint64](faulty, 2, 1))})
		a.do("cuMemcpyHtoDAsync_v2", call{Stream: s1, Accesses: copying(mem, pinned), Answers: sum(3)})
	}},
	{"the host rewrites the source of a graph's copy", ruleid.BufferRace, func(a, _ actor, faulty bool) {
		a.capture(x1, func() { a.do("cuMemcpyHtoDAsync_v2", call{Stream: s1, Accesses: copying(mem, pinned)}) })
		a.do("cuGraphLaunch", call{Exec: x1, Stream: s1, Answers: sum(1)})
		when(!faulty, func() { a.do("cuStreamSynchronize", call{Stream: s1, Answers: sum(1)}) })
		a.do("cuGraphLaunch", call{Exec: x1, Stream: s1, Answers: sum(2)})
	}},
	{"the device may be the one to rewrite a source", ruleid.BufferRace, func(a, _ actor, faulty bool) {
		a.do("cuMemcpyDtoHAsync_v2", call{Stream: s1, Accesses: copying(pinned+pick[uint64](faulty, 16, 0), mem2)})
		a.do("cuMemcpyHtoDAsync_v2", call{Stream: s1, Accesses: copying(mem, pinned), Answers: sum(1)})
		a.do("cuStreamSynchronize", call{Stream: s1, Answers: sum(2)})
	}},
	{"and so may a host function", ruleid.BufferRace, func(a, _ actor, faulty bool) {
		a.do("cuLaunchHostFunc", call{Stream: pick[uint64](faulty, s2, s1)})
		a.do("cuMemcpyHtoDAsync_v2", call{Stream: s1, Accesses: copying(mem, pinned), Answers: sum(1)})
		a.do("cuStreamSynchronize", call{Stream: s1, Answers: sum(2)})
	}},

	{"an executable follows its own launches", ruleid.BufferRace, func(a, b actor, faulty bool) {
		a.capture(x1, func() { a.run(s1, writes(mem)) })
		a.do("cuGraphInstantiate", call{Graph: g1, Out: x2})
		a.replay(x1, s1)
		b.replay(pick[uint64](faulty, x2, x1), s2)
	}},
	{"the next request fills the static input", ruleid.BufferRace, func(a, b actor, faulty bool) {
		a.capture(x1, func() { a.run(s1, copying(mem2, mem)) })
		a.replay(x1, s1)
		when(!faulty, func() { a.sync(s1) })
		b.do("cuMemsetD8Async", call{Stream: s2, Accesses: writes(mem)})
	}},
	{"a capture runs nothing", ruleid.BufferRace, func(a, b actor, faulty bool) {
		a.capture(x1, func() { a.run(s1, writes(mem)) })
		when(faulty, func() { a.replay(x1, s1) })
		b.run(s2, writes(mem))
	}},
	{"an edge orders a graph's nodes", ruleid.BufferRace, func(a, _ actor, faulty bool) {
		a.do("cuGraphCreate", call{Out: g1})
		a.do("cuGraphAddKernelNode_v2", call{Graph: g1, Accesses: writes(mem), Out: n1})
		a.do("cuGraphAddKernelNode_v2", call{Graph: g1, Accesses: reads(mem), Out: n2})
		when(!faulty, func() { a.do("cuGraphAddDependencies", call{Graph: g1, From: []uint64{n1}, Nodes: []uint64{n2}}) })
		a.instantiate(g1)
		a.launch()
	}},
	{"a child graph's nodes count", ruleid.BufferRace, func(a, _ actor, faulty bool) {
		a.capture(x2, func() { a.run(s1, writes(mem)) })
		a.do("cuGraphCreate", call{Out: g2})
		a.do("cuGraphAddChildGraphNode", call{Graph: g2, Child: g1, Out: n1})
		a.instantiate(g2)
		a.replay(x1, s1)
		a.run(pick[uint64](faulty, s2, s1), reads(mem))
	}},
	{"a graph waits for an outside event", ruleid.BufferRace, func(a, _ actor, faulty bool) {
		a.capture(x1, func() {
			a.do("cuStreamWaitEvent", call{Stream: s1, Event: e2, Flags: event.External})
			a.run(s1, reads(mem))
		})
		a.run(s2, writes(mem))
		a.do("cuEventRecord", call{Event: pick[uint64](faulty, e1, e2), Stream: s2})
		a.replay(x1, s1)
	}},

	{"the address is given out again", ruleid.UseAfterDestroy, losing(func(a actor, faulty bool) {
		a.free(pick[uint64](faulty, mem, mem2))
		a.alloc(pick[uint64](faulty, mem, mem2))
	})},
	{"a free fails", ruleid.UseAfterDestroy, losing(func(a actor, faulty bool) {
		a.do("cuMemFree_v2", call{Addr: mem, Result: pick[int32](faulty, 0, 1)})
	})},
	{"the context is destroyed", ruleid.UseAfterDestroy, func(a, _ actor, faulty bool) {
		other := a
		other.context = context2
		other.alloc(mem + size)
		a.capture(x1, func() { a.run(s1, writes(mem+pick[uint64](faulty, size, 0))) })
		a.do("cuCtxDestroy_v2", call{Target: context2})
		a.launch()
	}},
	{"the module is unloaded", ruleid.UseAfterDestroy, losing(func(a actor, faulty bool) {
		a.do("cuModuleUnload", call{Module: pick[uint64](faulty, module1, module1+1)})
	})},
	{"a node is given new memory", ruleid.UseAfterDestroy, losing(func(a actor, faulty bool) {
		a.do("cuGraphGetNodes", call{Graph: g1, Nodes: []uint64{n1}})
		a.free(mem)
		when(!faulty, func() { a.do("cuGraphExecKernelNodeSetParams_v2", call{Exec: x1, Node: n1, Accesses: writes(mem2)}) })
	})},
	{"mapped memory is unmapped", ruleid.UseAfterDestroy, func(a, _ actor, faulty bool) {
		a.do("cuMemMap", call{Addr: mem + size, Size: size})
		a.do("cuMemMap", call{Addr: mem + 2*size, Size: size})
		a.capture(x1, func() { a.run(s1, writes(mem+2*size)) })
		a.do("cuMemUnmap", call{Addr: mem + size, Size: pick[uint64](faulty, 2*size, size)})
		a.launch()
	}},
	{"host memory is unregistered", ruleid.UseAfterDestroy, func(a, _ actor, faulty bool) {
		a.do("cuMemHostRegister_v2", call{Addr: pageable, Size: size})
		a.capture(x1, func() { a.run(s1, reads(pageable)) })
		when(faulty, func() { a.do("cuMemHostUnregister", call{Addr: pageable}) })
		a.launch()
	}},
	{"a kernel outside any graph is given freed memory", ruleid.UseAfterDestroy, func(a, _ actor, faulty bool) {
		a.free(mem)
		when(!faulty, func() { a.alloc(mem) })
		a.run(s1, reads(mem))
	}},
	{"a graph uses memory that another allocates", ruleid.UseAfterDestroy, func(a, _ actor, faulty bool) {
		a.capture(x1, func() { a.do("cuMemAllocAsync", call{Stream: s1, Size: size, Out: mem + size}) })
		a.capture(x2, func() { a.run(s1, reads(mem+size)) })
		a.replay(x1, s1)
		a.do("cuMemFreeAsync", call{Stream: s1, Addr: mem + size})
		when(!faulty, func() { a.replay(x1, s1) })
		a.replay(x2, s1)
	}},
	{"a graph frees memory that another allocates", ruleid.UseAfterDestroy, func(a, _ actor, faulty bool) {
		a.capture(x1, func() { a.do("cuMemAllocAsync", call{Stream: s1, Size: size, Out: mem + size}) })
		a.capture(x2, func() {
			a.run(s1, reads(mem+size))
			a.do("cuMemFreeAsync", call{Stream: s1, Addr: mem + size})
		})
		for i := range 2 {
			when(!faulty || i == 0, func() { a.replay(x1, s1) })
			a.replay(x2, s1)
		}
	}},
	{"a graph's own memory is there at every launch", ruleid.UseAfterDestroy, func(a, _ actor, faulty bool) {
		allocate := func() { a.do("cuMemAllocAsync", call{Stream: s1, Size: size, Out: mem + size}) }
		when(faulty, allocate)
		a.capture(x1, func() {
			when(!faulty, allocate)
			a.run(s1, writes(mem+size))
		})
		a.replay(x1, s1)
		a.do("cuMemFreeAsync", call{Stream: s1, Addr: mem + size})
		a.replay(x1, s1)
	}},
	{"an arena takes back a span", ruleid.UseAfterDestroy, func(a, _ actor, faulty bool) {
		a.do(event.HandOut, call{Addr: mem, Size: 64})
		a.do(event.HandOut, call{Addr: mem + 64, Size: 64})
		a.capture(x1, func() { a.run(s1, writes(mem+63)) })
		a.do(event.TakeBack, call{Addr: mem + pick[uint64](faulty, 0, 64), Size: 64})
		a.launch()
	}},
	{"a capture's scratch span gets another owner", ruleid.UseAfterDestroy, func(a, _ actor, faulty bool) {
		a.capture(x1, func() {
			for range 2 {
				a.do(event.HandOut, call{Addr: mem, Size: 64})
				a.run(s1, writes(mem))
				a.do(event.TakeBack, call{Addr: mem, Size: 64})
			}
		})
		a.do(event.HandOut, call{Addr: mem + pick[uint64](faulty, 0, 64), Size: 64})
		a.launch()
	}},

	{"a captured kernel is given Go memory", ruleid.CaptureGoMem, func(a, _ actor, faulty bool) {
		when(faulty, func() { a.begin(s1, relaxed) })
		a.do("cuLaunchKernel", call{
			Stream: s1, Accesses: writes(pageable), Answers: []event.Answer{{To: event.GoMemory, Addr: pageable, Value: uint64(host.Heap)}},
		})
	}},
	{"a leftover in a struct is no argument", ruleid.CaptureGoMem, func(a, _ actor, faulty bool) {
		a.begin(s1, relaxed)
		a.do("cuLaunchKernel", call{
			Stream: s1, Accesses: []event.Access{{Addr: pageable, Size: 1, Stray: !faulty}},
			Answers: []event.Answer{{To: event.GoMemory, Addr: pageable, Value: uint64(host.Stack)}},
		})
	}},
	{"a copy's Go memory is collected", ruleid.CaptureGoMem, func(a, _ actor, faulty bool) {
		source := make([]byte, 1<<16)
		held = source
		addr := uint64(uintptr(unsafe.Pointer(&source[0])))
		a.capture(x1, func() { a.do("cuMemcpyHtoDAsync_v2", call{Stream: s1, Accesses: copying(mem, addr), Live: true}) })
		held = pick(faulty, nil, held)
		runtime.GC()
		a.do("cuGraphLaunch", call{Exec: x1, Stream: s1, Live: true})
	}},

	{"work goes to a stream that was not forked", ruleid.CaptureUnsafe, func(a, _ actor, faulty bool) {
		a.capture(x1, func() {
			when(!faulty, func() { a.edge(s1, s2) })
			a.run(s2, nil)
			when(!faulty, func() { a.edge(s2, s1) })
		})
	}},
	{"another goroutine's work is its own", ruleid.CaptureUnsafe, func(a, b actor, faulty bool) {
		a.capture(x1, func() { pick(faulty, a, b).run(s2, nil) })
	}},
	{"a relaxed thread steps outside on purpose", ruleid.CaptureUnsafe, func(a, _ actor, faulty bool) {
		a.capture(x1, func() {
			a.do("cuThreadExchangeStreamCaptureMode", call{Mode: pick[uint32](faulty, threadLocal, relaxed)})
			a.run(s2, nil)
		})
	}},
	{"an empty graph matters once it is launched", ruleid.CaptureUnsafe, func(a, _ actor, faulty bool) {
		a.capture(x1, func() {})
		when(faulty, a.launch)
	}},
	{"a capture is in its stream's context", ruleid.CaptureProbe, func(a, b actor, faulty bool) {
		a.context = context2
		a.begin(s1, relaxed)
		b.context = pick[uint64](faulty, context1, context2)
		b.do("cuCtxSynchronize", call{})
	}},
	{"a thread's own stream captures in one context", ruleid.CaptureProbe, func(a, _ actor, faulty bool) {
		a.begin(cudaapi.StreamPerThread, relaxed)
		a.context = pick[uint64](faulty, context1, context2)
		a.sync(cudaapi.StreamPerThread)
	}},

	{"a call with no context is tried again", ruleid.ThreadContext, func(a, b actor, faulty bool) {
		a.do("cuCtxSetCurrent", call{Target: context1})
		b.context = 0
		b.do("cuMemAlloc_v2", call{Size: size, Result: event.NoContext})
		when(!faulty, func() {
			b.do("cuCtxSetCurrent", call{Target: context1})
			b.context = context1
			b.alloc(mem + size)
		})
		a.rig.Close()
	}},
	{"a goroutine moves to a thread with another context", ruleid.ThreadContext, func(a, b actor, faulty bool) {
		a.do("cuCtxSetCurrent", call{Target: context1})
		when(faulty, func() { a.thread, a.context = b.thread, context2 })
		a.do("cuLaunchKernel", call{Stream: s1, Result: event.BadHandle})
		a.sync(s1)
	}},
}

var held []byte

func TestMemoryCases(t *testing.T) {
	for _, c := range memoryCases {
		t.Run(c.name, func(t *testing.T) {
			faulty, fixed := prepare(newRig(Config{})), prepare(newRig(Config{}))
			c.run(faulty.a, faulty.b, true)
			assert.Equal(t, []string{c.rule}, faulty.rules(), faulty.found)
			c.run(fixed.a, fixed.b, false)
			assert.Empty(t, fixed.found)
			assert.Empty(t, append(faulty.waits, fixed.waits...))
		})
	}
}

func TestRaceNamesKernelsNodesAndAllocation(t *testing.T) {
	r := prepare(newRig(Config{}))
	r.a.capture(x1, func() { r.a.run(s1, vague(event.Exact, event.Write, mem+8, 4)) })
	r.a.replay(x1, s1)
	r.b.do("cuMemcpyDtoDAsync_v2", call{Stream: s2, Accesses: copying(mem2, mem)})
	require.Len(t, r.found, 1)
	f := r.found[0]
	assert.Contains(t, f.Message, "cuMemcpyDtoDAsync_v2 reads memory that a graph's kernel k (argument 1) writes")
	assert.Equal(t, "byte 8 of 4096 at 0x70000000", f.Object)
	var sides []string
	for _, s := range f.Sides {
		sides = append(sides, s.Role+": "+s.Call+" "+s.Kernel+" "+s.Stack[0].Function)
	}
	assert.Equal(t, []string{
		"Read: cuMemcpyDtoDAsync_v2  main.b", "Earlier write: cuGraphLaunch  main.a",
		"The earlier graph's node: cuLaunchKernel k main.a", "Memory allocated: cuMemAlloc_v2  main.a",
	}, sides)
}

func TestRefusedWaitLeavesNoRace(t *testing.T) {
	r := prepare(newRig(Config{}))
	r.a.begin(s3, relaxed)
	r.b.run(s1, writes(mem))
	r.b.do("cuCtxSynchronize", call{Result: event.Unsupported})
	r.b.run(s2, reads(mem))
	assert.Equal(t, []string{ruleid.CaptureProbe}, r.rules())
}

// Graphs that take turns on the same weights must not pay for them at each launch.
func TestLaunchPassesOverWeights(t *testing.T) {
	r := prepare(newRig(Config{}))
	r.a.run(s1, writes(mem))
	for range 2 {
		for exec := range uint64(2 * crowded) {
			when(r.execs.objects[x1+exec] == nil, func() { r.a.capture(x1+exec, func() { r.a.run(s1, reads(mem)) }) })
			r.a.sync(s1)
			r.a.replay(x1+exec, s1)
		}
	}
	assert.Empty(t, r.execs.objects[x1].state.plan.awake)
	r.a.sync(s1)
	r.a.run(s2, writes(mem))
	r.a.replay(x1, s1)
	assert.Equal(t, []string{ruleid.BufferRace}, r.rules())
}

func TestPossibleRacesOnRequest(t *testing.T) {
	r := prepare(newRig(Config{Possible: true}))
	r.a.run(s1, vague(event.Onward, event.ReadOrWrite, mem, 4))
	r.a.run(s2, vague(event.Onward, event.ReadOrWrite, mem+64, 4))
	require.Empty(t, r.found, "a neighbour")
	r.a.run(s3, reads(mem))
	require.Len(t, r.found, 1)
	assert.True(t, r.found[0].Possible)
}

func TestMissingContextNamesWhoSetOne(t *testing.T) {
	r := newRig(Config{})
	r.a.do("cuCtxSetCurrent", call{Target: context1})
	r.b.do("cuMemAlloc_v2", call{Result: event.NoContext})
	r.Tick(0)
	r.Tick(maxRetry)
	require.Len(t, r.found, 1)
	setter := r.found[0].Sides[1]
	assert.Equal(t, r.a.who, who{setter.Goroutine, setter.Thread})
}

func TestAdvice(t *testing.T) {
	for want, c := range map[string]struct {
		name string
		call call
	}{
		"pass the capturing stream in place of stream 0": {"cuLaunchKernel", call{}},
		"use the asynchronous form":                      {"cuMemsetD8_v2", call{}},
		"as a warm-up":                                   {"cuMemAlloc_v2", call{}},
		"pass the capturing stream, or bind":             {"cuLaunchKernel", call{Stream: s2}},
	} {
		r := prepare(newRig(Config{}))
		r.a.begin(s1, global)
		r.a.do(c.name, c.call)
		r.a.end(s1)
		require.Len(t, r.found, 1)
		assert.Contains(t, r.found[0].Fix, want)
	}
}

// The model keeps, for each piece of work, the set of all that come before it. A random
// program stops at its first race, which the detector must report then and no earlier.
func TestFindsTheRacesThatAModelFinds(t *testing.T) {
	type piece struct {
		after    uint64 // a bit for each piece
		accesses []event.Access
	}
	collide := func(a, b event.Access) bool {
		return a.Addr < b.Addr+b.Size && b.Addr < a.Addr+a.Size && (a.Use == event.Write || b.Use == event.Write)
	}
	streams := []uint64{0, s1, s2, blocking}
	rapid.Check(t, func(t *rapid.T) {
		r := prepare(newRig(Config{}))
		access := func() []event.Access {
			use := rapid.SampledFrom([]event.Use{event.Read, event.Read, event.Write}).Draw(t, "use")
			return ranged(use, mem+rapid.Uint64Range(0, 12).Draw(t, "at"), rapid.Uint64Range(1, 3).Draw(t, "size"))
		}
		graphs := map[uint64][]event.Access{}
		for _, exec := range []uint64{x1, x2} {
			graphs[exec] = append(access(), access()...)
			r.a.capture(exec, func() { r.a.run(s1, graphs[exec][:1]); r.a.run(s1, graphs[exec][1:]) })
		}
		var pieces []piece
		var done uint64
		last := map[uint64]uint64{} // of a stream, an event or an executable: its latest piece and all before that
		reached := func(stream uint64) uint64 {
			switch stream {
			case 0, blocking:
				return last[0] | last[blocking]
			}
			return last[stream]
		}
		add := func(stream, after uint64, accesses []event.Access) (races bool) {
			after |= reached(stream) | done
			for i, p := range pieces {
				for _, a := range accesses {
					races = races || after&(1<<i) == 0 && slices.ContainsFunc(p.accesses, func(b event.Access) bool { return collide(a, b) })
				}
			}
			last[stream], pieces = after|1<<len(pieces), append(pieces, piece{after, accesses})
			return races
		}
		for races := false; !races && len(pieces) < 60; {
			stream, e := rapid.SampledFrom(streams).Draw(t, "stream"), rapid.SampledFrom([]uint64{e1, e2}).Draw(t, "event")
			switch rapid.IntRange(0, 6).Draw(t, "step") {
			case 0:
				accesses := access()
				r.a.run(stream, accesses)
				races = add(stream, 0, accesses)
			case 1:
				exec := rapid.SampledFrom([]uint64{x1, x2}).Draw(t, "exec")
				r.a.replay(exec, stream)
				races = add(stream, last[exec], graphs[exec])
				last[exec] = last[stream]
			case 2, 3:
				r.a.do("cuEventRecord", call{Event: e, Stream: stream})
				add(stream, 0, nil)
				last[e] = last[stream]
			case 4:
				r.a.do("cuStreamWaitEvent", call{Event: e, Stream: stream})
				add(stream, last[e], nil)
			case 5:
				r.a.sync(stream)
				done |= reached(stream)
			case 6:
				r.a.do("cuEventSynchronize", call{Event: e})
				done |= last[e]
			}
			require.Equal(t, races, len(r.found) > 0, r.found)
		}
	})
}

// Nobody waits, and each launch has a range of its own: the worst case for the shadow.
func TestShadowIsBounded(t *testing.T) {
	r := prepare(newRig(Config{}))
	r.a.do("cuMemAlloc_v2", call{Size: 1 << 20, Out: mem + size})
	for i := range uint64(4 * maxRecords) {
		r.a.run(s1, writes(mem+size+i))
		r.a.capture(x1+i, func() { r.a.run(s1, reads(mem)) })
		r.a.replay(x1+i, s1)
	}
	assert.Empty(t, r.found)
	assert.LessOrEqual(t, len(r.memory.find(mem + size).shadow[0].records), maxRecords)
	assert.LessOrEqual(t, len(r.memory.find(mem).shadow), maxPlans)
}

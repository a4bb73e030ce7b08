package detect

import (
	"cmp"
	"runtime"

	"github.com/graphvet/graphvet/internal/cudaapi"
	"github.com/graphvet/graphvet/runtimeguard/watch/internal/event"
	"github.com/graphvet/graphvet/runtimeguard/watch/report"
)

type call = event.Call

// The handles that tests use.
const (
	s1, s2, s3 = 0x10, 0x20, 0x30
	e1, e2     = 0x100, 0x200
	g1, g2, g3 = 0x1000, 0x2000, 0x3000
	x1, x2     = 0x9000, 0xa000
	n1, n2     = 0x51, 0x52
	mem, mem2  = 0x7000_0000, 0x7100_0000

	global, threadLocal, relaxed = cudaapi.ModeGlobal, cudaapi.ModeThreadLocal, cudaapi.ModeRelaxed
)

// rig is a detector with two goroutines to call it, each on its own thread.
type rig struct {
	*Detector
	a, b  actor
	found []report.Finding
	last  uint64
}

func newRig(config Config) *rig {
	r := &rig{}
	config.Write = func(f report.Finding) { r.found = append(r.found, f) }
	r.Detector = New(config)
	r.a, r.b = actor{rig: r, who: who{1, 101}, function: "main.a"}, actor{rig: r, who: who{2, 102}, function: "main.b"}
	return r
}

func (r *rig) rules() (rules []string) {
	for _, f := range r.found {
		rules = append(rules, f.Rule)
	}
	return rules
}

type actor struct {
	rig *rig
	who
	function string // empty for a thread that Go did not start
	context  uint64
}

// enter starts a call, whose place is the line of the test, and returns its exit.
func (a actor) enter(name string, c call) (exit func()) {
	a.rig.last++
	c.API, c.ID, c.Goroutine, c.Thread = event.Lookup(name), a.rig.last, a.goroutine, a.thread
	c.Context = cmp.Or(c.Context, a.context)
	var frames []report.Frame
	for depth := 1; a.function != "" && depth < 4; depth++ {
		_, file, line, _ := runtime.Caller(depth)
		frames = append(frames, report.Frame{Function: a.function, File: file, Line: line})
	}
	c.Recorded = event.FromFrames(frames)
	entry := c
	entry.Result, entry.Out, entry.Lent = 0, 0, 0
	wanted := a.rig.Enter(&entry)
	return func() {
		if wanted || c.Result != 0 {
			a.rig.Exit(&c)
		}
	}
}

func (a actor) do(name string, c call) { a.enter(name, c)() }

func (a actor) begin(stream uint64, mode uint32) {
	a.do("cuStreamBeginCapture_v2", call{Stream: stream, Mode: mode})
}

func (a actor) end(stream uint64) { a.do("cuStreamEndCapture", call{Stream: stream, Out: g1}) }

func (a actor) kernel(stream uint64) { a.do("cuLaunchKernel", call{Stream: stream}) }

// edge makes to wait for the work on from.
func (a actor) edge(from, to uint64) {
	a.do("cuEventRecord", call{Event: e1, Stream: from})
	a.do("cuStreamWaitEvent", call{Stream: to, Event: e1})
}

func (a actor) alloc(addr uint64) { a.do("cuMemAlloc_v2", call{Size: 4096, Out: addr}) }

func (a actor) free(addr uint64) { a.do("cuMemFree_v2", call{Addr: addr}) }

// writes and reads give accesses to one byte.
func writes(addr uint64) []event.Access {
	return []event.Access{{Addr: addr, Size: 1, Use: event.Write}}
}

func reads(addr uint64) []event.Access { return []event.Access{{Addr: addr, Size: 1, Use: event.Read}} }

func (a actor) instantiate(graph uint64) { a.do("cuGraphInstantiate", call{Graph: graph, Out: x1}) }

func (a actor) update() { a.do("cuGraphExecUpdate_v2", call{Exec: x1, Graph: g2}) }

func (a actor) launch() { a.do("cuGraphLaunch", call{Exec: x1, Stream: s3}) }

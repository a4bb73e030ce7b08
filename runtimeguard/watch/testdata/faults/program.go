// Package faults has small unguarded programs that each make one mistake, and
// their fixed twins. To see one reported, on a machine with a GPU:
//
//	graphvet run ./runtimeguard/watch/testdata/faults/run foreignWork
//
// In each program, the comments "first" and "second" mark the lines that a report
// must name. The traces in ../traces were recorded from these programs.
package faults

import (
	"embed"
	"fmt"
	"sync"

	"github.com/graphvet/graphvet/internal/ruleid"
	"github.com/graphvet/graphvet/internal/testkit/gputest"
	"github.com/graphvet/graphvet/lockedgraph/driver"
)

// Source holds the programs, for tests to find the marked lines.
//
//go:embed captures.go graphs.go libraries.go memory.go strays.go
var Source embed.FS

// Fault is one program. Its name is that of its function.
type Fault struct {
	Name, Rule string
	Call       string // the start of the name of the offending call
	GPUOnly    bool   // it uses a library that the simulator lacks
	run        func(p *program)
}

// All lists the programs.
var All = []Fault{
	{"queryCapturing", ruleid.CaptureProbe, "cuStreamQuery", false, queryCapturing},
	{"queryCapturedEvent", ruleid.CaptureProbe, "cuEventQuery", false, queryCapturedEvent},
	{"waitForDevice", ruleid.CaptureProbe, "cuCtxSynchronize", false, waitForDevice},
	{"pollCaptureInfo", ruleid.CaptureProbe, "cuStream", false, pollCaptureInfo},
	{"allocate", ruleid.CaptureUnsafe, "cuMemAlloc", false, allocate},
	{"legacyBreaks", ruleid.CaptureUnsafe, "cuMemsetD8", false, legacyBreaks},
	{"legacyLeftOut", ruleid.CaptureUnsafe, "cuLaunchKernel", false, legacyLeftOut},
	{"foreignWork", ruleid.StreamWriter, "cuLaunchKernel", false, foreignWork},
	{"foreignEnd", ruleid.StreamWriter, "cuStreamEndCapture", false, foreignEnd},
	{"unpinned", ruleid.CaptureThread, "cuStreamEndCapture", false, unpinned},
	{"openAtExit", ruleid.CaptureLeak, "cuStreamBeginCapture", false, openAtExit},
	{"overdue", ruleid.CaptureLeak, "cuStreamBeginCapture", false, overdue},
	{"unjoined", ruleid.CaptureUnjoined, "cuStreamEndCapture", false, unjoined},
	{"outsideEvent", ruleid.CaptureUnjoined, "cuStreamWaitEvent", false, outsideEvent},
	{"finalizer", ruleid.CaptureFinalizer, "cuMemFree", false, finalizer},
	{"sharedGraph", ruleid.GraphRace, "cuGraph", false, sharedGraph},
	{"sharedExec", ruleid.GraphRace, "cuGraphLaunch", false, sharedExec},
	{"splitUpdate", ruleid.UpdateLaunch, "cuGraphLaunch", false, splitUpdate},
	{"destroyedStream", ruleid.UseAfterDestroy, "cuLaunchKernel", false, destroyedStream},
	{"destroyedExec", ruleid.UseAfterDestroy, "cuGraphLaunch", false, destroyedExec},
	{"freedMemset", ruleid.UseAfterDestroy, "cuGraphLaunch", false, freedMemset},
	{"freedCopyNode", ruleid.UseAfterDestroy, "cuGraphLaunch", false, freedCopyNode},
	{"cublasCreate", ruleid.CaptureUnsafe, "cu", true, cublasCreate},
	{"runtimeCopy", ruleid.UseAfterDestroy, "cuGraphLaunch", true, runtimeCopy},
	{"cThread", ruleid.CaptureProbe, "cuCtxSynchronize", true, cThread},
	{"setLimit", ruleid.CaptureUnsafe, "cuCtxSetLimit", true, setLimit},

	{"freedArgument", ruleid.UseAfterDestroy, "cuGraphLaunch", false, freedArgument},
	{"freedInOrder", ruleid.UseAfterDestroy, "cuGraphLaunch", false, freedInOrder},
	{"freedOperand", ruleid.UseAfterDestroy, "cuGraphLaunch", true, freedOperand},
	{"unloadedModule", ruleid.UseAfterDestroy, "cuGraphLaunch", false, unloadedModule},
	{"arenaReset", ruleid.UseAfterDestroy, "cuGraphLaunch", false, arenaReset},
	{"goArgument", ruleid.CaptureGoMem, "cuLaunchKernel", false, goArgument},
	{"sharedBuffers", ruleid.BufferRace, "cuGraphLaunch", false, sharedBuffers},
	{"lateCopy", ruleid.BufferRace, "cuGraphLaunch", false, lateCopy},
	{"pageableUpload", ruleid.BufferRace, "cuGraphLaunch", false, pageableUpload},
	{"rewrittenUpload", ruleid.BufferRace, "cuMemcpy", false, rewrittenUpload},
	{"parallelBranches", ruleid.BufferRace, "cuLaunchKernel", false, parallelBranches},
	{"overwrittenOperand", ruleid.BufferRace, "cuMemsetD8", true, overwrittenOperand},
	{"otherStream", ruleid.CaptureUnsafe, "cuLaunchKernel", false, otherStream},
	{"staleHandle", ruleid.CaptureUnsafe, "cuLaunchKernel", true, staleHandle},
	{"otherContext", ruleid.CaptureUnsafe, "cuMemsetD32", true, otherContext},
	{"emptyGraph", ruleid.CaptureUnsafe, "cuGraphLaunch", false, emptyGraph},
	{"noContext", ruleid.ThreadContext, "cuMemAlloc", true, noContext},
	{"rareFinalizer", ruleid.CaptureFinalizer, "cuMemFree", false, rareFinalizer},
}

// Run runs the program or its fixed twin on an open driver. The error is all that
// the program itself learns: CUDA's first error, or else a wrong result.
func (f Fault) Run(d driver.Driver, fixed bool) error {
	p := &program{Driver: d, fixed: fixed}
	p.stream = p.made(d.StreamCreate(driver.StreamNonBlocking))
	p.cell = p.made(d.MemAlloc(256))
	p.module = p.made(d.ModuleLoadData(gputest.PTX))
	p.kernel = p.made(d.ModuleGetFunction(p.module, "add"))
	p.ok(d.MemsetD8Async(p.cell, 0, 256, p.stream))
	p.ok(d.LaunchKernel(p.add(0), p.stream)) // the first launch loads the kernel
	p.ok(d.CtxSynchronize())
	if p.err != nil {
		return fmt.Errorf("setting up: %w", p.err)
	}
	f.run(p)
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.err
}

// program goes on after an error, as far too much code does.
type program struct {
	driver.Driver
	fixed                        bool
	stream, cell, module, kernel uintptr

	mu  sync.Mutex
	err error
}

func (p *program) ok(err error) {
	if err == nil {
		return // without the lock, which would hide races
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.err == nil {
		p.err = err
	}
}

func (p *program) made(handle uintptr, err error) uintptr {
	p.ok(err)
	return handle
}

func (p *program) asked(_ bool, err error) { p.ok(err) }

// add is a kernel that adds n to the cell.
func (p *program) add(n uint64) driver.Kernel {
	return driver.Kernel{Func: p.kernel, Grid: driver.Dim3{X: 1}, Block: driver.Dim3{X: 1}, Args: []uint64{uint64(p.cell), n}}
}

// adding returns a graph that adds n to the cell.
func (p *program) adding(n uint64) uintptr {
	graph := p.made(p.GraphCreate())
	p.made(p.GraphAddKernelNode(graph, nil, p.add(n)))
	return graph
}

// replay launches a graph twice, and checks the cell.
func (p *program) replay(graph uintptr, want uint32) {
	if graph == 0 {
		return
	}
	exec := p.made(p.GraphInstantiate(graph))
	p.ok(p.GraphLaunch(exec, p.stream))
	p.ok(p.GraphLaunch(exec, p.stream))
	p.expect(want)
}

func (p *program) expect(want uint32) {
	got := make([]uint32, 1)
	p.ok(p.CtxSynchronize())
	p.ok(p.Memcpy(driver.DeviceToHost(got, p.cell)))
	p.compare(got[0], want)
}

func (p *program) compare(got, want uint32) {
	if got != want {
		p.ok(fmt.Errorf("wrong result: %d, not %d", got, want))
	}
}

// concurrently runs each function on a goroutine of its own, and waits.
func concurrently(fns ...func()) {
	var wg sync.WaitGroup
	for _, fn := range fns {
		wg.Go(fn)
	}
	wg.Wait()
}

// meanwhile runs fn on another goroutine at this very point or, in the fixed twin,
// when the caller calls later, as if it had waited for a lock.
func (p *program) meanwhile(fn func()) (later func()) {
	if p.fixed {
		return func() { concurrently(fn) }
	}
	concurrently(fn)
	return func() {}
}

// repeat runs the steps side by side, over and over. In the fixed twin they take turns.
func (p *program) repeat(steps ...func()) {
	var turn sync.Mutex
	var loops []func()
	for _, step := range steps {
		loops = append(loops, func() {
			for i := 0; i < 2000 && !p.fixed; i++ {
				step()
			}
			for i := 0; i < 8 && p.fixed; i++ {
				turn.Lock()
				step()
				turn.Unlock()
			}
		})
	}
	concurrently(loops...)
}

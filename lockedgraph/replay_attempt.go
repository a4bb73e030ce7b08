package lockedgraph

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/graphvet/graphvet/internal/cudaapi"
	"github.com/graphvet/graphvet/internal/rt/goid"
	"github.com/graphvet/graphvet/lockedgraph/driver"
	"github.com/graphvet/graphvet/runtimeguard"
)

// Fallback is a part that a [Replayer] has stopped trying to capture: for every key,
// unless the reason is [FallbackEmpty].
type Fallback struct {
	Part   string
	Reason FallbackReason
	Err    error // what the attempt failed with; a refused call's has its stack
}

// FallbackReason is why a part cannot be captured.
type FallbackReason string

// The reasons. Later releases may add more.
const (
	FallbackAllocates   FallbackReason = "allocates"   // it allocates or frees memory
	FallbackWaits       FallbackReason = "waits"       // it waits for the device, as a copy of Go memory does
	FallbackUnsafeCall  FallbackReason = "unsafe-call" // it makes some other call that a capture does not allow
	FallbackTimeout     FallbackReason = "timeout"     // the watchdog ran out of time
	FallbackEmpty       FallbackReason = "empty"       // it queues nothing on the stream, for some key
	FallbackUnsupported FallbackReason = "unsupported" // the driver has no graphs
	FallbackFrozen      FallbackReason = "frozen"      // verifying found that it no longer queues what its graph does
	FallbackFailed      FallbackReason = "failed"      // it failed in the capture and not outside it, or the driver did
)

// attempt is a replayer's try at capturing a part.
type attempt struct {
	run       func(context.Context) error
	rollback  func() // may be nil
	verifying bool
	old       *partGraph // what the part has so far

	began      bool                                   // run was called
	ran        bool                                   // and found no fault with the capture
	broken     bool                                   // it left the capture invalidated
	refusal    atomic.Pointer[runtimeguard.Violation] // the first, even if the part ignored it
	graph      partGraph
	difference difference // from the old graph
}

// attempts has those whose parts are running, by goroutine.
var attempts sync.Map

// absorbedByReplayer reports whether v only shows that a part cannot be captured.
// That is the answer to the replayer's question, and no mistake to tell a handler of.
func absorbedByReplayer(v *runtimeguard.Violation) bool {
	g := v.Current.Goroutine
	switch {
	case errors.Is(v, ErrCaptureTimeout), errors.Is(v, ErrCaptureInvalidated):
		g = v.Previous.Goroutine // the watchdog speaks from a goroutine of its own
	case !errors.Is(v, ErrInCapture):
		return false
	}
	a, ok := attempts.Load(g)
	if ok {
		a.(*attempt).refusal.CompareAndSwap(nil, v)
	}
	return ok
}

var errCopiesGoMemory = errors.New("lockedgraph: the part copies Go memory, which a normal run waits for and a graph does not: use a HostBuffer, or Prepare")

// captureAndLaunch either queues the part's work, or rolls back and leaves nothing.
func (a *attempt) captureAndLaunch(ctx context.Context, s *Stream, opts []CaptureOption) (err error) {
	keep := false
	defer func() {
		if !keep {
			s.dev.noteFreeError(a.graph.reset())
			if a.began && a.rollback != nil {
				a.rollback()
			}
		}
	}()
	graph, err := a.capture(ctx, s, opts)
	if err != nil {
		keep = a.reason(err) == FallbackEmpty
		return err
	}
	defer func() { s.dev.noteFreeError(graph.Close()) }()
	if err := checkReplayable(graph); err != nil {
		return err
	}
	exec := a.old.exec
	if a.verifying {
		if a.graph.recording = record(graph); exec != nil {
			a.difference = s.dev.compare(a.old.recording, a.graph.recording)
		}
	}
	if exec == nil || a.difference.text != "" {
		if exec, err = graph.Instantiate(); err != nil {
			return err
		}
		a.graph.exec = exec
	}
	err = exec.Launch(s)
	keep = err == nil
	return err
}

func (a *attempt) capture(ctx context.Context, s *Stream, opts []CaptureOption) (*Graph, error) {
	me := goid.Get()
	attempts.Store(me, a)
	defer attempts.Delete(me)
	return s.CaptureGraph(ctx, a.body, opts...)
}

func (a *attempt) body(c *Capture) (err error) {
	a.began = true
	defer func() {
		_ = c.stream.guarded.Submit(func(raw uintptr) error { // a failure here is no evidence
			status, err := c.stream.dev.drv.StreamIsCapturing(raw)
			a.broken = err == nil && status != driver.StatusActive
			return err
		})
		var cause error
		switch v := a.refusal.Load(); {
		case v != nil:
			cause = v
		case a.broken:
			cause = ErrCaptureInvalidated
		case c.held.pinsGoMemory():
			cause = errCopiesGoMemory
		default:
			a.ran = err == nil
			return
		}
		// Some bindings panic on every error. A panic that has nothing to do with
		// the capture comes again in the normal run.
		if r := recover(); r != nil {
			err = fmt.Errorf("the part panicked: %v", r)
		}
		if !errors.Is(err, cause) {
			err = errors.Join(cause, err)
		}
	}()
	err = a.run(c.Context())
	uses := slices.DeleteFunc(slices.Collect(maps.Keys(c.held)), func(r *resource) bool { return r.capture != nil })
	a.graph = partGraph{warm: true, uses: uses, events: slices.Collect(maps.Keys(c.recorded))}
	return err
}

// checkReplayable refuses a graph that could be launched only once.
func checkReplayable(g *Graph) error {
	return g.use(func(raw uintptr) error {
		nodes, err := g.dev.drv.GraphGetNodes(raw, nil)
		if err != nil {
			return err
		}
		count := map[driver.NodeType]int{}
		for _, node := range nodes {
			kind, err := g.dev.drv.GraphNodeGetType(node)
			if err != nil {
				return err
			}
			count[kind]++
		}
		if count[driver.NodeMemAlloc] != count[driver.NodeMemFree] {
			return errKeepsMemory
		}
		return nil
	})
}

// reason sorts the error of a failed attempt.
func (a *attempt) reason(err error) FallbackReason {
	refusal := a.refusal.Load()
	call, _ := errors.AsType[*driver.Error](err)
	switch {
	case a.began && errors.Is(err, ErrCaptureTimeout):
		return FallbackTimeout
	case call != nil && call.Code.IsCapture() && a.began:
		return reasonOfCall(call.Call)
	case refusal != nil:
		return reasonOfCall(refusal.Current.Action)
	case a.broken:
		return FallbackUnsafeCall
	case errors.Is(err, errCopiesGoMemory):
		return FallbackWaits
	case errors.Is(err, errKeepsMemory):
		return FallbackAllocates
	case a.ran && errors.Is(err, ErrEmptyGraph):
		return FallbackEmpty
	case !a.began && errors.Is(err, driver.ErrNotSupported):
		return FallbackUnsupported
	}
	return FallbackFailed
}

// reasonOfCall takes a CUDA call's name, or the action of a violation.
func reasonOfCall(name string) FallbackReason {
	switch name {
	case "wait", "event wait", "event query", "event synchronize":
		return FallbackWaits
	}
	switch call, _ := cudaapi.Lookup(name); call.Op {
	case cudaapi.Alloc, cudaapi.Free, cudaapi.AllocAsync, cudaapi.FreeAsync:
		return FallbackAllocates
	case cudaapi.StreamWait, cudaapi.EventWait, cudaapi.WaitEvent, cudaapi.DeviceWait, cudaapi.Legacy:
		return FallbackWaits
	}
	return FallbackUnsafeCall
}

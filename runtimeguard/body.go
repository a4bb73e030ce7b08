package runtimeguard

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/graphvet/graphvet/internal/rt/arbiter"
)

// bodies lists the captures whose bodies are running: the open one, and any that
// were ended by force and have not returned. It is read on every call, so it is
// replaced rather than changed.
var bodies struct {
	mu   sync.Mutex
	list atomic.Pointer[[]*Capture] // nil if there are none
}

func runningBodies() []*Capture {
	if list := bodies.list.Load(); list != nil {
		return *list
	}
	return nil
}

func addBody(c *Capture) {
	bodies.mu.Lock()
	defer bodies.mu.Unlock()
	list := append(slices.Clip(runningBodies()), c)
	bodies.list.Store(&list)
}

func removeBody(c *Capture) {
	bodies.mu.Lock()
	defer bodies.mu.Unlock()
	list := slices.DeleteFunc(slices.Clone(runningBodies()), func(b *Capture) bool { return b == c })
	if len(list) == 0 {
		bodies.list.Store(nil)
	} else {
		bodies.list.Store(&list)
	}
}

// bodyOn returns the capture whose body goroutine g is running, or nil.
func bodyOn(g uint64) *Capture {
	for _, c := range runningBodies() {
		if c.began.g == g {
			return c
		}
	}
	return nil
}

type captureKey struct{}

// inside is bodyOn that also knows a body's helpers by their context. The body
// most likely waits for such a helper, so making it wait for the body would hang.
func inside(ctx context.Context, g uint64) *Capture {
	if c := bodyOn(g); c != nil {
		return c
	}
	// A context that outlives the capture, as context.WithoutCancel gives, can wait.
	if c, ok := ctx.Value(captureKey{}).(*Capture); ok && ctx.Done() != nil && slices.Contains(runningBodies(), c) {
		return c
	}
	return nil
}

// admitCall refuses a call from a body that the watchdog has stopped. Such a body
// may still clean up.
func admitCall(me uint64, action arbiter.Tag) error {
	if c := bodyOn(me); c != nil && action != toDestroy {
		return c.refuseIfStopped(actions[action])
	}
	return nil
}

func (c *Capture) refuseIfStopped(action string) error {
	if stopped := c.stopped.Load(); stopped != nil {
		return consequence(stopped, action)
	}
	return nil
}

// Capture.calls counts the body's calls on streams that are in progress, and has
// a flag. They share a word so that "not stopped, so go on" is one atomic step.
const (
	stoppedFlag = 1
	oneCall     = 2
)

// startCall reports whether the body may make a call, and if so keeps the capture
// from being ended by force until finishCall.
func (c *Capture) startCall() bool {
	if c.calls.Add(oneCall)&stoppedFlag != 0 {
		c.finishCall()
		return false
	}
	return true
}

func (c *Capture) finishCall() {
	if c.calls.Add(-oneCall) == stoppedFlag {
		select {
		case c.quiet <- struct{}{}:
		default:
		}
	}
}

// stop refuses the body's further calls. It reports whether one is in progress,
// in which case quiet will be signalled.
func (c *Capture) stop(why *Violation) (inCall bool) {
	c.quiet = make(chan struct{}, 1) // read only by those who have seen the flag
	c.stopped.Store(why)
	return c.calls.Add(stoppedFlag) != stoppedFlag
}

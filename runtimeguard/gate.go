package runtimeguard

import (
	"context"
	"runtime"

	"github.com/graphvet/graphvet/internal/cudaapi"
	"github.com/graphvet/graphvet/internal/rt/arbiter"
	"github.com/graphvet/graphvet/internal/rt/goid"
	"github.com/graphvet/graphvet/internal/ruleid"
)

const (
	legacyCall = "call on the legacy stream"
	theGate    = "the capture gate"
)

// Outside runs fn while no capture is open anywhere in the process. It is for the
// calls that would break one: device-wide waits, synchronous copies and other
// work on the legacy stream, allocating and freeing. call names it for reports,
// best by its CUDA name. With [ForContext], a capture in another context may
// begin while fn runs.
//
// Such calls run alongside each other, and take turns with captures in the order
// of arrival, so neither starves. The wait ends with ctx, or when the watchdog
// stops the capture. From inside a capture, or with a context derived from that
// of an open one, Outside fails at once with [ErrInCapture].
func (g *Guard) Outside(ctx context.Context, call string, fn func() error) error {
	if err := g.check(ctx, fn); err != nil {
		return err
	}
	me := goid.Get()
	if err := g.enterGate(ctx, me, g.scope, call); err != nil {
		return err
	}
	defer arbiter.Leave(me, g.scope)
	return g.inScope(ctx, me, call, fn)
}

// inScope runs fn for a caller that is inside the gate. A guard for one context lets
// others capture meanwhile, and only a relaxed thread leaves a global capture alone.
func (g *Guard) inScope(ctx context.Context, me uint64, call string, fn func() error) error {
	if g.scope == arbiter.Everywhere {
		return fn()
	}
	if previous, ok := g.relaxThread(); ok {
		defer g.restoreThread(previous)
		return fn()
	}
	if err := g.enterGate(ctx, me, arbiter.Everywhere, call); err != nil {
		return err
	}
	defer arbiter.Leave(me, arbiter.Everywhere)
	return fn()
}

func (g *Guard) enterGate(ctx context.Context, me uint64, scope arbiter.Scope, call string) error {
	if call == "" {
		call = "call"
	}
	if c := inside(ctx, me); c != nil {
		return g.refuseInCapture(c, call)
	}
	err := ctx.Err()
	if err == nil {
		err = arbiter.Enter(ctx, me, scope)
	}
	if err != nil {
		return g.waitFailed(err, ruleid.CaptureUnsafe, call, theGate, nil)
	}
	return nil
}

func (g *Guard) refuseInCapture(c *Capture, call string) error {
	if err := c.refuseIfStopped(call); err != nil {
		return err
	}
	rule := ruleid.CaptureUnsafe
	if known, _ := cudaapi.Lookup(call); known.Op == cudaapi.DeviceWait {
		rule = ruleid.CaptureProbe // it waits for the capturing stream too
	}
	return g.refuse(rule, ErrInCapture, call, c.began,
		"%s inside the capture on %s: %s", call, c.stream.name(), whyUnsafe(call))
}

func whyUnsafe(call string) string {
	switch known, _ := cudaapi.Lookup(call); {
	case known.Op == cudaapi.DeviceWait:
		return "a wait for the whole device invalidates every capture; wait after it ends"
	case known.Op == cudaapi.Legacy || call == legacyCall:
		return "work on the legacy stream invalidates the capture or is left out of its graph; queue it on the capturing stream"
	case known.Op == cudaapi.Alloc:
		return "allocation invalidates the capture and cannot be replayed; allocate before it begins"
	case known.Op == cudaapi.HandleCreate || known.Op == cudaapi.HandleDestroy:
		return "making or destroying a library's handle would invalidate the capture; do it before or after"
	case known.Op == cudaapi.HostResult:
		return "a result on the host is waited for, which invalidates the capture; have it written to device memory"
	case known.Op == cudaapi.Free:
		return "freeing invalidates the capture, and the graph may use the memory; free it after the last launch"
	}
	return "it would invalidate the capture; make the call before or after it"
}

// Relaxed runs fn so that it harms no capture that it does not touch. It is for
// the calls whose effect depends on the capture mode, such as querying or waiting
// for an event that was not recorded in a capture.
//
// If the binding has ExchangeMode, fn runs at once on a thread switched to
// relaxed mode, inside a capture too. If not, or if the switch fails, Relaxed is
// [Guard.Outside].
func (g *Guard) Relaxed(ctx context.Context, call string, fn func() error) error {
	if err := g.check(ctx, fn); err != nil {
		return err
	}
	if previous, ok := g.relaxThread(); ok {
		defer g.restoreThread(previous)
		return fn()
	}
	return g.Outside(ctx, call, fn)
}

// relaxThread pins the goroutine to a thread in relaxed mode, if it can.
func (g *Guard) relaxThread() (previous Mode, ok bool) {
	if g.binding.ExchangeMode == nil {
		return 0, false
	}
	runtime.LockOSThread()
	defer func() {
		if !ok {
			runtime.UnlockOSThread()
		}
	}()
	previous, err := g.binding.ExchangeMode(Relaxed)
	return previous, err == nil
}

// restoreThread has no error to give, since the caller's work is done. Should
// both tries fail, the thread stays relaxed, which only makes the driver lenient.
func (g *Guard) restoreThread(previous Mode) {
	defer runtime.UnlockOSThread()
	if _, err := g.binding.ExchangeMode(previous); err != nil {
		_, _ = g.binding.ExchangeMode(previous)
	}
}

package rules

import (
	"fmt"

	"github.com/graphvet/graphvet/internal/checker/interp"
	"github.com/graphvet/graphvet/internal/checker/ir"
	"github.com/graphvet/graphvet/internal/cudaapi"
)

// contexts reports thread-context: a call depends on a current context, or on a device other
// than 0, that was set on another thread or on one to which its goroutine is not pinned.
func (c *checker) contexts() {
	var sets []*interp.Event
	for _, e := range c.Events {
		switch e.Call.Op {
		case cudaapi.SetDevice, cudaapi.SetContext, cudaapi.PushContext, cudaapi.CreateContext:
			sets = append(sets, e)
		}
	}
	if len(sets) == 0 {
		return
	}
	seen := map[*interp.Thread]bool{}
	for _, e := range c.Events {
		switch {
		case !needsContext(e) || e.Executor != nil:
		case e.Context == nil && e.Thread.Parent != nil && !seen[e.Thread]:
			seen[e.Thread] = c.withoutContext(e, sets)
		case e.Context != nil && e.Context.Loose && !e.Context.Unsure:
			c.looseContext(e)
		}
	}
}

// needsContext reports whether the call acts in the thread's context, since no handle of its names one.
func needsContext(e *interp.Event) bool {
	switch e.Call.Op {
	case cudaapi.Alloc, cudaapi.StreamCreate, cudaapi.EventCreate, cudaapi.DeviceWait, cudaapi.Inert, cudaapi.HandleCreate:
		return true
	}
	return e.Legacy && (e.Call.IsDriver() || e.Call.Op == cudaapi.Submit)
}

// atStake says what the call would meet on a thread on which set was not made. The verdict has no result if that does no harm.
func atStake(e *interp.Event, set *interp.Context) (v verdict, what string) {
	device, known := set.Device()
	switch {
	case isHIP(e.Call) != isHIP(set.Set.Call):
		return verdict{}, ""
	case e.Call.IsDriver():
		return verdict{result: "A context belongs to the OS thread, so the call fails with error 201, or acts in another context"}, "context"
	case known && device == 0, !known && set.Set.Call.IsDriver():
		return verdict{}, ""
	}
	return verdict{
		result:   "The current device belongs to the OS thread, so the call can act on another GPU",
		possible: !known, because: "It happens if the device is not 0",
	}, "device"
}

func (c *checker) withoutContext(e *interp.Event, sets []*interp.Event) (reported bool) {
	for _, set := range sets {
		// A worker that sets a device of its own says nothing about its siblings under the runtime API.
		if set.Thread == e.Thread || !e.Call.IsDriver() && set.Thread != e.Thread.Parent {
			continue
		}
		v, what := atStake(e, set.Sets)
		if v.result == "" {
			continue
		}
		at, other, _ := c.apart(e, set)
		v.fault = fmt.Sprintf("%s {depend} on the %s that %s at %s made current in another goroutine", at, what, other, other.where())
		v.fix, v.related = "Pin this goroutine with runtime.LockOSThread, and make the "+what+" current in it", other.other("it is made current here")
		if !v.possible && e.DependsOn(0, 0)&interp.OnMemory != 0 {
			v.possible, v.because = true, dependsOn(c.Guard(e, nil).Condition)
		}
		start := e.Thread.Start.Path()
		c.report(causeOf(start, start, len(start)-1), at, v)
		return !v.possible
	}
	return false
}

func (c *checker) looseContext(e *interp.Event) {
	set := e.Context.Set
	v, what := atStake(e, e.Context)
	at, use, _ := c.together(set, e)
	owner := interp.Common(at.path, use.path)
	sure := c.Whole || e.Thread.Parent != nil
	if v.result == "" || !sure && c.Called || owner >= 0 && at.path[owner].Frame.Func.Flags&ir.Foreign != 0 {
		return
	}
	if !sure {
		v.possible, v.because = true, "It happens unless every caller has pinned the goroutine"
	}
	v.fault = fmt.Sprintf("%s {make} a %s current in a goroutine that is not pinned until %s at %s", at, what, use, use.where())
	v.fix, v.related = "Hold runtime.LockOSThread from before this call until after the last that depends on it", use.other("this call depends on it")
	c.report(causeOf(at.path, at.path, owner), at, v)
}

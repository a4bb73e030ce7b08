package detect

import (
	"cmp"
	"slices"
	"time"

	"github.com/graphvet/graphvet/internal/cudaapi"
	"github.com/graphvet/graphvet/runtimeguard/watch/internal/event"
	"github.com/graphvet/graphvet/runtimeguard/watch/report"
)

type context struct {
	handle   uint64
	legacy   *timeline
	blocking clock                      // the work of all the streams that the legacy stream waits for
	own      map[uint64]*object[stream] // the per-thread streams, by thread
	upload   upload
	device   uint32 // if it is a primary context
	retains  int
}

// upload is the latest synchronous copy from pageable memory.
type upload struct {
	id, tick uint64
	returned bool
	at       time.Duration
}

func (d *Detector) context(handle uint64) *context {
	in := d.contexts[handle]
	if in == nil {
		in = &context{handle: handle, own: map[uint64]*object[stream]{}}
		d.contexts[handle] = in
	}
	return in
}

func contextNamed(c *event.Call) uint64 { return cmp.Or(c.Target, c.Context) }

// contextOf returns the context that the call acts in, or 0 if that is not known. A
// stream has its own, whichever is current.
func (d *Detector) contextOf(c *event.Call) uint64 {
	if s := d.streams.objects[c.Stream]; s != nil && s.state.known && c.API.OnStream {
		return s.state.context
	}
	return contextNamed(c)
}

func choosesContext(op cudaapi.Op) bool {
	return op == cudaapi.SetContext || op == cudaapi.PushContext || op == cudaapi.PopContext
}

func aboutContexts(api *event.API) bool { return choosesContext(api.Op) || changesContext(api) }

// contextChanged takes in a successful call on a context.
func (d *Detector) contextChanged(c *event.Call) {
	switch op, trait := c.API.Op, c.API.Trait; {
	case op == cudaapi.CreateContext:
		d.madeCurrent(c, c.Out)
	case op == cudaapi.RetainContext:
		in := d.context(c.Out)
		in.device, in.retains = c.Flags, in.retains+1
	case trait == event.DestroysContext:
		d.dropContext(c, d.context(c.Target), true)
	default:
		for _, in := range d.contexts {
			if in.retains > 0 && in.device == c.Flags {
				// Retains from before the watcher started may keep it alive.
				if in.retains--; in.retains == 0 || trait == event.ResetsPrimary {
					d.dropContext(c, in, trait == event.ResetsPrimary)
				}
			}
		}
	}
}

func (d *Detector) dropContext(c *event.Call, in *context, sure bool) {
	d.dropMemory(c, sure, func(a *allocation) bool { return a.context == in.handle })
	if sure && in.retains == 0 {
		if in.legacy != nil {
			d.retired = append(d.retired, in.legacy)
		}
		delete(d.contexts, in.handle)
	}
}

// setter is a call that made a context current.
type setter struct {
	side
	context uint64
}

// maxSetters bounds the goroutines whose last such call is remembered.
const maxSetters = 4096

func (d *Detector) madeCurrent(c *event.Call, handle uint64) {
	if handle == 0 {
		delete(d.setters, c.Goroutine)
		return
	}
	if len(d.setters) >= maxSetters {
		clear(d.setters)
	}
	d.lastSetter = setter{sideOf(c), handle}
	d.setters[c.Goroutine] = d.lastSetter
}

// failure is a call that failed for want of a context. Some bindings, and the CUDA
// runtime, then make one current and call again, so it is not reported at once.
type failure struct {
	side
	fault  fault
	setter setter
	slot   int // in the ledger
	timed  bool
	since  time.Duration
}

// maxRetry is how long a caller has to try again. The runtime may make a context first.
const maxRetry = 5 * time.Second

func (f *failure) sides() []report.Side {
	sides := []report.Side{f.as("Call that failed")}
	if f.setter.api != nil {
		sides = append(sides, f.setter.as("Context made current"))
	}
	return sides
}

// checkContext takes in a call that failed, perhaps because its thread has no context,
// or another than its goroutine chose.
func (d *Detector) checkContext(c *event.Call) {
	own, chose := d.setters[c.Goroutine]
	moved := chose && own.thread != c.Thread && own.context != c.Context && c.Context != 0
	lacksContext := c.Result == event.NoContext && c.Context == 0 || moved && (c.Result == event.NoContext || c.Result == event.BadHandle)
	if !lacksContext || aboutContexts(c.API) || slices.ContainsFunc(d.failures, func(f *failure) bool { return f.who == whoOf(c) }) {
		return
	}
	f := &failure{side: sideOf(c), setter: d.lastSetter}
	if chose {
		f.setter = own
	}
	f.fault = noContext(c, f.setter.side)
	if d.config.Ledger != nil {
		leak := func() *report.Finding { return d.finding(f.fault, "", f.sides()...) }
		f.slot = d.config.Ledger.Opened(f.stack.Hash()+uint64(c.Result), leak, c.Goroutine, c.Thread, 0)
	}
	d.failures = append(d.failures, f)
}

// checkRetry settles the caller's failure, once the caller has tried again or gone on.
func (d *Detector) checkRetry(c *event.Call) {
	d.settleFailures(func(f *failure) (settled, faulty bool) {
		switch {
		case !f.is(c):
			return false, false
		case c.API == f.api:
			return true, c.Context == 0
		}
		// With the same stack, it is still inside one call of a library.
		return !aboutContexts(c.API) && c.Stack().Hash() != f.stack.Hash(), true
	})
}

func (d *Detector) settleFailures(judge func(*failure) (settled, faulty bool)) {
	d.failures = slices.DeleteFunc(d.failures, func(f *failure) bool {
		settled, faulty := judge(f)
		if settled && f.slot != 0 {
			d.config.Ledger.Closed(f.slot)
		}
		if settled && faulty {
			d.report(f.fault, "", f.sides()...)
		}
		return settled
	})
}

package sim

import (
	"slices"
	"sync/atomic"

	"github.com/graphvet/graphvet/lockedgraph/driver"
)

// hooks is copied by each call, so its slices are replaced and never changed.
type hooks struct {
	observers []*func(Call)
	detailed  []*func(Call, Details)
	injectors []*func(Call) error
	onCrash   func(*Crash)
}

func (h hooks) observe(c *call) {
	for _, f := range h.observers {
		(*f)(c.Call)
	}
	for _, f := range h.detailed {
		(*f)(c.Call, c.details)
	}
}

func (h hooks) fault(c Call) error {
	for _, f := range h.injectors {
		err := (*f)(c)
		if code, ok := err.(driver.Code); ok { //nolint:errorlint // a bare code; other errors pass as they are
			return refuse(code, "injected")
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func addHook[F any](d *Driver, list *[]*F, f F) (stop func()) {
	d.mu.Lock()
	defer d.mu.Unlock()
	*list = append(slices.Clip(*list), &f)
	return func() {
		d.mu.Lock()
		defer d.mu.Unlock()
		*list = slices.DeleteFunc(slices.Clone(*list), func(o *F) bool { return o == &f })
	}
}

// Observe calls f on entry to and exit from every driver call that begins before stop
// is called. f runs on the calling goroutine with no lock held, so perhaps on
// several at once. While it blocks on entry, the call is in flight.
func (d *Driver) Observe(f func(Call)) (stop func()) {
	if f == nil {
		return func() {}
	}
	return addHook(d, &d.hooks.observers, f)
}

// ObserveDetails is [Driver.Observe] for a tool that follows memory, kernels or nodes.
func (d *Driver) ObserveDetails(f func(Call, Details)) (stop func()) {
	if f == nil {
		return func() {}
	}
	return addHook(d, &d.hooks.detailed, f)
}

// Inject asks f about every driver call, until stop is called. If f returns an
// error, usually a [driver.Code], the call fails with it. f runs as an observer does.
//
// A call that fails this way has no effect, with two exceptions. One that destroys,
// frees, unloads, closes or restores still does so, and cuStreamEndCapture ends the
// capture and loses its graph.
func (d *Driver) Inject(f func(Call) error) (stop func()) {
	if f == nil {
		return func() {}
	}
	return addHook(d, &d.hooks.injectors, f)
}

// FailNext makes the next call with the name, such as "cuGraphLaunch", fail.
func (d *Driver) FailNext(name string, code driver.Code) (stop func()) {
	var fired atomic.Bool
	return d.Inject(func(c Call) error {
		if c.Name == name && fired.CompareAndSwap(false, true) {
			return code
		}
		return nil
	})
}

// FailAfter lets n calls through and makes the one after them fail. A loop over n
// tries a fault at each call of a scenario in turn.
func (d *Driver) FailAfter(n int, code driver.Code) (stop func()) {
	target := uint64(d.Calls() + n + 1)
	return d.Inject(func(c Call) error {
		if c.Seq == target {
			return code
		}
		return nil
	})
}

// Calls returns how many driver calls have begun.
func (d *Driver) Calls() int {
	d.mu.Lock()
	defer d.mu.Unlock()
	return int(d.calls)
}

package lockedgraph

import (
	"context"
	"maps"
	"sync"
	"sync/atomic"

	"github.com/graphvet/graphvet/internal/ruleid"
	"github.com/graphvet/graphvet/runtimeguard"
)

// Exec is a graph that is ready to launch, any number of times. Its launches run
// one after another, even on different streams, so work that should overlap needs
// an executable for each stream.
type Exec struct {
	object
	guarded  *runtimeguard.Exec
	source   *Graph   // that it was instantiated from, unless it is a cache's
	clusters clusters // which no update can change

	memory atomic.Pointer[graphMemory] // what its nodes allocate, or nil; changed under the lock
	cached bool
	ready  sync.WaitGroup // a borrower can find it while it is still being made
	shares atomic.Int64   // of a cache's: its entry, and the leases that have borrowed it

	// Under the executable's lock. The driver keeps freed device memory safe for
	// launches in flight, but not unpinned Go memory. So only an executable that
	// pins some pays for an event after each launch.
	held       holdings
	pins       bool
	lastLaunch uintptr                 // that event, or 0
	untracked  bool                    // a launch could not be followed by the event
	changed    map[uintptr]changedNode // by SetAndLaunch
}

func (x *Exec) check() error { return unusable(x == nil || x.dev == nil, execChild) }

func (x *Exec) checkStream(s *Stream) error {
	if err := x.check(); err != nil {
		return err
	}
	if err := s.check(); err != nil {
		return err
	}
	return x.dev.sameDevice(s.dev, streamChild)
}

func (x *Exec) checkGraph(g *Graph) error {
	if err := x.check(); err != nil {
		return err
	}
	if err := g.check(); err != nil {
		return err
	}
	return x.dev.sameDevice(g.dev, graphChild)
}

// Launch queues the executable on s. Inside a capture it fails with [ErrInCapture].
func (x *Exec) Launch(s *Stream) error {
	// The tests are spelled out so that a plain launch makes no call to learn that it is one.
	if x == nil || s == nil || x.dev == nil || x.dev != s.dev || hostFuncs.running.Load() != 0 {
		if err := x.checkStream(s); err != nil {
			return err
		}
	}
	return x.guarded.Launch(s.guarded, func(exec, stream uintptr) error {
		if !x.pins && x.memory.Load() == nil && runtimeguard.Current() == nil {
			s.admit()
			return x.dev.drv.GraphLaunch(exec, stream)
		}
		if _, err := s.recorder("launch"); err != nil {
			return err
		}
		return x.launch(exec, s, stream)
	})
}

func (x *Exec) launch(exec uintptr, s *Stream, stream uintptr) (err error) {
	d := x.dev
	if m := x.memory.Load(); m != nil {
		err = m.launch(exec, s, stream)
	} else {
		err = d.drv.GraphLaunch(exec, stream)
	}
	if err != nil || !x.pins {
		return err
	}
	// The launch is queued, so it has succeeded whatever happens to the event.
	if x.lastLaunch == 0 {
		x.lastLaunch, _ = d.takeEvent()
	}
	x.untracked = x.lastLaunch == 0 || d.drv.EventRecord(x.lastLaunch, stream) != nil
	return nil
}

// Upload queues on s the setup that the executable's first launch would otherwise
// do, so that it is as fast as later ones. It runs none of the work. Inside a
// capture it fails with [ErrInCapture].
func (x *Exec) Upload(s *Stream) error {
	if err := x.checkStream(s); err != nil {
		return err
	}
	const call = "cuGraphUpload"
	return s.submit(call, func(stream uintptr, c *Capture) error {
		if c != nil {
			return x.dev.refuse(ruleid.CaptureProbe, ErrInCapture, call, c.guarded.Began(), "inside a capture, which cannot record it")
		}
		return x.guarded.Use(func(exec uintptr) error {
			return x.dev.relaxed(call, func() error { return x.dev.drv.GraphUpload(exec, stream) })
		})
	})
}

// Update gives the executable the parameters of a graph of the same shape, for
// later launches. If the graph does not fit, the error matches
// driver.ErrGraphExecUpdateFailure, and the executable is as it was. A graph whose
// kernels have other cluster dimensions does not fit.
//
// If goroutines share the executable, use [Exec.UpdateAndLaunch]. Should another's
// update come before the caller's launch, that fails with [runtimeguard.ErrUpdateLost].
func (x *Exec) Update(g *Graph) error {
	if err := x.checkGraph(g); err != nil {
		return err
	}
	return x.guarded.Update(g.guarded, func(exec, graph uintptr) error { return x.update(exec, graph, g) })
}

// UpdateAndLaunch is [Exec.Update] and [Exec.Launch] as one step: what it launches
// is g. If the update fails, nothing is launched.
func (x *Exec) UpdateAndLaunch(g *Graph, s *Stream) error {
	if err := x.checkGraph(g); err != nil {
		return err
	}
	if err := x.checkStream(s); err != nil {
		return err
	}
	return x.guarded.UpdateAndLaunch(g.guarded, s.guarded, func(exec, graph, stream uintptr) error {
		if _, err := s.recorder("launch"); err != nil {
			return err
		}
		if err := x.update(exec, graph, g); err != nil {
			return err
		}
		return x.launch(exec, s, stream)
	})
}

func (x *Exec) update(exec, graph uintptr, g *Graph) error {
	if err := g.scan(graph); err != nil {
		return err
	}
	if err := x.clusters.checkUpdate(g.clusters); err != nil {
		return err
	}
	if err := x.dev.drv.GraphExecUpdate(exec, graph); err != nil {
		return g.explain(err, graph, "can have only one executable at a time")
	}
	x.adopt(g)
	return nil
}

// adopt follows the driver's copying of g's nodes into the executable, under both locks.
func (x *Exec) adopt(g *Graph) {
	x.forgetChanges()
	if x.pins || !maps.Equal(x.held, g.held) { // most updates change only numbers
		x.hold(g.held)
	}
	m := g.memory.Load()
	if m != x.memory.Load() {
		x.memory.Store(m)
	}
	if x.cached {
		m.change(func() { m.cached, m.outdated = x, false })
	}
}

// hold makes the executable use a share of held, which may be nil, in place of
// what it used before. That is released once no launch can need it.
func (x *Exec) hold(held holdings) {
	d, old := x.dev, x.held
	x.held = held.share()
	switch {
	case x.untracked:
		d.releaseAtClose(old)
		if x.lastLaunch != 0 {
			d.putEvent(x.lastLaunch)
		}
	case x.lastLaunch != 0:
		d.releaseAfter(x.lastLaunch, old)
	default:
		old.release()
	}
	x.pins, x.lastLaunch, x.untracked = x.held.pinsGoMemory(), 0, false
}

// Do lends the raw handle to fn, as [Graph.Do] does. A launch made there must have
// ended before the executable is closed or updated.
func (x *Exec) Do(fn func(exec uintptr) error) error {
	if err := x.check(); err != nil {
		return err
	}
	if fn == nil {
		return errNilFunc
	}
	return x.guarded.Use(func(raw uintptr) error { return x.dev.current(func() error { return fn(raw) }) })
}

// Close destroys the executable. Launches in flight still finish, and keep their
// memory until they do. It waits neither for them nor for any capture.
func (x *Exec) Close() error {
	if x == nil || x.dev == nil {
		return nil
	}
	guarded := func(fn func(uintptr) error) error { return x.guarded.Destroy(context.Background(), fn) }
	return x.closeWith(x, guarded, x.dev.drv.GraphExecDestroy, func() {
		if m := x.memory.Load(); m != nil {
			x.dev.retireGraphMemory(m)
		}
		x.forgetChanges()
		x.hold(nil)
	})
}

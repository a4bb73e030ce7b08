package lockedgraph

import (
	"errors"

	"github.com/graphvet/graphvet/runtimeguard"
)

// A graph that allocates can have only one executable. So for as long as it is open,
// its executable is given no other graph, and every lookup of it borrows that one,
// whatever the stream.

// borrow returns a share of the cached executable that has g's nodes, or nil.
func (g *Graph) borrow() (x *Exec) {
	m := g.memory.Load()
	m.change(func() {
		if m.cached != nil && !m.outdated && retainIfLive(&m.cached.shares) {
			x = m.cached
		}
	})
	if x != nil {
		x.ready.Wait()
	}
	return x
}

// unshare closes a cache's executable once its entry and its borrowers have all let go.
func (x *Exec) unshare() error {
	if x.shares.Add(-1) > 0 {
		return nil
	}
	err := x.Close()
	if errors.Is(err, runtimeguard.ErrDeadlock) && x.dev.retain() { // nobody else knows of it, to try again
		defer x.dev.release()
		x.dev.background(func() { x.dev.noteFreeError(x.Close()) })
		return nil
	}
	return err
}

// spokenFor reports whether the executable may not be updated from another graph.
func (x *Exec) spokenFor() (taken bool) {
	m := x.memory.Load()
	m.change(func() { taken = !m.closed || x.shares.Load() > 1 })
	return taken
}

// makeWay destroys the executables that keep g from being instantiated: those that
// cannot be borrowed, and that nobody is about to launch.
func (dc *deviceCache) makeWay(g *Graph) (errs error) {
	var (
		m              = g.memory.Load()
		latest, usable *Exec
		stale          []*Exec
	)
	m.change(func() {
		if latest = m.cached; !m.outdated {
			usable = latest
		}
	})
	dc.mu.Lock()
	for at := dc.byUse.Front(); at != nil; {
		e := at.Value.(*cacheEntry)
		if at = at.Next(); e.exec.memory.Load() == m && e.exec != usable && !e.leased {
			dc.remove(e)
			stale = append(stale, e.exec)
		}
	}
	dc.mu.Unlock()
	for _, x := range stale {
		errs = errors.Join(errs, x.unshare())
	}
	if latest != nil && latest.shares.Load() == 0 { // its last user may not have got that far
		errs = errors.Join(errs, latest.Close())
	}
	return errs
}

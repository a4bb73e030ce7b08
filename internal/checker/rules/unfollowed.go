package rules

import (
	"cmp"
	"slices"

	"github.com/graphvet/graphvet/internal/checker/interp"
	"github.com/graphvet/graphvet/internal/checker/link"
	"github.com/graphvet/graphvet/internal/checker/reach"
)

// This file decides what to search for behind each call that was not followed.

// meeting is a call that was not followed and can be made during a capture, by its own goroutine or by another.
type meeting struct {
	interp.Unfollowed
	open *interp.Open
	own  bool
}

func (c *checker) findMeetings() {
	for _, u := range c.Unfollowed {
		for _, open := range u.Open {
			if c.Guard(u.Event, open.Begin).Verdict != interp.Harmless {
				c.meetings = append(c.meetings, meeting{u, open, true})
			}
		}
		for _, w := range c.windows {
			if len(u.Callees) > 0 && u.Thread != w.Begin.Thread && !inFinalizer(u.Event) && u.DependsOn(0, 0)&(interp.OnStatus|interp.OnPeer) == 0 && c.during(u.Event, w) {
				c.meetings = append(c.meetings, meeting{u, cmp.Or(w.last, interp.Opened(w.Capture)), false})
			}
		}
	}
}

// searchBehind reports the collisions that a call which was not followed can reach.
func (c *checker) searchBehind(m meeting) {
	key := harmsTo(m.open.Capture, c.rule, m.own)
	h := c.hazard(key)
	if i := slices.IndexFunc(m.Callees, h.Finds); i >= 0 {
		if w, path := c.walkFrom(m, h); m.own {
			w.call(path, m.Callees, nil, true)
		} else {
			w.report(path, m.Callees[i], nil)
		}
	}
	if !m.own {
		c.searchHandles(m, key.onStream(), m.open.Streams())
	}
	c.searchHandles(m, key.onEvent(), m.open.Events())
}

// searchHandles reports the harm that needs one of the handles. The call graph has no values, so
// a call counts if it is given the handle, or if it leads to code that reads it from where it is kept.
func (c *checker) searchHandles(m meeting, key hazardKey, handles []*interp.Value) {
	if len(handles) == 0 {
		return
	}
	harm := c.hazard(key)
	callee := slices.IndexFunc(m.Callees, harm.Finds)
	if callee < 0 {
		return
	}
	for _, handle := range handles {
		holders := c.withAliases(c.Holders(m.open.Capture, handle))
		if c.IsGiven(m.Unfollowed, handle, holders) {
			w, path := c.walkFrom(m, harm)
			w.report(path, m.Callees[callee], nil)
		}
		for _, holder := range holders {
			if h := c.handleHazard(key, holder); slices.ContainsFunc(m.Callees, h.Finds) {
				w, path := c.walkFrom(m, harm)
				w.eachMatch(h.walk, path, m.Callees, nil, w.reportCall)
			}
		}
	}
}

// walkFrom returns a walker for a call that is known to lead to the hazard, and the path to that call.
func (c *checker) walkFrom(m meeting, h *hazard) (walker, []interp.Site) {
	c.decide(m.open.Capture, m.Event, "possible %s: it was not followed, and can reach such a call", c.rule)
	path, pb := m.Site.ShortPath(m.open.Begin.Site), m.open.Begin.Site.Path()
	owner := min(max(interp.Common(path, pb), 0), len(path)-1)
	w := walker{c, h, c.inFrame(m.open.Begin, pb, owner), owner}
	if !m.own {
		w.owner = len(path) - 1
	}
	return w, path
}

// eachMatch visits the calls that the search is for, behind the last step of the path. It enters each function once.
func (c *checker) eachMatch(s walk, path []interp.Site, callees []*link.Func, guard *reach.Call, visit func(path []interp.Site, call, guard *reach.Call)) {
	for _, fn := range callees {
		if s.visited[fn] || !s.Finds(fn) {
			continue
		}
		s.visited[fn] = true
		for _, call := range c.graph.Calls(fn) {
			next := append(path, siteOf(call)) //nolint:gocritic // it is used as a stack
			switch {
			case s.Matches(call):
				visit(next, call, nearest(call, guard))
			case s.Leads(call):
				c.eachMatch(s, next, call.Callees, nearest(call, guard), visit)
			}
		}
	}
}

package rules

import (
	"cmp"
	"slices"

	"github.com/graphvet/graphvet/internal/checker/interp"
	"github.com/graphvet/graphvet/internal/checker/link"
	"github.com/graphvet/graphvet/internal/checker/reach"
)

// This file decides what to search for behind each call that was not followed.

// eachUnfollowed visits the calls that were not followed and can be made during a capture, by its own goroutine or by another.
func (c *checker) eachUnfollowed(visit func(u interp.Unfollowed, open *interp.Open, own bool)) {
	for _, u := range c.Unfollowed {
		for _, open := range u.Open {
			if c.Guard(u.Event, open.Begin).Verdict != interp.Harmless {
				visit(u, open, true)
			}
		}
		for _, w := range c.windows {
			if len(u.Callees) > 0 && u.Thread != w.Begin.Thread && !inFinalizer(u.Event) && u.DependsOn(0, 0)&(interp.OnStatus|interp.OnPeer) == 0 && c.during(u.Event, w) {
				visit(u, cmp.Or(w.last, interp.Opened(w.Capture)), false)
			}
		}
	}
}

// searchBehind reports the collisions that a call which was not followed can reach.
func (c *checker) searchBehind(u interp.Unfollowed, open *interp.Open, own bool) {
	key := harmsTo(open.Capture, c.rule, own)
	h := c.hazard(key)
	switch i := slices.IndexFunc(u.Callees, h.Finds); {
	case i < 0:
	case own:
		w, path := c.walkFrom(u, open.Capture, h)
		w.call(path, u.Callees, nil, true)
	default:
		w, path := c.walkFrom(u, open.Capture, h)
		w.report(path, u.Callees[i], nil)
	}
	if !own {
		c.searchHandles(u, open.Capture, key.onStream(), open.Streams())
	}
	c.searchHandles(u, open.Capture, key.onEvent(), open.Events())
}

// searchHandles reports the harm that needs one of the handles. The call graph has no values, so
// a call counts if it is given the handle, or if it leads to code that reads it from where it is kept.
func (c *checker) searchHandles(u interp.Unfollowed, capture *interp.Capture, key hazardKey, handles []*interp.Value) {
	if len(handles) == 0 {
		return
	}
	harm := c.hazard(key)
	callee := slices.IndexFunc(u.Callees, harm.Finds)
	if callee < 0 {
		return
	}
	for _, handle := range handles {
		holders := c.withAliases(c.Holders(capture, handle))
		if c.IsGiven(u, handle, holders) {
			w, path := c.walkFrom(u, capture, harm)
			w.report(path, u.Callees[callee], nil)
		}
		for _, holder := range holders {
			if h := c.handleHazard(key, holder); slices.ContainsFunc(u.Callees, h.Finds) {
				w, path := c.walkFrom(u, capture, harm)
				w.eachMatch(h.walk, path, u.Callees, nil, w.reportCall)
			}
		}
	}
}

// walkFrom returns a walker for a call that is known to lead to the hazard, and the path to that call.
func (c *checker) walkFrom(u interp.Unfollowed, capture *interp.Capture, h *hazard) (walker, []interp.Site) {
	c.decide(capture, u.Event, "possible %s: it was not followed, and can reach such a call", c.rule)
	path, pb := u.Site.ShortPath(capture.Begin.Site), capture.Begin.Site.Path()
	owner := min(max(interp.Common(path, pb), 0), len(path)-1)
	w := walker{c, h, c.inFrame(capture.Begin, pb, owner), owner}
	if u.Thread != capture.Begin.Thread {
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

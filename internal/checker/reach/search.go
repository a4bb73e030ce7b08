package reach

import (
	"slices"

	"github.com/graphvet/graphvet/internal/checker/limits"
	"github.com/graphvet/graphvet/internal/checker/link"
)

// Search finds short ways from functions to the calls of one kind. It leaves
// out the calls that are Aware, and looks at each function once.
type Search struct {
	graph *Graph
	match func(*Call) bool
	next  map[*link.Func]hop // has every function that has been looked at
}

// hop is the first step of a way. Its call is nil if there is no way, and its callee is nil at the end.
type hop struct {
	call   *Call
	callee *link.Func
	last   *Call // of the way
}

// NewSearch returns a search for the calls that match accepts.
func (g *Graph) NewSearch(match func(*Call) bool) *Search {
	return &Search{g, match, map[*link.Func]hop{}}
}

// Finds reports whether fn reaches such a call.
func (s *Search) Finds(fn *link.Func) bool {
	if _, ok := s.next[fn]; !ok {
		s.explore(fn)
	}
	return s.next[fn].call != nil
}

// Matches reports whether c is such a call itself.
func (s *Search) Matches(c *Call) bool { return !c.Aware && s.match(c) }

// Leads reports whether c is such a call, or reaches one.
func (s *Search) Leads(c *Call) bool {
	return !c.Aware && (s.match(c) || slices.ContainsFunc(c.Callees, s.Finds))
}

// Way returns the calls that lead from fn to such a call, which is the last of them. A long way lacks its middle.
func (s *Search) Way(fn *link.Func) (way []*Call) {
	for ; fn != nil && s.Finds(fn); fn = s.next[fn].callee {
		if len(way) == limits.Chain {
			return append(way, s.next[fn].last)
		}
		way = append(way, s.next[fn].call)
	}
	return way
}

// After returns the way on from a call that Leads. It is empty if that is such a call itself.
func (s *Search) After(c *Call) []*Call {
	if s.match(c) {
		return nil
	}
	return s.Way(c.Callees[slices.IndexFunc(c.Callees, s.Finds)])
}

// explore lists the new functions that from reaches, and then goes back from the calls, breadth first.
func (s *Search) explore(from *link.Func) {
	callers := map[*link.Func][]*Call{}
	var found, known []*link.Func
	s.next[from] = hop{}
	for queue := []*link.Func{from}; len(queue) > 0; queue = queue[1:] {
		fn := queue[0]
		for _, c := range s.graph.Calls(fn) {
			if c.Aware {
				continue
			}
			if s.next[fn].call == nil && s.match(c) {
				s.next[fn], found = hop{call: c, last: c}, append(found, fn)
			}
			for _, callee := range c.Callees {
				if old, seen := s.next[callee]; !seen {
					s.next[callee], queue = hop{}, append(queue, callee)
				} else if old.call != nil && callers[callee] == nil {
					known = append(known, callee)
				}
				callers[callee] = append(callers[callee], c)
			}
		}
	}
	for queue := append(found, known...); len(queue) > 0; queue = queue[1:] {
		for _, c := range callers[queue[0]] {
			if s.next[c.From].call == nil {
				s.next[c.From], queue = hop{c, queue[0], s.next[queue[0]].last}, append(queue, c.From)
			}
		}
	}
}

package rules

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/graphvet/graphvet/internal/checker/effect"
	"github.com/graphvet/graphvet/internal/checker/finding"
	"github.com/graphvet/graphvet/internal/checker/interp"
	"github.com/graphvet/graphvet/internal/checker/ir"
	"github.com/graphvet/graphvet/internal/checker/link"
)

// This file lists the captures: for the inventory, for the rules that compare
// them with other functions' code, and to tell which could not be paired.

// CaptureSite is a capture, as other functions and packages see it.
type CaptureSite struct {
	finding.Place
	Mode     int
	Blocking bool
	HIP      bool
	Stream   []string // names of the stream
	Holders  []string // the fields and globals that hold it
	Locks    []string
	Receiver string // the type of the method that holds the locks
}

// Listing is a capture in the inventory.
type Listing struct {
	finding.Place
	Mode   string
	Pinned bool
	Ends   []finding.Position

	// These are set under Options.Inventory.
	Followed   map[*link.Func]bool
	Unfollowed []Unfollowed
}

// Unfollowed is a call inside a capture whose callee is not known.
type Unfollowed struct {
	Pos    finding.Position
	Reason string // stands alone
}

// Unpaired is a capture whose end was not found, although no caller can be meant to end it.
type Unpaired struct {
	Pos    finding.Position
	Reason string
}

func (c *checker) listCaptures() {
	notes := c.notes()
	notes.Aliases = append(notes.Aliases, c.Aliases()...)
	for _, capture := range c.Captures {
		for fn := range capture.Followed {
			c.inCaptures[fn] = true
		}
		c.listCapture(capture)
	}
}

func (c *checker) listCapture(capture *interp.Capture) {
	path := capture.Begin.Site.Path()
	at := c.inFrame(capture.Begin, path, 0)
	if len(capture.Ends) > 0 {
		at, _, _ = c.together(capture.Begin, capture.Ends[0])
	}
	if !c.inUnit(path[at.at]) || capture.Begin.Legacy {
		return
	}
	w := c.windowOf(capture)
	if len(capture.Ends) > 0 { // a wrapper's locks are not yet known
		notes := c.notes()
		notes.Captures = append(notes.Captures, CaptureSite{
			Place: at.place(), Mode: capture.Mode, Blocking: capture.Blocking == interp.Yes, HIP: isHIP(capture.Begin.Call), Holders: c.Holders(capture, capture.Begin.Stream),
			Stream: c.streamNames(capture.Begin.Stream), Locks: lockNames(w.locks), Receiver: c.Root.Receiver,
		})
	}
	ends := slices.Concat(w.ends, capture.LikelyEnds)
	c.checkPaired(capture, at, ends)

	entry := &Listing{Place: at.place(), Mode: modeName(capture.Mode), Pinned: capture.Pinned, Followed: map[*link.Func]bool{}}
	if i := slices.IndexFunc(c.Listings, func(old *Listing) bool {
		return old.Pos == entry.Pos && (c.Called || old.Mode == entry.Mode && old.Pinned == entry.Pinned)
	}); i >= 0 {
		entry = c.Listings[i]
	} else {
		c.Listings = append(c.Listings, entry)
	}
	for _, e := range ends {
		if _, end, _ := c.together(capture.Begin, e); !slices.Contains(entry.Ends, end.pos()) {
			entry.Ends = append(entry.Ends, end.pos())
		}
	}
	slices.SortFunc(entry.Ends, finding.Position.Compare)
	if c.Inventory {
		c.listInside(capture, entry)
	}
}

// checkPaired notes a capture with no end. A function that only begins one is a wrapper, and its callers are checked instead.
func (c *checker) checkPaired(capture *interp.Capture, at side, ends []*interp.Event) {
	if len(ends) > 0 || capture.EndHandedOn || c.Called || inFinalizer(capture.Begin) || c.Root.Flags&ir.InTest != 0 {
		return
	}
	lost := slices.ContainsFunc(c.LeftOpen, func(o *interp.Open) bool { return o.Capture == capture && o.Unsure() })
	if lost && c.prog.Effects(c.Root).Has(effect.Ends) {
		c.Unpaired = append(c.Unpaired, Unpaired{at.pos(), fmt.Sprintf("%s begins a capture whose end was not found, so what happens in it is checked only in part", at)})
	}
}

// listInside counts the functions that the capture reaches, and lists the calls of which nothing is known.
func (c *checker) listInside(capture *interp.Capture, entry *Listing) {
	unknown := func(fn *link.Func, call *ir.Node) {
		u := Unfollowed{fn.Position(call.Pos), fmt.Sprintf("no function is known that %s in %s can call", cmp.Or(call.Str, "the value"), fn.Short)}
		if u.Pos.Line > 0 && !slices.Contains(entry.Unfollowed, u) {
			entry.Unfollowed = append(entry.Unfollowed, u)
		}
	}
	var queue []*link.Func
	for _, u := range c.Unfollowed {
		if slices.ContainsFunc(u.Open, func(o *interp.Open) bool { return o.Capture == capture }) {
			if queue = append(queue, u.Callees...); u.Unknown {
				unknown(u.Site.Frame.Func, u.Site.Node)
			}
		}
	}
	for searched := map[*link.Func]bool{}; len(queue) > 0; queue = queue[1:] {
		if fn := queue[0]; !searched[fn] {
			searched[fn], entry.Followed[fn] = true, true
			for _, call := range c.graph.Calls(fn) {
				if queue = append(queue, call.Callees...); call.Unknown {
					unknown(fn, call.Node)
				}
			}
		}
	}
	maps.Copy(entry.Followed, capture.Followed)
	slices.SortFunc(entry.Unfollowed, func(a, b Unfollowed) int { return a.Pos.Compare(b.Pos) })
}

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
	"github.com/graphvet/graphvet/internal/checker/reach"
	"github.com/graphvet/graphvet/internal/cudaapi"
	"github.com/graphvet/graphvet/internal/ruleid"
)

// A finalizer can run at any time, so it is compared with every capture of
// the package and of its imports, whichever function makes them. That takes
// names which outlast a run: a stream is known by the field that holds it.

// FinalizerCall is a CUDA call that a finalizer can make.
type FinalizerCall struct {
	finding.Place
	Set        finding.Position // the SetFinalizer or AddCleanup
	Cause      string           // where its way to the call ends, which many finalizers may share
	Call       cudaapi.Call
	Legacy     bool
	ThreadMode int
	Because    string // what it depends on, if that makes a fault only possible
	Stream     []string
	Locks      []string
	Chain      []finding.Related
	Behind     []string // if it was not followed: the functions that it can call. Call is then not set
}

// streamNames returns the field that holds the stream, and a name for the value itself within this trace.
func (c *checker) streamNames(v *interp.Value) (names []string) {
	if v == nil {
		return nil
	}
	if holder := v.Holder(); holder != "" {
		names = append(names, holder)
	}
	return append(names, fmt.Sprintf("%s#%d", c.Root.Name, v.ID()))
}

func lockNames(locks []interp.Lock) (names []string) {
	for _, l := range locks {
		names = append(names, l.Key())
	}
	return names
}

func (c *checker) noteFinalizers() {
	for _, e := range c.Events {
		if op := e.Call.Op; e.Call.Hazard != cudaapi.Safe || op.Probes() || op.Recorded() || e.Legacy {
			c.noteFinalizer(e, nil)
		}
	}
	for _, u := range c.Unfollowed {
		var behind []string
		for _, fn := range u.Callees {
			if u.Thread.Kind == interp.Finalizer && c.graph.Effects(fn).Has(effect.CUDA) {
				behind = append(behind, fn.Name)
			}
		}
		if len(behind) > 0 {
			c.noteFinalizer(u.Event, behind)
		}
	}
}

func (c *checker) noteFinalizer(e *interp.Event, behind []string) {
	if e.Thread.Kind != interp.Finalizer {
		return
	}
	notes, guard := c.notes(), c.Guard(e, nil)
	if guard.Verdict == interp.Harmless && !guard.Warmed() {
		return // it asks first whether there is a capture
	}
	path, set := e.Site.Path(), e.Thread.Start.Path()
	at := c.inFrame(e, path, len(set)-1)
	at.call = cmp.Or(at.call, e.Site.Node.Str, "a function value")
	call := FinalizerCall{
		Place: at.place(), Set: position(set[len(set)-1]), Call: e.Call, Legacy: e.Legacy, ThreadMode: e.ThreadMode, Behind: behind,
		Stream: c.streamNames(e.Stream), Locks: lockNames(e.Locks), Chain: at.chain(),
	}
	if behind != nil {
		call.Because = "It depends on code that was not followed"
	} else if guard.Verdict != interp.Lazy && len(e.Locks) > 0 && e.DependsOn(0, 0)&interp.OnMemory != 0 {
		call.Because = "It depends on what it reads under a lock, which may be how the program keeps it out of captures"
	}
	call.Cause = cmp.Or(lastSteps(path[min(len(set), len(path)):]), call.Set.String())
	if c.inUnit(path[at.at]) && !slices.ContainsFunc(notes.Finalizers, func(old FinalizerCall) bool {
		return old.Set == call.Set && old.Call.Op == e.Call.Op && old.ThreadMode == call.ThreadMode && slices.Equal(old.Stream, call.Stream) && slices.Equal(old.Behind, behind) &&
			(old.Because == "" || call.Because != "")
	}) {
		notes.Finalizers = append(notes.Finalizers, call)
	}
}

// lastSteps names the binding's call and the call of the binding.
func lastSteps(path []interp.Site) (name string) {
	path = slices.DeleteFunc(slices.Clone(path), func(s interp.Site) bool { return s.Frame.Func.Flags&ir.Foreign != 0 })
	for _, step := range path[max(0, len(path)-2):] {
		name += position(step).String() + " "
	}
	return name
}

// finalizers reports capture-finalizer: a finalizer makes a call that harms a capture.
func (c *checker) finalizers() {
	var calls []FinalizerCall
	var captures []CaptureSite
	own, aliases := slices.Concat(c.Notes.Captures, c.ofTests.Captures), c.aliases()
	for _, path := range slices.Sorted(maps.Keys(c.imported)) {
		notes := c.imported[path]
		calls, captures = append(calls, notes.Finalizers...), append(captures, notes.Captures...)
	}
	for _, call := range calls {
		c.finalizerMeets(call, calls, own, aliases, false)
	}
	calls = slices.Concat(c.Notes.Finalizers, c.ofTests.Finalizers)
	for _, call := range calls {
		c.finalizerMeets(call, calls, slices.Concat(own, captures), aliases, true)
	}
}

func shares(a, b []string) bool {
	return slices.ContainsFunc(a, func(name string) bool { return slices.Contains(b, name) })
}

// finalizerMeets reports the first capture that the call harms: at the
// finalizer if that is the unit's own, and otherwise at the capture.
func (c *checker) finalizerMeets(call FinalizerCall, all []FinalizerCall, captures []CaptureSite, aliases [][]string, own bool) {
	for _, capture := range captures {
		if shares(call.Locks, capture.Locks) {
			continue
		}
		call := c.searchFinalizer(call, capture)
		same := shares(call.Stream, capture.Stream) || slices.ContainsFunc(aliases, func(h []string) bool { return shares(h, call.Stream) && shares(h, capture.Stream) })
		harm := harmOf(call, capture, same)
		if harm == "" {
			continue
		}
		at, related := call.Place, []finding.Related{{Role: finding.OtherSide, Pos: capture.Pos, Message: "the capture begins here"}}
		can := "can"
		if call.Because != "" {
			can = "may"
		}
		subject := fmt.Sprintf("this finalizer %s call %s during %s, begun at %s", can, call.Call.Name, aCapture(capture.Mode), brief(capture.Pos))
		if !own {
			at, related = capture.Place, nil
			subject = fmt.Sprintf("the finalizer set at %s %s call %s during this capture", brief(call.Set), can, call.Call.Name)
		}
		for _, alike := range all {
			if alike.Cause == call.Cause && alike.Set != at.Pos {
				related = append(related, finding.Related{Role: finding.Start, Pos: alike.Set, Message: startedAs[interp.Finalizer]})
			}
		}
		v := verdict{
			fault: subject, result: harm, possible: call.Because != "", because: call.Because, related: append(related, call.Chain...),
			fix: "Let the finalizer only queue the work, to be run outside captures, or hold one lock in it and from the begin to the end",
		}
		if f := c.add(call.Cause, at, v, "", nil); f != nil {
			f.Call = call.Call.Name
		}
		return
	}
}

// searchFinalizer completes a call that was not followed with a CUDA call behind it that harms the capture, if there is one.
func (c *checker) searchFinalizer(call FinalizerCall, capture CaptureSite) FinalizerCall {
	for _, name := range call.Behind {
		fn := c.prog.Func(name)
		if fn == nil {
			continue
		}
		for _, rule := range []string{ruleid.CaptureUnsafe, ruleid.CaptureProbe, ruleid.StreamWriter} {
			key := hazardKey{rule: rule, hip: capture.HIP, Situation: call.situation(capture)}
			if h := c.hazard(key); h.Finds(fn) {
				return call.through(h, h.Way(fn))
			}
			for _, holder := range c.withAliases(capture.Holders) {
				if h := c.handleHazard(key.onStream(), holder); h.Finds(fn) {
					call.Stream = capture.Stream
					way := h.Way(fn)
					return call.through(h.harm, append(way, h.harm.After(way[len(way)-1])...))
				}
			}
		}
	}
	return call
}

// through returns the call that a way to the hazard ends in.
func (call FinalizerCall) through(h *hazard, way []*reach.Call) FinalizerCall {
	last := way[len(way)-1]
	call.Call, _ = h.collision(last)
	call.Legacy = usesLegacy(last, call.Call)
	path := append([]interp.Site{{}}, sitesOf(way)...)
	call.Chain, call.Cause = slices.Concat(call.Chain, side{path: path, call: call.Call.Name}.chain()), lastSteps(path[1:])
	return call
}

func (call FinalizerCall) situation(capture CaptureSite) cudaapi.Situation {
	s := cudaapi.Situation{Mode: capture.Mode, Blocking: capture.Blocking, ThreadMode: call.ThreadMode}
	if s.Mode == interp.ModeUnknown {
		s.Mode = cudaapi.ModeRelaxed
	}
	if s.ThreadMode == interp.ModeUnknown {
		s.ThreadMode = cudaapi.ModeRelaxed
	}
	return s
}

func harmOf(call FinalizerCall, capture CaptureSite, sameStream bool) string {
	s := call.situation(capture)
	if sameStream {
		s.Stream = cudaapi.OriginStream
	} else if call.Legacy {
		s.Stream = cudaapi.LegacyStream
	}
	if effect := call.Call.During(s); effect == cudaapi.AddsNode || effect == cudaapi.Orders {
		return "It is on the capturing stream, so it fails, or lands in the graph and is repeated at every launch"
	}
	return collide(call.Call, s).result
}

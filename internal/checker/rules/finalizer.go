package rules

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/graphvet/graphvet/internal/checker/finding"
	"github.com/graphvet/graphvet/internal/checker/interp"
	"github.com/graphvet/graphvet/internal/checker/ir"
	"github.com/graphvet/graphvet/internal/cudaapi"
	"github.com/graphvet/graphvet/internal/ruleid"
)

// A finalizer can run at any time, so it is compared with every capture of
// the package and of its imports, whichever function makes them. That takes
// names which outlast a run: a stream is known by the field that holds it.

// Place is where a package's code leads to an operation.
type Place struct {
	Pos      finding.Position
	Function string
}

// CaptureSite is a capture, as other functions and packages see it.
type CaptureSite struct {
	Place
	Mode     int
	Pinned   bool
	Blocking bool
	Stream   []string // names of the stream
	Locks    []string
}

// ModeName returns the capture's mode in words.
func (s CaptureSite) ModeName() string { return modeName(s.Mode) }

// FinalizerCall is a CUDA call that a finalizer can make.
type FinalizerCall struct {
	Place
	Set     finding.Position // the SetFinalizer or AddCleanup
	Cause   string           // where its way to the call ends, which many finalizers may share
	Call    cudaapi.Call
	Legacy  bool
	Relaxed bool
	Guarded bool // it asks first whether there is a capture, or tests a flag under a lock
	Stream  []string
	Locks   []string
	Chain   []finding.Related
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

func placeOf(s side) Place { return Place{s.pos(), s.path[s.at].Frame.Func.Short} }

func (c *checker) noteFinalizers() {
	notes := c.notes()
	notes.Homes = append(notes.Homes, c.Homes...)
	for _, capture := range c.Trace.Captures {
		c.noteCapture(capture)
	}
	for _, e := range c.Events {
		op := e.Call.Op
		doubts := e.Doubts(0, 0)
		if e.Thread.Kind != interp.Finalizer || e.Call.Hazard == cudaapi.Safe && !op.Probes() && !op.Recorded() && !e.Legacy {
			continue
		}
		path, set := e.Site.Path(), e.Thread.Start.Path()
		at := c.inFrame(e, path, len(set)-1)
		call := FinalizerCall{
			Place: placeOf(at), Set: position(set[len(set)-1]), Call: e.Call, Legacy: e.Legacy, Relaxed: e.Relaxed,
			Guarded: doubts&interp.OnStatus != 0 || doubts&interp.Guards != 0 && len(e.Locks) > 0, Stream: c.streamNames(e.Stream), Locks: lockNames(e.Locks), Chain: at.chain(),
		}
		call.Cause = cmp.Or(lastSteps(path[min(len(set), len(path)):]), call.Set.String())
		if c.inUnit(path[at.at]) && !slices.ContainsFunc(notes.Finalizers, func(old FinalizerCall) bool {
			return old.Set == call.Set && old.Call.Op == op && old.Relaxed == call.Relaxed && slices.Equal(old.Stream, call.Stream)
		}) {
			notes.Finalizers = append(notes.Finalizers, call)
		}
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

func (c *checker) noteCapture(capture *interp.Capture) {
	path := capture.Begin.Site.Path()
	at := c.inFrame(capture.Begin, path, 0)
	if len(capture.Ends) > 0 {
		at, _, _ = c.together(capture.Begin, capture.Ends[0])
	}
	if !c.inUnit(path[at.at]) || capture.Begin.Legacy {
		return
	}
	site := CaptureSite{
		Place: placeOf(at), Mode: capture.Mode, Pinned: capture.Pinned, Blocking: capture.Blocking == interp.Yes,
		Stream: c.streamNames(capture.Begin.Stream), Locks: lockNames(c.windowOf(capture).locks),
	}
	if c.Called && c.listed[site.Pos] {
		return
	}
	if key := (siteKey{site.Pos, site.Mode, site.Pinned}); !c.sites[key] {
		c.sites[key], c.listed[site.Pos] = true, true
		c.Result.Captures = append(c.Result.Captures, site)
	}
	if len(capture.Ends) > 0 { // a wrapper's locks are not yet known
		notes := c.notes()
		notes.Captures = append(notes.Captures, site)
	}
}

type siteKey struct {
	pos    finding.Position
	mode   int
	pinned bool
}

func (c *checker) finalizers() {
	var calls []FinalizerCall
	var captures []CaptureSite
	own, homes := slices.Concat(c.Notes.Captures, c.ofTests.Captures), c.Notes.Homes
	for _, path := range slices.Sorted(maps.Keys(c.imported)) {
		notes := c.imported[path]
		calls, captures, homes = append(calls, notes.Finalizers...), append(captures, notes.Captures...), append(slices.Clip(homes), notes.Homes...)
	}
	for _, call := range calls {
		c.finalizerMeets(call, calls, own, homes, false)
	}
	calls = slices.Concat(c.Notes.Finalizers, c.ofTests.Finalizers)
	for _, call := range calls {
		c.finalizerMeets(call, calls, slices.Concat(own, captures), homes, true)
	}
}

func shares(a, b []string) bool {
	return slices.ContainsFunc(a, func(name string) bool { return slices.Contains(b, name) })
}

// finalizerMeets reports the first capture that the call harms: at the
// finalizer if that is the unit's own, and otherwise at the capture.
func (c *checker) finalizerMeets(call FinalizerCall, all []FinalizerCall, captures []CaptureSite, homes [][]string, own bool) {
	for _, capture := range captures {
		same := shares(call.Stream, capture.Stream) || slices.ContainsFunc(homes, func(h []string) bool { return shares(h, call.Stream) && shares(h, capture.Stream) })
		harm := harmOf(call, capture, same)
		if harm == "" || call.Guarded || shares(call.Locks, capture.Locks) {
			continue
		}
		at, related := call.Place, []finding.Related{{Role: finding.OtherSide, Pos: capture.Pos, Message: "the capture begins here"}}
		subject := fmt.Sprintf("this finalizer can call %s during the %s capture begun at %s", call.Call.Name, capture.ModeName(), brief(capture.Pos))
		if !own {
			at, related = capture.Place, nil
			subject = fmt.Sprintf("the finalizer set at %s can call %s during this %s capture", brief(call.Set), call.Call.Name, capture.ModeName())
		}
		for _, alike := range all {
			if alike.Cause == call.Cause && alike.Set != at.Pos {
				related = append(related, finding.Related{Role: finding.Start, Pos: alike.Set, Message: startedAs[interp.Finalizer]})
			}
		}
		c.add(ruleid.CaptureFinalizer, call.Cause, at.Pos, at.Function, fmt.Sprintf(
			"%s; %s: let the finalizer only queue the work, to be run outside captures, or hold one lock in it and from the begin to the end", subject, harm),
			append(related, call.Chain...))
		return
	}
}

func harmOf(call FinalizerCall, capture CaptureSite, sameStream bool) string {
	s := cudaapi.Situation{Mode: capture.Mode, Blocking: capture.Blocking}
	if capture.Mode == interp.ModeUnknown {
		s.Mode = cudaapi.ModeRelaxed
	}
	if call.Relaxed {
		s.ThreadMode = cudaapi.ModeRelaxed
	}
	if sameStream {
		s.Stream = cudaapi.OriginStream
	} else if call.Legacy {
		s.Stream = cudaapi.LegacyStream
	}
	switch call.Call.During(s) {
	case cudaapi.AddsNode, cudaapi.Orders:
		return "it is on the capturing stream, so it fails or lands in the graph and is repeated at every launch"
	case cudaapi.ProbesStream, cudaapi.WaitsForDevice:
		return "that invalidates the capture, or crashes the driver"
	case cudaapi.JoinsLegacy:
		return "it uses the legacy stream, so it fails with error 906 " + invalidated
	case cudaapi.Forbidden:
		return "global mode forbids that on every thread, so it fails with error 900 " + invalidated
	}
	return ""
}

package rules

import (
	"cmp"
	"slices"

	"github.com/graphvet/graphvet/internal/checker/effect"
	"github.com/graphvet/graphvet/internal/checker/interp"
	"github.com/graphvet/graphvet/internal/checker/ir"
	"github.com/graphvet/graphvet/internal/checker/link"
	"github.com/graphvet/graphvet/internal/checker/reach"
	"github.com/graphvet/graphvet/internal/cudaapi"
)

// This file asks the call graph which calls would harm a capture.

// walk is a search whose calls are each reported once, from the first capture that reaches them.
type walk struct {
	*reach.Search
	visited map[*link.Func]bool // and whether as an operation
}

func (e *Engine) newWalk(match func(*reach.Call) bool) walk {
	return walk{e.graph.NewSearch(match), map[*link.Func]bool{}}
}

// hazard is the search for the calls that break one rule, under one kind of capture.
type hazard struct {
	hazardKey
	walk
}

// hazardKey describes the capture. Its Stream and Event are what a call's operands are taken to be.
type hazardKey struct {
	rule string
	hip  bool
	cudaapi.Situation
	byHandle bool // only the harm counts that takes a stream or an event of the capture
}

// onStream returns the key for the harm that a call does if it is given the capturing stream.
func (k hazardKey) onStream() hazardKey {
	k.Stream, k.byHandle = cudaapi.OriginStream, true
	return k
}

// onEvent returns the key for the harm that a call does if it is given a captured event.
func (k hazardKey) onEvent() hazardKey {
	k.Stream, k.Event, k.byHandle = cudaapi.OtherStream, cudaapi.CapturedEvent, true
	return k
}

// harmsTo returns the key for a call of the capture's own goroutine, or of another. A stream
// that is not known may be the capturing one, if the capturing goroutine names it.
func harmsTo(capture *interp.Capture, rule string, own bool) hazardKey {
	key := hazardKey{rule: rule, hip: capture.Begin != nil && isHIP(capture.Begin.Call)}
	key.Mode, key.Blocking, key.OwnThread = max(capture.Mode, cudaapi.ModeGlobal), capture.Blocking != interp.No, own
	if own {
		key.Stream = cudaapi.OriginStream
	}
	return key
}

func (e *Engine) hazard(key hazardKey) *hazard {
	if e.hazards[key] == nil {
		e.hazards[key] = &hazard{hazardKey: key, walk: e.newWalk(key.matches)}
	}
	return e.hazards[key]
}

func (k hazardKey) matches(statement *reach.Call) bool {
	_, hit := k.collision(statement)
	return hit.rule != ""
}

// collision returns the CUDA call that a statement makes against the key's rule.
func (k hazardKey) collision(statement *reach.Call) (cudaapi.Call, collision) {
	if statement.Launches && len(statement.CUDA) == 0 && k.rule == submits.rule && k.byHandle {
		return closedCall(statement), submits
	}
	for _, call := range statement.CUDA {
		s := k.Situation
		if usesLegacy(statement, call) {
			s.Stream = cudaapi.LegacyStream
		} else if !call.UsesStream() {
			s.Stream = cudaapi.OtherStream
		}
		hit := collide(call, s)
		if hit.rule == "" && k.byHandle && s.Stream == cudaapi.OriginStream && call.Op.Recorded() {
			hit = submits
		}
		takesHandle := s.Stream == cudaapi.OriginStream || s.Event == cudaapi.CapturedEvent && call.Arg(cudaapi.Event) >= 0
		if hit.rule == k.rule && isHIP(call) == k.hip && (takesHandle || !k.byHandle) {
			return call, hit
		}
	}
	return cudaapi.Call{}, collision{}
}

func usesLegacy(statement *reach.Call, call cudaapi.Call) bool {
	return statement.NullStream || call.Op == cudaapi.Legacy && !call.PerThread
}

func closedCall(statement *reach.Call) cudaapi.Call {
	return cudaapi.Closed(cmp.Or(statement.Node.Str, "a native function"), 0)
}

// handleKey is a hazard that needs a certain handle, and the field or global that holds it.
type handleKey struct {
	hazardKey
	holder string
}

// handleHazard is the search for the calls that take a handle from its holder, and lead on to harm with it.
type handleHazard struct {
	walk
	harm *hazard
}

func (e *Engine) handleHazard(key hazardKey, holder string) *handleHazard {
	at := handleKey{key, holder}
	if e.handleHazards[at] == nil {
		harm := e.hazard(key)
		e.handleHazards[at] = &handleHazard{harm: harm, walk: e.newWalk(func(call *reach.Call) bool {
			return harm.Leads(call) && e.graph.Passes(call, holder)
		})}
	}
	return e.handleHazards[at]
}

// CouldBreak reports whether a call on the lines of a file would break the rule, if code
// outside the unit reached it from a capture. Only an operation that others can call counts.
func (e *Engine) CouldBreak(unit *ir.Unit, file, from, to int32, rule string) bool {
	h := e.hazard(harmsTo(&interp.Capture{}, rule, true))
	return slices.ContainsFunc(unit.Funcs, func(f *ir.Func) bool {
		fn := e.prog.Func(f.Name)
		return f.Pos.File == file && f.Pos.Line <= to && f.Flags&ir.InTest == 0 && !e.prog.Effects(fn).Has(effect.Begins) &&
			e.launches.Finds(fn) && slices.ContainsFunc(e.graph.Calls(fn), func(call *reach.Call) bool {
			return from <= call.Node.Pos.Line && call.Node.Pos.Line <= to && h.Leads(call)
		})
	})
}

package rules

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/graphvet/graphvet/internal/checker/effect"
	"github.com/graphvet/graphvet/internal/checker/finding"
	"github.com/graphvet/graphvet/internal/checker/interp"
	"github.com/graphvet/graphvet/internal/checker/ir"
	"github.com/graphvet/graphvet/internal/checker/limits"
	"github.com/graphvet/graphvet/internal/cudaapi"
)

// This file decides at which line of a call chain an operation is shown.

// side is one operation of a finding: the calls that lead to it, and the one
// of them at which it is shown.
type side struct {
	path   []interp.Site
	at     int
	call   string // the CUDA call
	thread *interp.Thread
	owner  *ir.Unit      // of the function in which the fault is complete
	route  finding.Route // from the capture to the call, if a directive anywhere on it counts
}

func position(s interp.Site) finding.Position {
	if s.Node == nil || s.Node.Pos.Line == 0 {
		return s.Frame.Func.Position(s.Frame.Func.Pos)
	}
	return s.Frame.Func.Position(s.Node.Pos)
}

func brief(p finding.Position) string { return fmt.Sprintf("%s:%d", filepath.Base(p.File), p.Line) }

func (s side) pos() finding.Position { return position(s.path[s.at]) }

func (s side) where() string { return brief(s.pos()) }

// String names the operation as the user wrote it and as CUDA knows it.
func (s side) String() string {
	text := s.path[s.at].Node.Str
	if text == "" || strings.HasSuffix(text, s.call[strings.LastIndexByte(s.call, '.')+1:]) || s.path[s.at].Node.Op != ir.Call {
		return s.call
	}
	return text + " (" + s.call + ")"
}

func inGo(s interp.Site) bool {
	return strings.HasSuffix(position(s).File, ".go") && s.Frame.Func.Flags&ir.Foreign == 0
}

func (c *checker) inUnit(s interp.Site) bool { return s.Frame.Func.Unit == c.unit && inGo(s) }

// placeable reports whether a finding may stand at the site.
func (c *checker) placeable(s interp.Site) bool {
	return inGo(s) && (s.Frame.Func.Unit == c.unit || c.Reportable(s.Frame.Func.Unit.Path))
}

func placeOf(s interp.Site) finding.Place {
	return finding.Place{Package: s.Frame.Func.Unit.Path, Function: strings.TrimPrefix(s.Frame.Func.Short, ir.LiteralIn), Pos: position(s)}
}

func (s side) place() finding.Place { return placeOf(s.path[s.at]) }

// inFrame shows the event in the given frame of its path, or in the nearest above it that is the unit's.
func (c *checker) inFrame(e *interp.Event, path []interp.Site, frame int) side {
	s := side{path: path, at: min(max(frame, 0), len(path)-1), call: e.Call.Name, thread: e.Thread}
	s.owner = path[s.at].Frame.Func.Unit
	for s.at > 0 && !c.inUnit(s.path[s.at]) {
		s.at--
	}
	return s
}

// together shows two events of one goroutine in the function that leads to both.
func (c *checker) together(a, b *interp.Event) (x, y side, cause string) {
	pa, pb := a.Site.Path(), b.Site.Path()
	common := interp.Common(pa, pb)
	x, y, cause = c.inFrame(a, pa, common), c.inFrame(b, pb, common), causeOf(pa, pb, common)
	// A callback's fault is its own, not that of the function that calls it.
	for i := max(common, 0) + 1; i < len(pa); i++ {
		if c.inUnit(pa[i]) && isCallback(pa[i-1], pa[i], pa[max(common, 0)]) {
			x.at, x.owner = i, c.unit
			return x, y, cause + " " + x.pos().String()
		}
	}
	return x, y, cause
}

// culprit returns the step of a path inside a capture that is the one to change: the last in the
// owner, in a callback, or in a function that does the capture's work. What lies below it is a
// helper, which is right for other callers. If recorded is set, any work counts, and not only kernels.
func (c *checker) culprit(path []interp.Site, owner int, op cudaapi.Op, recorded bool) int {
	at, end := owner, len(path)
	if op == cudaapi.Submit {
		end = c.bindingStart(path, owner) // the call is work itself, which makes no operation of its wrappers
	}
	for i := owner + 1; i < end; i++ {
		fr := path[i].Frame
		if inGo(path[i]) && (recorded && fr.Works || c.launches.Finds(fr.Func) || isBody(path, i, owner)) {
			at = i
		}
	}
	return at
}

// bindingStart returns the first step of the path that only passes the call on.
func (c *checker) bindingStart(path []interp.Site, owner int) int {
	end := len(path)
	for end > owner+1 && !inGo(path[end-1]) {
		end--
	}
	binding := path[end-1].Frame.Func.Unit
	if binding == path[owner].Frame.Func.Unit && len(c.graph.Calls(path[end-1].Frame.Func)) == 1 {
		return end - 1
	}
	for end > owner+1 && binding != path[owner].Frame.Func.Unit && path[end-1].Frame.Func.Unit == binding {
		end--
	}
	return end
}

// isBody reports whether step i is in a function that the owner was given or that C calls, or in a literal of the owner or its callers.
func isBody(path []interp.Site, i, owner int) bool {
	fn := path[i].Frame.Func
	if fn.Flags&ir.Literal == 0 {
		return path[i-1].Frame.Func.Flags&ir.Foreign != 0 || isCallback(path[i-1], path[i], path[owner])
	}
	return path[i-1].SameFrame(path[owner]) && path[i-1].Node.Op == ir.Call && path[i-1].Node.Int&ir.Parameter != 0 ||
		slices.ContainsFunc(path[:owner+1], func(s interp.Site) bool { return strings.HasPrefix(fn.Name, s.Frame.Func.Name+"$") })
}

// within shows a call that is made inside a capture at its culprit, or else as near above it as may be.
func (c *checker) within(e, begin *interp.Event) (call, began side, cause string) {
	path, pb := e.Site.ShortPath(begin.Site), begin.Site.Path()
	owner := min(max(interp.Common(path, pb), 0), len(path)-1)
	call = side{path: path, at: c.culprit(path, owner, e.Call.Op, true), call: e.Call.Name, thread: e.Thread, owner: path[owner].Frame.Func.Unit}
	cause = causeOf(path, pb, owner) + " " + call.pos().String()
	for call.at > 0 && !c.placeable(path[call.at]) {
		call.at--
	}
	for _, step := range path[min(owner, call.at):] {
		if inGo(step) {
			call.route = append(call.route, placeOf(step))
		}
	}
	if call.at > owner && c.inUnit(path[call.at]) {
		call.owner = c.unit
	}
	return call, c.inFrame(begin, pb, owner), cause
}

// isCallback reports whether step is in a function value that owner's code was given.
func isCallback(caller, step, owner interp.Site) bool {
	if caller.Node.Op != ir.Call {
		return false
	}
	literal := step.Frame.Func.Flags&ir.Literal != 0
	return caller.Node.Int&ir.Parameter != 0 && (literal || caller.SameFrame(owner)) ||
		literal && (caller.Node.Kids[0].Str != step.Frame.Func.Name && caller.Node.Kids[0].Op == ir.FuncRef || !strings.HasPrefix(step.Frame.Func.Name, owner.Frame.Func.Name+"$"))
}

// apart shows two events of different goroutines, each where its own code leaves the unit.
func (c *checker) apart(a, b *interp.Event) (x, y side, cause string) {
	pa, pb := a.Site.Path(), b.Site.Path()
	common := interp.Common(pa, pb)
	return c.innermost(a, pa, common), c.innermost(b, pb, common), causeOf(pa, pb, common)
}

func (c *checker) innermost(e *interp.Event, path []interp.Site, common int) side {
	s := c.inFrame(e, path, len(path)-1)
	if s.at > max(common, 0) && c.isBinding(path[s.at:]) {
		s = c.inFrame(e, path, s.at-1)
	}
	s.owner = path[max(common, 0)].Frame.Func.Unit
	return s
}

// isBinding reports whether the first frame of the path does nothing but make the CUDA call.
func (c *checker) isBinding(path []interp.Site) bool {
	fn := path[0].Frame.Func
	direct := !slices.ContainsFunc(path[1:], func(s interp.Site) bool { return s.Frame.Func.Flags&ir.Foreign == 0 })
	return direct && fn.Flags&(ir.Literal|ir.Handler) == 0 && !c.prog.Effects(fn).Has(effect.Locks|effect.Spawns|effect.Signals)
}

// causeOf identifies a pair of operations in a way that does not depend on who called their common function.
func causeOf(a, b []interp.Site, common int) string {
	common = max(common, 0)
	ends := []string{position(a[min(common, len(a)-1)]).String(), position(b[min(common, len(b)-1)]).String()}
	slices.Sort(ends)
	return strings.Join(ends, " ")
}

// other describes the side as the other operation of a finding.
func (s side) other(what string) []finding.Related {
	return append([]finding.Related{{Role: finding.OtherSide, Pos: s.pos(), Message: what}}, s.start()...)
}

func (s side) start() (related []finding.Related) {
	for t := s.thread; t != nil && t.Parent != nil; t = t.Parent {
		if path := t.Start.Path(); len(path) > 0 {
			related = append(related, finding.Related{Role: finding.Start, Pos: position(path[len(path)-1]), Message: startedAs[t.Kind]})
		}
	}
	return related
}

var startedAs = map[interp.ThreadKind]string{
	interp.Goroutine:       "the goroutine starts here",
	interp.Timer:           "the timer is set here",
	interp.ContextCallback: "the context's callback is registered here",
	interp.Handler:         "the handler is served from here, a goroutine for each request",
	interp.Finalizer:       "the finalizer is set here",
}

var threadNames = map[interp.ThreadKind]string{
	interp.Caller: "another goroutine", interp.Goroutine: "another goroutine", interp.Timer: "a timer's goroutine",
	interp.ContextCallback: "a context's callback", interp.Handler: "another HTTP request",
}

// below returns the steps under the one at which the side is shown, without the middle of a long path.
func (s side) below() []interp.Site {
	below := s.path[s.at+1:]
	if len(below) > limits.Chain {
		return slices.Concat(below[:limits.Chain-1], below[len(below)-1:])
	}
	return below
}

// chain lists the calls from where the side is shown down to the CUDA call.
func (s side) chain() (related []finding.Related) {
	below := s.below()
	for i, step := range below {
		callee := s.call
		if i+1 < len(below) {
			callee = s.path[s.at+i+2].Frame.Func.Short
		}
		related = append(related, finding.Related{Role: finding.Chain, Pos: position(step), Message: step.Frame.Func.Short + " calls " + callee})
	}
	return related
}

// via spells the chain in a sentence, if it is more than the binding.
func (s side) via() string {
	var names []string
	for _, step := range s.below() {
		if step.Frame.Func.Flags&ir.Foreign == 0 {
			names = append(names, step.Frame.Func.Short)
		}
	}
	if len(names) < 2 {
		return ""
	}
	if len(names) > limits.ChainInMessage {
		names = slices.Concat(names[:limits.ChainInMessage-2], []string{"…"}, names[len(names)-1:])
	}
	return "The path is " + strings.Join(names, " > ")
}

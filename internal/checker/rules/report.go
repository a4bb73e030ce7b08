package rules

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/graphvet/graphvet/internal/checker/finding"
	"github.com/graphvet/graphvet/internal/checker/interp"
	"github.com/graphvet/graphvet/internal/checker/ir"
	"github.com/graphvet/graphvet/internal/checker/link"
)

// side is one operation of a finding: the calls that lead to it, and the one
// of them at which it is shown.
type side struct {
	path   []interp.Site
	at     int
	call   string // the CUDA call
	thread *interp.Thread
	owner  *ir.Unit // of the function in which the fault is complete
}

// maxChain is how many steps of a call chain are shown.
const maxChain = 12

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

func (c *checker) inUnit(s interp.Site) bool {
	return s.Frame.Func.Unit == c.unit && strings.HasSuffix(position(s).File, ".go") && s.Frame.Func.Flags&ir.Foreign == 0
}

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
	return direct && fn.Flags&(ir.Literal|ir.Handler) == 0 && !c.prog.Effects(fn).Has(link.Locks|link.Spawns|link.Signals)
}

// causeOf identifies a pair of operations in a way that does not depend on who called their common function.
func causeOf(a, b []interp.Site, common int) string {
	common = max(common, 0)
	ends := []string{position(a[min(common, len(a)-1)]).String(), position(b[min(common, len(b)-1)]).String()}
	slices.Sort(ends)
	return strings.Join(ends, " ")
}

// report adds a finding at the side, unless its cause or its place has one.
// It returns the finding, which is good until the next report, or nil.
func (c *checker) report(rule, cause string, at side, message string, related ...finding.Related) *finding.Finding {
	// A package that is reached only through an interface reports its own faults.
	if !c.inUnit(at.path[at.at]) || at.owner != c.unit && c.imported[at.owner.Path] == nil {
		return nil
	}
	related = slices.Concat(related, at.start(), at.chain())
	return c.add(rule, cause, at.pos(), at.path[at.at].Frame.Func.Short, message, related)
}

func (c *checker) add(rule, cause string, pos finding.Position, function, message string, related []finding.Related) *finding.Finding {
	key := reportKey{rule, pos}
	cause = rule + " " + cause
	if c.causes[cause] {
		return nil
	}
	if cause != rule+" " {
		notes := c.notes()
		c.causes[cause], notes.Causes = true, append(notes.Causes, cause)
	}
	if c.reported[key] {
		return nil
	}
	var distinct []finding.Related
	for _, r := range related {
		if r.Pos.Line > 0 && !slices.Contains(distinct, r) {
			distinct = append(distinct, r)
		}
	}
	c.reported[key] = true
	c.Findings = append(c.Findings, finding.Finding{
		Rule: rule, Package: c.unit.Path, Function: strings.TrimPrefix(function, ir.LiteralIn), Pos: pos,
		Message: message + " [" + rule + "]", Related: distinct,
	})
	return &c.Findings[len(c.Findings)-1]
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

// chain lists the calls from where the side is shown down to the CUDA call.
func (s side) chain() (related []finding.Related) {
	below := s.path[s.at+1:]
	for i, step := range below {
		if i >= maxChain-1 && i < len(below)-1 {
			continue
		}
		callee := s.call
		if i+1 < len(below) {
			callee = below[i+1].Frame.Func.Short
		}
		related = append(related, finding.Related{Role: finding.Chain, Pos: position(step), Message: step.Frame.Func.Short + " calls " + callee})
	}
	return related
}

// via spells the chain in one line, if it is more than the binding.
func (s side) via() string {
	var names []string
	for _, step := range s.path[s.at+1:] {
		if step.Frame.Func.Flags&ir.Foreign == 0 {
			names = append(names, step.Frame.Func.Short)
		}
	}
	if len(names) < 2 {
		return ""
	}
	if len(names) > 5 {
		names = slices.Concat(names[:3], []string{"…"}, names[len(names)-1:])
	}
	return ", through " + strings.Join(names, " > ") + ","
}

// object names a handle: "stream s", or "the stream".
func object(kind string, v *interp.Value) string {
	if name := v.Name(); name != "" && name != "_" {
		return kind + " " + name
	}
	return "the " + kind
}

func modeName(mode int) string {
	if mode == interp.ModeUnknown {
		return "unknown"
	}
	return [...]string{"global", "thread-local", "relaxed"}[mode]
}

package reach

import (
	"slices"
	"strings"

	"github.com/graphvet/graphvet/internal/checker/effect"
	"github.com/graphvet/graphvet/internal/checker/ir"
	"github.com/graphvet/graphvet/internal/checker/link"
	"github.com/graphvet/graphvet/internal/checker/models"
	"github.com/graphvet/graphvet/internal/cudaapi"
)

// knowledge is what a function has found out about a capture at some point of its code.
type knowledge uint8

const (
	notAsked knowledge = iota
	notCapturing
	capturing
	unreachable
)

// point is what holds at a statement.
type point struct {
	knows knowledge
	guard *ir.Node
	side  int // of the guard
}

// join takes a path that has not asked to be like one that has: "ok && capturing()" is one question.
func (p point) join(q point) point {
	switch {
	case p.knows == unreachable:
		return q
	case q.knows == unreachable:
		return p
	}
	if p.guard != q.guard || p.side != q.side {
		p.guard = nil
	}
	if p.knows != q.knows {
		if p.knows = max(p.knows, q.knows); p.knows == capturing {
			p.knows = notAsked
		}
	}
	return p
}

// under gives p the guard of an enclosing point, unless it has one of its own.
func (p point) under(outer point) point {
	if p.guard == nil {
		p.guard, p.side = outer.guard, outer.side
	}
	return p
}

// walker lists the calls of one function.
type walker struct {
	*Graph
	fn      *link.Func
	calls   []*Call
	jumps   map[int64]point
	answers map[int64]bool // the locals that say whether a capture is open
}

func (g *Graph) callsOf(fn *link.Func) []*Call {
	w := &walker{Graph: g, fn: fn, jumps: map[int64]point{}, answers: map[int64]bool{}}
	w.walk(fn.Code(), point{})
	return w.calls
}

func (w *walker) walk(n *ir.Node, at point) point {
	if at.knows == unreachable {
		return at
	}
	switch n.Op {
	case ir.Block:
		before := at
		for _, s := range n.Kids {
			at = w.walk(s, at)
		}
		if jumped, ok := w.jumps[n.Int]; ok {
			return at.join(jumped).under(before)
		}
	case ir.Jump:
		if other, ok := w.jumps[n.Int]; ok {
			at = at.join(other)
		}
		w.jumps[n.Int] = at
		return point{knows: unreachable}
	case ir.Return, ir.Panic, ir.Exit:
		return point{knows: unreachable}
	case ir.If:
		return w.walk(n.Kids[1], w.side(n, at, 0)).join(w.walk(n.Kids[2], w.side(n, at, 1))).under(at)
	case ir.Loop:
		at = w.walk(n.Kids[0], at)
		w.walk(n.Kids[3], w.walk(n.Kids[2], at))
	case ir.Select:
		for _, arm := range n.Kids {
			w.walk(arm, at)
		}
	case ir.Store:
		if n.Kids[0].Op == ir.Local && w.isAnswer(n.Kids[1]) {
			w.answers[n.Kids[0].Int] = true
		}
	case ir.Go, ir.Defer:
		w.call(n.Kids[0], at)
	case ir.Call:
		w.call(n, at)
	}
	return at
}

// side returns what holds as side 0 or 1 of a branch starts.
func (w *walker) side(branch *ir.Node, at point, side int) point {
	if branch.Pos.Line > 0 && w.Ways(w.fn, branch)[1-side] != Fails {
		at.guard, at.side = branch, side
	}
	if knows := w.learns(branch.Kids[0], side == 0); knows != notAsked {
		at.knows = knows
	}
	return at
}

func (w *walker) learns(cond *ir.Node, holds bool) knowledge {
	switch {
	case cond.Op == ir.Not, cond.Op == ir.Eq && cond.Kids[1].Op == ir.Const && cond.Kids[1].Int == 0:
		return w.learns(cond.Kids[0], !holds)
	case cond.Op == ir.And:
		return max(w.learns(cond.Kids[0], holds), w.learns(cond.Kids[1], holds))
	case !w.isAnswer(cond):
		return notAsked
	case holds:
		return capturing
	}
	return notCapturing
}

func (w *walker) isAnswer(e *ir.Node) bool {
	switch e.Op {
	case ir.Local:
		return w.answers[e.Int]
	case ir.Field, ir.Member, ir.Global:
		return w.IsCaptureFlag(e.Str)
	case ir.Load, ir.Not, ir.Eq, ir.Less, ir.Len, ir.Index:
		return slices.ContainsFunc(e.Kids, w.isAnswer)
	}
	return false
}

func (w *walker) call(n *ir.Node, at point) {
	c := &Call{From: w.fn, Node: n, Guard: at.guard, Aware: at.knows == notCapturing}
	callee, args := n.Kids[0], n.Kids[1].Kids
	var model models.Model
	if callee.Op == ir.FuncRef {
		model = models.Of(callee.Str)
	}
	if model.Op == models.SetFinalizer || model.Op == models.AddCleanup {
		return // those run at any time, and have a rule of their own
	}
	w.addCUDA(c, callee, args)
	targets := &Targets{}
	if len(c.CUDA) == 0 {
		targets = w.Targets(w.fn, n)
	}
	c.Choice = len(targets.Funcs) > 1
	c.Unknown = targets.Open && n.Int&ir.Parameter == 0 && (n.Int&ir.Callback != 0 || callee.Op == ir.Method)
	if name := ir.Native(n); len(c.CUDA) > 0 {
		c.Launches = effect.Of(c.CUDA[0]).Has(effect.Computes)
	} else {
		c.Launches = name != "" && (len(targets.Funcs) == 0 || n.Int&ir.RawVariadic != 0) && !w.forwards(n) && !cudaapi.IsOfCUDA(name[strings.LastIndexByte(name, '.')+1:])
	}
	// Beside an implementation that calls CUDA, one that only calls other native code is for another kind of device.
	forCUDA := callee.Op == ir.Method && slices.ContainsFunc(targets.Funcs, func(f *link.Func) bool { return w.prog.Effects(f).Has(effect.CUDA) })
	for _, f := range slices.Concat(targets.Funcs, w.passed(args)) {
		effects := w.prog.Effects(f)
		if effects.Has(effect.CUDA|effect.Dynamic|effect.Native) && !slices.Contains(c.Callees, f) && (!forCUDA || effects&(effect.CUDA|effect.Native) != effect.Native) {
			c.Callees = append(c.Callees, f)
		}
	}
	if len(c.Callees)+len(c.CUDA) > 0 || c.Unknown || c.Launches {
		w.calls = append(w.calls, c)
	}

	answers := slices.ContainsFunc(targets.Funcs, w.asksStatus) || model.Op == models.AtomicLoad && slices.ContainsFunc(slices.Concat(callee.Kids, args), w.isAnswer)
	outputs := n.Kids[2].Kids
	if len(c.CUDA) > 0 && effect.Of(c.CUDA[0]).Has(effect.AsksStatus) {
		answers, outputs = true, nil
		n.Kids[1].Walk(func(a *ir.Node) {
			if a.Op != ir.Load {
				outputs = append(outputs, a.Kids...)
			}
		})
	}
	for _, out := range outputs {
		if answers && out.Op == ir.Local {
			w.answers[out.Int] = true
		}
	}
}

// forwards reports whether the call is of an entry point that the function was given, as in a trampoline.
func (w *walker) forwards(call *ir.Node) bool {
	entry := call.Kids[0]
	if args := call.Kids[1].Kids; call.Int&ir.RawVariadic != 0 && len(args) > 1 {
		entry = args[0]
	}
	return entry.Op == ir.Load && entry.Kids[0].Op == ir.Local && int(entry.Kids[0].Int) < w.fn.Captured+len(w.fn.Params)
}

// addCUDA finds the entry point that the call is of, or that it gives to a trampoline.
func (w *walker) addCUDA(c *Call, callee *ir.Node, args []*ir.Node) {
	for i, e := range slices.Concat([]*ir.Node{callee}, args) {
		for _, name := range w.entryPoints(e, c.Node.Int&ir.RawVariadic != 0, 0) {
			call, ok := cudaapi.Lookup(name)
			if !ok || len(args) == 0 && call.Roles != "" || c.Node.Int&ir.YieldsProc != 0 && i == len(args) && call.Roles != "" {
				continue // only a lookup
			}
			c.CUDA = append(c.CUDA, call)
			if at := i + call.Arg(cudaapi.Stream); at >= i && at < len(args) && c.Node.Int&ir.Variadic == 0 && !call.PerThread {
				c.NullStream = args[at].Op == ir.Const && args[at].Int == 0 && call.Op.IsWork()
			}
		}
	}
}

func (w *walker) entryPoints(e *ir.Node, byName bool, depth int) (names []string) {
	switch e.Op {
	case ir.Proc:
		return []string{e.Str}
	case ir.Text:
		if byName {
			return []string{e.Str}
		}
	case ir.Field, ir.Member, ir.Global:
		if slot := w.prog.Slot(e.Str); slot != nil && slot.Op == ir.Proc {
			return []string{slot.Str}
		}
	case ir.Index:
		if e.Int == ir.ProcTable {
			return w.entryPoints(e.Kids[1], true, depth)
		}
	case ir.Local:
		for _, a := range w.assignments(w.fn)[e.Int] {
			if depth == 0 && a.value != nil {
				names = append(names, w.entryPoints(a.value, byName, 1)...)
			}
		}
	case ir.Load, ir.Method, ir.Box:
		return w.entryPoints(e.Kids[0], false, depth)
	case ir.FuncRef:
		if len(e.Kids) == 1 && e.Kids[0].Op != ir.Local {
			return w.entryPoints(e.Kids[0], false, depth)
		}
	}
	return names
}

// passed returns the functions that are written out as arguments, or are in a local that is one.
func (w *walker) passed(args []*ir.Node) (funcs []*link.Func) {
	add := func(e *ir.Node) {
		if e != nil && e.Op == ir.FuncRef && w.prog.Func(e.Str) != nil {
			funcs = append(funcs, w.prog.Func(e.Str))
		}
	}
	for _, a := range args {
		if add(a); a.Op == ir.Load && a.Kids[0].Op == ir.Local {
			for _, assigned := range w.assignments(w.fn)[a.Kids[0].Int] {
				add(assigned.value)
			}
		}
	}
	return funcs
}

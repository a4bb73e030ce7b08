package interp

import (
	"slices"

	"github.com/graphvet/graphvet/internal/checker/effect"
	"github.com/graphvet/graphvet/internal/checker/ir"
	"github.com/graphvet/graphvet/internal/checker/limits"
	"github.com/graphvet/graphvet/internal/checker/link"
	"github.com/graphvet/graphvet/internal/checker/models"
)

// Frame is one activation of a function.
type Frame struct {
	Func   *link.Func
	Caller Site // the call, or the statement that started the goroutine
	Depth  int
	// Works is set if it, or what it calls, queues work for an open capture.
	Works bool

	id           *Value // the same for every path that makes this call
	top          Site   // the step of its path at the depth limits.PathTop, if it lies below that
	route        *Value // the same for every turn of a loop too
	scope        *Value // id, and the turn of each loop that is running
	start        int    // the time of the call
	statement    *ir.Node
	loops        int
	given        bool               // it may begin a capture, and was given a function
	jumps        map[int64][]*state // the states that wait for the end of each labelled Block
	jumped       int                // how many jumps have been made
	callerLocals *pmap[*Value]      // at the time of the call
	exits        []exit
	successes    int    // how many exits were not failures
	tested       traits // of the conditions that it and its callees branched on
}

// exit is a state that has left a function, and where.
type exit struct {
	*state
	at     *ir.Node // nil at the closing brace
	failed bool
}

func (r *run) site(n *ir.Node) Site { return Site{Frame: r.frame, Node: n} }

// enter runs fn in place. The states that it returns hold its results, or are panicking.
func (r *run) enter(st *state, at *ir.Node, fn *link.Func, args []*Value) []*state {
	caller := r.frame
	id := r.intern(valueKey{kind: name, s: fn.Name, a: caller.scope, node: at}, 0)
	fr := &Frame{Func: fn, Caller: r.site(at), Depth: caller.Depth + 1, id: id, scope: id, start: r.tick(), statement: at, callerLocals: st.locals}
	if fr.top = caller.top; caller.Depth == limits.PathTop {
		fr.top = fr.Caller
	}
	fr.given = r.prog.Effects(fn).Has(effect.Begins) && slices.ContainsFunc(args, func(v *Value) bool { return v.kind == closure || v.kind == box })
	if r.mayMeetCapture(st) {
		fr.route = r.intern(valueKey{kind: name, s: "route", a: caller.route, node: at}, 0)
	}
	outer := *st
	r.frame = fr
	r.active[fn]++
	if r.runs[fn]++; r.runs[fn] == 1 {
		r.budget += limits.StepsPerStatement * r.prog.Size(fn)
		r.trace.Entered = append(r.trace.Entered, fn)
	}
	for _, o := range st.open {
		o.Followed[fn] = true
	}

	st.locals, st.defers, st.panicked, st.closed, st.failed = nil, nil, nil, nil, false
	inputs := fn.Captured + len(fn.Params)
	for i := range inputs + fn.Results {
		v := r.zero
		if i < inputs && i < len(args) {
			v = args[i]
		} else if i < inputs {
			v = r.fresh(fn.Code(), i, stateful|vague)
		}
		if i >= fn.Captured && fn.Addressed(int64(i)) {
			r.declare(st, int64(i), v)
		} else {
			st.locals = st.locals.put(int32(i)+1, v)
		}
	}
	for _, end := range r.exec(fn.Code(), []*state{st}) {
		r.leave(end, nil)
	}
	exits := r.settleCaptures(outer.open, r.unwind())

	r.active[fn]--
	r.frame = caller
	caller.tested |= fr.tested
	out := make([]*state, len(exits))
	success := slices.IndexFunc(exits, func(e exit) bool { return !e.failed })
	for i, e := range exits {
		if e.failed && success >= 0 {
			// The caller will not go on as if it had taken, or waited for, what it did not.
			e.owned = exits[success].owned
			e.acquired = e.acquired.merge(exits[success].acquired, keep, func(mine, _ *acquisition) *acquisition { return mine })
		}
		asked := e.conditions.kinds(fr.start, 0, nil) & (OnStatus | OnCaptureFlag)
		e.locals, e.defers, e.conditions = outer.locals, outer.defers, outer.conditions
		if len(e.open) > 0 {
			r.addCondition(e.state, at, asked, nil, true)
		}
		e.state.failed = e.failed && len(at.Kids) > 2 && len(at.Kids[2].Kids) > 0 && r.reportsErrors(fn) && !r.justBegan(e.state, fr.start)
		e.closed = slices.Concat(outer.closed, e.closed)
		if e.panicked == nil {
			e.panicked = outer.panicked
		}
		out[i] = e.state
	}
	fr.exits, fr.jumps = nil, nil
	out = r.merge(out)
	for _, end := range out {
		r.nameResults(end, fr, args)
	}
	return out
}

// reportsErrors reports whether the function's last result says whether it has failed.
func (r *run) reportsErrors(fn *link.Func) bool {
	return fn.Flags&ir.ReturnsError != 0 || fn.Flags&ir.Foreign != 0 && r.prog.Effects(fn).Has(effect.CUDA)
}

// Start returns the time of the call.
func (fr *Frame) Start() int { return fr.start }

func (fr *Frame) noteWork() {
	for ; fr != nil && !fr.Works; fr = fr.Caller.Frame {
		fr.Works = true
	}
}

// nameResults makes a function that merely looks at memory give the same
// answer twice, and marks an answer that rests on the capture status.
func (r *run) nameResults(st *state, fr *Frame, args []*Value) {
	for i, v := range st.results {
		if v.kind != choice {
			continue
		}
		if !r.prog.Effects(fr.Func).Has(effect.CUDA) && v.traits&errorish == 0 {
			inputs, _ := r.tuple(slices.Concat(args, v.list))
			key := valueKey{kind: choice, s: fr.Func.Name, n: int64(i), a: inputs}
			if r.values[key] == nil {
				r.values[key] = v
			}
			st.results[i] = r.values[key]
		}
		if fr.tested&(status|captureFlag) != 0 && !slices.ContainsFunc(v.list, func(alt *Value) bool { return !alt.isScalar() && alt.traits&errorish == 0 }) {
			v.traits |= fr.tested & (status | captureFlag)
		}
	}
}

// leave sets a state aside until the function's other paths have left too.
func (r *run) leave(st *state, at *ir.Node) {
	fr := r.frame
	first := fr.Func.Captured + len(fr.Func.Params)
	var results *pmap[*Value]
	for i := first; i < first+fr.Func.Results; i++ {
		results = results.put(int32(i)+1, st.locals.get(int32(i)+1))
	}
	st.locals, st.failed = results, false
	e := exit{state: st, at: at, failed: r.failed(st)}
	if !e.failed {
		fr.successes++
	}
	fr.exits = append(fr.exits, e)
}

// failed reports whether the function is leaving with a panic, or with the result by which it says "no".
func (r *run) failed(st *state) bool {
	fn := r.frame.Func
	if st.panicked != nil || fn.Results == 0 {
		return st.panicked != nil
	}
	last := r.truth(st, r.loadLocal(st, int64(fn.Captured+len(fn.Params)+fn.Results-1)))
	switch {
	case fn.Flags&(ir.ReturnsBool|ir.ReturnsRef) != 0:
		return last == No
	case fn.Flags&ir.ReturnsError != 0 && last == Maybe:
		return st.conditions.kinds(r.frame.start, 0, nil)&OnFailure != 0
	case fn.Flags&(ir.ReturnsError|ir.Foreign) != 0:
		return last == Yes
	}
	return false
}

// unwind runs the deferred calls of every exit, and reads the results.
func (r *run) unwind() (done []exit) {
	fr := r.frame
	pending := r.mergeQuietExits(fr.exits)
	for len(pending) > 0 {
		e := pending[0]
		pending = pending[1:]
		d := e.defers
		if d == nil {
			done = append(done, r.finish(e))
			continue
		}
		e.defers = d.next
		fr.scope, fr.statement = d.key, d.node
		for _, st := range r.unwindOne(e, d) {
			st.results, st.failed = nil, false
			pending = append(pending, exit{st, e.at, e.failed || st.panicked != nil})
		}
	}
	return done
}

// unwindOne runs a deferred call, which may recover from the panic.
func (r *run) unwindOne(e exit, d *deferred) []*state {
	outer := r.unwinding
	r.unwinding = &unwinding{panicking: e.panicked != nil, failed: e.failed, depth: r.frame.Depth, start: r.frame.start, next: outer}
	defer func() { r.unwinding = outer }()
	out := r.invoke(e.state, d.node, d.callee, d.args)
	for _, end := range out {
		if r.unwinding.recovered {
			end.panicked = nil
		}
	}
	return out
}

// unwinding is the deferred calls that are running.
type unwinding struct {
	panicking, failed, recovered bool
	depth, start                 int // of the frame that deferred them
	next                         *unwinding
}

func (u *unwinding) failing() bool { return u != nil && (u.failed || u.next.failing()) }

// inPanic reports whether the calls that run now are made only because of a panic.
func (u *unwinding) inPanic() bool { return u != nil && (u.panicking || u.next.inPanic()) }

// abandons reports whether the calls that run now only clean up after a panic. Once
// a function has recovered, they are part of any capture that its callers go on with.
func (u *unwinding) abandons(open []*Open) bool {
	return u.inPanic() && (!u.recovered || u.next.inPanic() || len(open) == 0 || open[0].Begin.Seq > u.start)
}

// mergeQuietExits joins the exits that no capture needs told apart, so that
// deferred calls are not run once for each.
func (r *run) mergeQuietExits(exits []exit) (out []exit) {
	var quiet [2][]*state
	for _, e := range exits {
		switch {
		case len(e.open)+len(e.closed) > 0 || e.defers == nil || len(exits) == 1:
			out = append(out, e)
		case e.failed:
			quiet[1] = append(quiet[1], e.state)
		default:
			quiet[0] = append(quiet[0], e.state)
		}
	}
	for i, states := range quiet {
		for _, st := range r.merge(states) {
			out = append(out, exit{state: st, failed: i == 1})
		}
	}
	return out
}

func (r *run) finish(e exit) exit {
	fn := r.frame.Func
	e.results = make([]*Value, fn.Results)
	for i := range e.results {
		v := r.loadLocal(e.state, int64(fn.Captured+len(fn.Params)+i))
		switch t := r.truth(e.state, v); {
		case i < fn.Results-1 && e.failed && v.isZero():
			v = r.zero
		case v.traits&errorish == 0 && v.kind != derived:
		case t == No:
			v = r.nul
		case t == Yes && fn.Flags&ir.ReturnsError != 0 && i == fn.Results-1:
			v = r.failure()
		}
		e.results[i] = v
	}
	return e
}

func (r *run) deferCall(st *state, call *ir.Node) {
	callee, args := r.eval(st, call.Kids[0]), r.evalAll(st, call.Kids[1].Kids)
	if c := callee.identity(); c.kind == closure && !models.Of(c.s).Op.OutlivesCall() && !r.givenProc(c.list, args) &&
		!r.prog.EffectsOf(c.s).Has(effect.Acts) && !r.maySetFlags(c.s) {
		return
	}
	st.defers = &deferred{key: r.key(call, "defer"), node: call, callee: callee, args: args, next: st.defers}
}

// maySetFlags reports whether a function with no effects is worth deferring for its stores.
func (r *run) maySetFlags(name string) bool {
	fn := r.prog.Func(name)
	return fn != nil && r.frame.loops == 0 && r.prog.Cost(fn) <= limits.PlainCost && (fn.Flags&ir.Literal != 0 || fn.Results == 0)
}

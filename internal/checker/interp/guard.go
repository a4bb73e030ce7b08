package interp

import (
	"slices"

	"github.com/graphvet/graphvet/internal/checker/effect"
	"github.com/graphvet/graphvet/internal/checker/ir"
	"github.com/graphvet/graphvet/internal/checker/limits"
	"github.com/graphvet/graphvet/internal/checker/link"
	"github.com/graphvet/graphvet/internal/checker/reach"
	"github.com/graphvet/graphvet/internal/cudaapi"
)

// Verdict says whether a path condition keeps a call out of a capture.
type Verdict uint8

// The verdicts, from the least guarded call to the most.
const (
	// Unguarded: the conditions know nothing of the capture. They check an argument,
	// an error or whether an object is closed, or they switch some other feature.
	Unguarded Verdict = iota
	// Lazy: the call is made only until something has been set up.
	Lazy
	// Stateful: the call depends on the state at run time, as a miss in a pool does.
	Stateful
	// Harmless: a condition is the capture's status, or an earlier run has done the lazy work.
	Harmless
)

// Guard is the condition that does most to keep a call out of a capture.
type Guard struct {
	Verdict
	*Condition // nil if there is none
}

// Warmed reports whether the call is harmless because its lazy work has been done.
func (g Guard) Warmed() bool { return g.Verdict == Harmless && g.kind&(OnStatus|OnCaptureFlag) == 0 }

// Guard weighs the conditions that e has come under since the begin, or all of them
// if that is nil. Lazy work that nothing can have done before counts as Unguarded.
func (t *Trace) Guard(e, begin *Event) Guard { return t.run.guardOf(e.conditions, begin, e) }

// guardOf weighs a path condition for a call, which is nil if it has not been reached yet.
func (r *run) guardOf(c *Condition, begin, call *Event) (g Guard) {
	for n := 0; c != nil && (begin == nil || c.seq > begin.Seq) && g.Verdict < Harmless; c, n = c.next, n+1 {
		if n == limits.Conditions {
			return Guard{Stateful, c}
		}
		if !c.weighed {
			c.weighed, c.verdict = true, r.weigh(c)
		}
		verdict := c.verdict
		if call != nil {
			verdict = r.weighFor(c, begin, call)
		} else if verdict == Lazy && c.warm == nil {
			verdict = Unguarded // it may turn out to be
		}
		if verdict > g.Verdict {
			g = Guard{verdict, c}
		}
	}
	return g
}

// ways returns the way of the side that the path took, and that of the other.
func (r *run) ways(c *Condition) (own, other reach.Way) {
	ways := r.reach.Ways(c.Site.Frame.Func, c.Site.Node)
	if c.holds {
		return ways[0], ways[1]
	}
	return ways[1], ways[0]
}

// weigh judges one branch by what it tests, and by what its other side does.
func (r *run) weigh(c *Condition) Verdict {
	switch {
	case c.kind&(OnStatus|OnCaptureFlag) != 0:
		return Harmless
	case c.kind == OnArgument:
		return Unguarded
	case c.cond == nil && c.kind == OnFlag:
		return Lazy // a sync.Once
	case c.cond == nil, c.Site.Node.Op == ir.Loop:
		return Stateful
	}
	own, other := r.ways(c)
	switch {
	case other == reach.Fails, c.kind == OnFailure && own == reach.Fails:
		return Unguarded
	case c.kind == OnFailure:
		return Stateful // a fallback
	case c.warm != nil && (growsToSameSize(c.cond, c.warm) || isSetUpAlready(c.cond, c.warm, c.holds)) && r.changesWhatItTests(c.Site.Frame.Func, c.cond):
		return Harmless
	}
	return r.weighTest(c, c.cond, c.holds, other)
}

func (r *run) weighTest(c *Condition, cond *Value, holds bool, other reach.Way) Verdict {
	v, nonzero := tested(cond, holds)
	if v.kind == derived && v.s == opAnd {
		return max(r.weighTest(c, v.a, nonzero, other), r.weighTest(c, v.b, nonzero, other))
	}
	inMemory := v.kind == content || v.kind == member
	switch {
	case v.traits&stateful == 0 || v.traits&errorish != 0 && !nonzero || v.kind == derived && v.s == "os.Getenv":
		return Unguarded
	case r.changesWhatItTests(c.Site.Frame.Func, v):
		if inMemory && !nonzero && v.key() != "" && v.traits&vague == 0 {
			return Lazy
		}
		return Stateful
	case isNotEmpty(v, nonzero):
		return Unguarded
	case leaves(v, 0, func(leaf *Value) bool { return leaf.traits&stateful != 0 && !leaf.isSetting() }), v.kind == derived && (v.s == opIs || v.s == opCall):
		return Stateful
	case other == reach.GivesUp, v.kind == derived && v.s == opEq && v.a.kind == derived && v.a.s == "os.Getenv":
		return Unguarded
	case inMemory && !r.followsDevice(v.key()):
		return Unguarded
	}
	return Stateful
}

// weighFor refines the verdict on a branch, given the call that it guards.
func (r *run) weighFor(c *Condition, begin, call *Event) Verdict {
	if c.verdict == Harmless || c.Site.Node.Op == ir.Loop {
		return c.verdict
	}
	if c.cond == nil {
		return r.unlessUnwarmed(c, begin, call)
	}
	v, nonzero := tested(c.cond, c.holds)
	_, other := r.ways(c)
	frees := call.Call.Op == cudaapi.Free || call.Call.Op == cudaapi.HandleDestroy || call.Victim() != nil
	switch {
	case other == reach.Fails, c.kind&OnMemory == 0:
	case nonzero && (c.tests([]*Value{call.Stream, call.Event, call.Exec}) || call.Stream.comesFrom(v)):
		return Unguarded
	case other == reach.GivesUp && c.tests(call.operands) && (frees || c.verdict == Unguarded):
		return Unguarded
	case c.tests(call.operands), nonzero && r.describesData(v, begin, call):
		return Stateful // as whether a tensor is on the device
	case c.verdict == Unguarded && r.changedBelow(c, call):
		return Stateful
	case begin != nil && r.comparesSetting(v, begin) && !r.changesWhatItTests(c.Site.Frame.Func, v) && !r.changedBelow(c, call):
		return Unguarded
	}
	return r.unlessUnwarmed(c, begin, call)
}

// comparesSetting reports whether v compares a constant with a global, or with a field of the
// object that has the capture's stream, and no function that makes CUDA calls changes that.
func (r *run) comparesSetting(v *Value, begin *Event) bool {
	if v.kind != derived || v.s != opEq && v.s != opLess {
		return false
	}
	setting, limit := v.a, v.b
	if setting.isScalar() {
		setting, limit = limit, setting
	}
	if !limit.isScalar() || setting.kind != content || !setting.isSetting() || setting.key() == "" || r.followsDevice(setting.key()) || r.isCounter(setting.key()) {
		return false
	}
	whole := setting.a.base()
	return whole.kind == global || begin.Stream.comesFrom(whole)
}

// isCounter reports whether some function computes the field or global from its old value.
func (r *run) isCounter(key string) bool {
	return slices.ContainsFunc(r.prog.Writers(key), func(w link.Use) bool { return w.How&ir.Stepped != 0 })
}

func (r *run) unlessUnwarmed(c *Condition, begin, call *Event) Verdict {
	if c.verdict == Lazy && begin != nil && r.isUnwarmed(c, begin, call) {
		return Unguarded
	}
	return c.verdict
}

// growsToSameSize reports whether two comparisons have the size that is asked for in common.
func growsToSameSize(now, earlier *Value) bool {
	now, _ = tested(now, true)
	earlier, _ = tested(earlier, true)
	return now.kind == derived && earlier.kind == derived && now.s == opLess && earlier.s == opLess && (now.a == earlier.a) != (now.b == earlier.b) &&
		(now.a != earlier.a || !now.a.isZero()) && (now.b != earlier.b || !now.b.isZero())
}

// isSetUpAlready reports whether a test for zero is of what an earlier such test either found or then made.
func isSetUpAlready(now, earlier *Value, holds bool) bool {
	now, nonzero := tested(now, holds)
	earlier, _ = tested(earlier, true)
	return !nonzero && now.kind == choice && slices.Contains(now.list, earlier) && !slices.ContainsFunc(now.list, (*Value).isZero)
}

// isNotEmpty reports whether the test found a size to be more than zero.
func isNotEmpty(v *Value, nonzero bool) bool {
	switch {
	case v.kind != derived:
		return false
	case v.s == opLess:
		return nonzero && v.a.isZero() || !nonzero && v.b.kind == constant && v.b.n == 1
	}
	return nonzero && v.s == "len"
}

// isSetting reports whether v was read from a field or a global, and not from an element of a collection.
func (v *Value) isSetting() bool {
	return v.kind == content && v.a.kind != element || v.kind == member && v.b == nil || v.kind == param
}

// changesWhatItTests reports whether fn, or a helper of it, writes to memory that cond was read from.
func (r *run) changesWhatItTests(fn *link.Func, cond *Value) bool {
	return testsKey(cond, 0, func(key string) bool {
		return r.prog.MayWrite(fn, key) && slices.ContainsFunc(r.prog.Writers(key), func(w link.Use) bool {
			return w.How != ir.Initialised && (w.Func == fn || r.prog.IsNarrow(fn) || slices.Contains(r.prog.Callees(fn), w.Func))
		})
	})
}

// changedBelow reports whether a function on the way from the branch to the call writes what the branch tested.
func (r *run) changedBelow(c *Condition, call *Event) bool {
	for fr := call.Site.Frame; c.kind != OnArgument && fr.Depth > c.depth; fr = fr.Caller.Frame {
		if r.changesWhatItTests(fr.Func, c.cond) {
			return true
		}
	}
	return false
}

// testsKey reports whether match accepts a field or a global that cond was read from.
func testsKey(cond *Value, depth int, match func(key string) bool) bool {
	return leaves(cond, depth, func(leaf *Value) bool {
		if leaf.kind == choice && depth < limits.Depth {
			return slices.ContainsFunc(leaf.list, func(alt *Value) bool { return testsKey(alt, depth+1, match) })
		}
		return leaf.key() != "" && match(leaf.key())
	})
}

// followsDevice reports whether a function that makes CUDA calls changes the field or global, so that it is no mere setting.
func (r *run) followsDevice(key string) bool {
	return slices.ContainsFunc(r.prog.Writers(key), func(w link.Use) bool {
		return w.How != ir.Initialised && r.prog.Effects(w.Func).Has(effect.CUDA) && r.prog.Effects(w.Func)&(effect.Begins|effect.Creates) == 0
	})
}

// describesData reports whether v is a field of the object whose memory the call
// copies or frees, and that is not the one that holds the capture's stream.
func (r *run) describesData(v *Value, begin, call *Event) bool {
	owner := v.owner()
	if owner == nil || begin != nil && begin.Stream.comesFrom(owner) || call.Call.Op == cudaapi.StreamWait || call.Call.Op == cudaapi.DeviceWait {
		return false
	}
	return slices.ContainsFunc(call.operands, func(operand *Value) bool { return operand != call.Stream && unwrap(operand).comesFrom(owner) })
}

// isUnwarmed reports whether nothing can have done the lazy work before the capture: every
// way to a function that does it lies through this capture.
func (r *run) isUnwarmed(c *Condition, begin, call *Event) bool {
	if r.tested[c.Site.Node] != nil {
		return false
	}
	path := call.Site.Path()
	seen := map[*link.Func]bool{}
	for _, step := range path[:max(Common(path, begin.Site.Path()), 0)+1] {
		seen[step.Frame.Func] = true
	}
	queue := []link.Use{{Func: c.Site.Frame.Func, How: ir.WrittenValue}}
	testsKey(c.cond, 0, func(key string) bool {
		queue = append(queue, slices.DeleteFunc(slices.Clone(r.prog.Writers(key)), func(w link.Use) bool { return w.How == ir.WrittenZero })...)
		return false
	})
	for ; len(queue) > 0; queue = queue[1:] {
		fn := queue[0].Func
		if seen[fn] {
			continue
		}
		seen[fn] = true
		callers := r.prog.Referrers(fn.Name)
		if fn.Receiver != "" {
			callers = slices.Concat(callers, r.prog.MethodCallers(link.MethodKey(fn)))
		}
		if len(callers) == 0 || fn.Flags&ir.Exported != 0 && fn.Unit == r.root.Unit && r.root.Flags&ir.Main == 0 || len(seen) > limits.FlowSteps {
			return false
		}
		queue = append(queue, callers...)
	}
	return !slices.ContainsFunc(r.skips, func(s skip) bool { return s.at < begin.Seq && seen[s.fn] })
}

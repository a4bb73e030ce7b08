package interp

import "github.com/graphvet/graphvet/internal/cudaapi"

// Context is the CUDA context, or the device, that a goroutine has made current.
// It belongs to the OS thread. It is never changed once a state holds it.
type Context struct {
	Set *Event // nil if Unsure
	// Loose is set if the goroutine has not been pinned ever since.
	Loose bool
	// Unsure is set if code that was not followed may have set it, or only some paths have.
	Unsure bool

	value *Value
	below *Context // what a pop goes back to
}

// Device returns the number of the device, if it is a constant.
func (c *Context) Device() (int64, bool) {
	if c.value == nil || c.value.kind != name || c.value.a.kind != constant {
		return 0, false
	}
	return c.value.a.n, true
}

func (c *Context) loosened() *Context {
	if c == nil || c.Loose {
		return c
	}
	loose := *c
	loose.Loose = true
	return &loose
}

func joinContexts(a, b *Context) *Context {
	switch {
	case a == b:
		return a
	case a != nil && b != nil && a.value == b.value && !a.Unsure && !b.Unsure:
		if a.Loose {
			return b
		}
		return a
	}
	return &Context{Unsure: true}
}

func (c *Context) identity() *Value {
	if c == nil {
		return nil
	}
	return c.value
}

// device names a device, and its primary context, by its number.
func (r *run) device(st *state, number *Value) *Value {
	if number = r.known(st, number.identity()); number.kind <= counter {
		number = r.int(number.n)
	}
	return r.name("device", number, nil)
}

// changeContext makes a call that changes the thread's context, and returns what it yields, or nil.
func (r *run) changeContext(st *state, e *Event, operand *Value) (yields *Value) {
	if operand == nil {
		operand = r.fresh(e.Site.Node, 1, stateful|vague)
	}
	now := &Context{Set: e, Loose: st.pins == 0, value: operand}
	switch e.Call.Op {
	case cudaapi.RetainContext:
		return r.device(st, operand)
	case cudaapi.PopContext:
		if st.context == nil || st.context.below == nil {
			st.context = &Context{Unsure: true}
		} else {
			st.context = st.context.below
		}
		return r.fresh(e.Site.Node, 2, stateful|vague)
	case cudaapi.SetDevice:
		now.value = r.device(st, operand)
	case cudaapi.CreateContext:
		now.value, now.below = r.newHandle(e, nil), st.context
	case cudaapi.PushContext:
		now.below = st.context
	}
	if st.context, e.Sets = now, now; e.Call.Op == cudaapi.CreateContext {
		return now.value
	}
	return nil
}

// context returns the context that the call works in: its stream's, or else the thread's. It is nil if that is not known.
func (e *Event) context() *Value {
	if e.Stream != nil && e.Stream.about != nil && e.Stream.about.context != nil {
		return e.Stream.about.context
	}
	return e.Context.identity()
}

// OtherContext reports whether the two calls work in different contexts. Nearly
// every program has only one, so they do not unless both have chosen theirs.
func OtherContext(a, b *Event) Answer {
	x, y := a.context(), b.context()
	switch {
	case x == nil || y == nil || x == y:
		return No
	case x.kind == handle || y.kind == handle:
		if x.Distinct(y) {
			return Yes
		}
	case x.kind == name && y.kind == name && x.a.kind == constant && y.a.kind == constant:
		return Yes
	}
	return Maybe
}

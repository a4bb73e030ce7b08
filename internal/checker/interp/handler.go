package interp

import (
	"slices"

	"github.com/graphvet/graphvet/internal/checker/ir"
	"github.com/graphvet/graphvet/internal/checker/link"
	"github.com/graphvet/graphvet/internal/checker/models"
)

// handler is an HTTP handler that has been registered, and where.
type handler struct {
	callee *Value
	node   *ir.Node
}

// collectHandlers keeps the handlers that an opaque call is given. They start when something serves.
func (r *run) collectHandlers(st *state, n *ir.Node, op models.Op, args []*Value) {
	fromHTTP := op == models.Handle || op == models.Serve
	for _, v := range args {
		if v = v.present(); v.kind == object && fromHTTP {
			v = r.load(st, r.field(v, "net/http.Server.Handler", 0)).present()
		}
		if t := r.prog.Type(v.s); v.kind == box && t != nil && fromHTTP && link.MethodOf(t, link.ServeHTTP) != nil {
			v = r.intern(valueKey{kind: method, s: link.ServeHTTP, a: v, b: r.intern(valueKey{kind: text}, 0)}, 0)
		} else if fn := r.prog.Func(v.unboxed().s); v.unboxed().kind != closure || fn == nil || fn.Flags&ir.Handler == 0 {
			continue
		}
		if !slices.ContainsFunc(r.handlers, func(h handler) bool { return h.callee == v }) {
			r.handlers = append(r.handlers, handler{v, n})
		}
	}
	if op == models.Serve {
		r.serve(st, n)
	}
}

// served is the token that every request releases, and that a server's shutdown waits for.
const served = "served"

// serve starts two requests to each handler.
func (r *run) serve(st *state, n *ir.Node) {
	handlers := r.handlers
	r.handlers = nil
	for i, h := range handlers {
		for request := range 2 {
			id := 2*i + request
			r.spawn(st, n, launch{kind: Handler, callee: h.callee, copy: int64(id), done: r.name(served, nil, nil), args: []*Value{r.fresh(n, -2*id-2, stateful), r.fresh(n, -2*id-3, stateful)}})
		}
	}
}

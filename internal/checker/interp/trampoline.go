package interp

import (
	"slices"
	"strings"

	"github.com/graphvet/graphvet/internal/checker/effect"
	"github.com/graphvet/graphvet/internal/checker/ir"
	"github.com/graphvet/graphvet/internal/cudaapi"
)

// forwarding is a variadic trampoline that is being run for its locks. Its own
// arguments count, whatever it does to them on the way.
type forwarding struct {
	name string
	args []*Value
}

func entryPoint(v *Value) (cudaapi.Call, bool) {
	if v = v.identity(); v.kind != proc {
		return cudaapi.Call{}, false
	}
	return cudaapi.Lookup(v.s)
}

func (r *run) givenProc(lists ...[]*Value) bool {
	return slices.ContainsFunc(slices.Concat(lists...), func(v *Value) bool { return v.identity().kind == proc || v.kind == text })
}

// trampoline handles a call that is given an entry point and then its arguments.
func (r *run) trampoline(st *state, n *ir.Node, callee *Value, args []*Value) ([]*state, bool) {
	var call cudaapi.Call
	at := slices.IndexFunc(args, func(v *Value) (ok bool) {
		call, ok = entryPoint(v)
		return ok
	})
	if byName := len(args) - 2; at < 0 && n.Int&ir.RawVariadic != 0 && byName >= 0 && args[byName].kind == text {
		if c, ok := cudaapi.Lookup(args[byName].s); ok {
			at, call = byName, c
		}
	}
	if at < 0 || n.Op != ir.Call {
		return nil, false
	}
	variadic := n.Int&ir.Variadic != 0 && at < len(args)-1
	rest := args[at+1:]
	if variadic {
		rest = r.spread(st, n, rest)
	}
	short := strings.ToLower(callee.s[strings.LastIndexByte(callee.s, '.')+1:])
	named := strings.Contains(short, "call") || strings.Contains(short, "invoke")
	switch isReceiver := at < len(callee.list); {
	case variadic && (n.Int&ir.RawVariadic != 0 || named || len(rest) >= len(call.Roles) && call.Roles != ""):
	case len(rest) >= len(call.Roles) && (named || !isReceiver && (call.Roles != "" || n.Int&ir.OutsideWorld != 0)):
	case isReceiver && len(rest) == 0 && n.Int&ir.YieldsProc != 0:
		return returns(st, args[at]), true
	default:
		return nil, false
	}
	if r.forwarding != nil && r.forwarding.name == call.Name {
		rest = r.forwarding.args
	}

	fn := r.prog.Func(callee.s)
	if fn != nil && r.active[fn] == 0 && (!variadic || r.prog.Effects(fn).Has(effect.Locks|effect.Signals)) {
		outer, before, kept := r.forwarding, r.calls, r.kept
		if variadic {
			r.forwarding = &forwarding{call.Name, rest}
		}
		out := r.enter(st.clone(), n, fn, args)
		if r.forwarding = outer; r.calls > before {
			return out, true
		}
		r.kept = kept
	}
	return r.cuda(st, n, call, rest), true
}

// binder handles an opaque call that is given the name of a CUDA call, or its
// entry point: it returns the entry point, or stores it where it is told.
func (r *run) binder(st *state, n *ir.Node, args []*Value) ([]*state, bool) {
	at := slices.IndexFunc(args, func(v *Value) bool {
		_, ok := cudaapi.Lookup(v.unboxed().s)
		return ok && (v.unboxed().kind == text || v.unboxed().kind == proc)
	})
	if at < 0 {
		return nil, false
	}
	entry := r.intern(valueKey{kind: proc, s: args[at].unboxed().s}, 0)
	if to := args[0].unboxed(); len(n.Kids[2].Kids) == 0 && at > 0 && (to.kind == object || to.kind == field) && r.stored(st, to).kind == zeroValue {
		r.store(st, to, entry)
		return returns(st), true
	}
	if n.Int&ir.YieldsProc != 0 && at == len(args)-1 {
		return returns(st, entry, r.nul), true
	}
	return nil, false
}

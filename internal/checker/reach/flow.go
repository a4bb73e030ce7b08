package reach

import (
	"slices"
	"strings"

	"github.com/graphvet/graphvet/internal/checker/ir"
	"github.com/graphvet/graphvet/internal/checker/limits"
	"github.com/graphvet/graphvet/internal/checker/link"
	"github.com/graphvet/graphvet/internal/checker/models"
)

// Values are followed backwards, from the call to the stores. A field is one
// variable for all objects, and a pointer, slice, map or channel is the same
// variable as what it holds.

// Targets is what a call may reach.
type Targets struct {
	Funcs []*link.Func
	// Open is set if it may also reach code that is not known.
	Open bool

	types []string // of the values that were put in interfaces
}

// variable is a field or a global, or else a local of a function.
type variable struct {
	key   string
	fn    *link.Func
	local int64
}

// assignment gives a local a value, or else a result of a call.
type assignment struct {
	value, call *ir.Node
	result      int
}

// Targets returns the functions that a call in fn may reach. For a callback, it
// leaves out those that a caller writes out as the argument.
func (g *Graph) Targets(fn *link.Func, call *ir.Node) *Targets {
	callee := call.Kids[0]
	if callee.Op == ir.FuncRef && models.Of(callee.Str).Op.CallsBack() {
		return g.calledBack(fn, call)
	}
	if callee.Op == ir.FuncRef && callee.Str != models.OnceFunc {
		if f := g.prog.Func(callee.Str); f != nil {
			return &Targets{Funcs: []*link.Func{f}}
		}
		return &Targets{}
	}
	if callee.Op == ir.Method {
		if g.dispatches[call] == nil {
			g.dispatches[call] = g.methods(fn, callee, g.flowTo)
		}
		return g.dispatches[call]
	}
	found := g.flowTo(fn, callee)
	// Containers mix up what they hold; the number of arguments sorts most of that out.
	funcs := slices.DeleteFunc(slices.Clone(found.Funcs), func(f *link.Func) bool {
		bound := len(f.Params) - len(call.Kids[1].Kids)
		return bound != 0 && (bound != 1 || f.Receiver == "")
	})
	return &Targets{Funcs: funcs, Open: found.Open || len(funcs) == 0}
}

// Methods returns the functions that a call in fn may reach, if it turns out to be of an interface's method.
func (g *Graph) Methods(fn *link.Func, call *ir.Node, key, iface string) *Targets {
	if call.Op == ir.Call && call.Kids[0].Op == ir.Method && call.Kids[0].Str == key {
		return g.Targets(fn, call)
	}
	return g.methods(fn, ir.Named(ir.Method, key, ir.Expr(ir.Unknown), ir.Named(ir.Text, iface)), g.flowTo)
}

// methods returns the implementations of a method of an interface.
func (g *Graph) methods(fn *link.Func, m *ir.Node, flow func(*link.Func, *ir.Node) *Targets) *Targets {
	out, seen := &Targets{}, map[string]bool{}
	var add func(key, iface string, types []*ir.Type)
	add = func(key, iface string, types []*ir.Type) {
		if seen[key+iface] {
			return
		}
		seen[key+iface] = true
		for _, t := range types {
			switch impl := link.MethodOf(t, key); {
			case impl == nil:
			case impl.Op == ir.Method: // promoted from an embedded interface
				add(impl.Str, impl.Kids[1].Str, g.prog.Implementations(fn.Unit, impl.Str, impl.Kids[1].Str))
			case g.prog.Func(impl.Str) != nil && !slices.Contains(out.Funcs, g.prog.Func(impl.Str)):
				out.Funcs = append(out.Funcs, g.prog.Func(impl.Str))
			}
		}
	}
	iface := m.Kids[1].Str
	types := g.prog.Implementations(fn.Unit, m.Str, iface)
	if !strings.HasPrefix(iface, ir.StdInterface) {
		out.Open = len(types) == 0
	} else if g.prog.HasCUDAMethod(m.Str) {
		for _, name := range flow(fn, m.Kids[0]).types {
			if t := g.prog.Type(name); t != nil {
				types = append(types, t)
			}
		}
	}
	add(m.Str, iface, types)
	return out
}

// flowTo returns the functions and types that may be the value of e in fn.
func (g *Graph) flowTo(fn *link.Func, e *ir.Node) *Targets {
	v, named := variable{key: holderOf(e)}, true
	if v.key == "" || v.key == models.ListValue {
		v.key, named = "", e.Op == ir.Load && e.Kids[0].Op == ir.Local
		if named {
			v.fn, v.local = fn, e.Kids[0].Int
		}
	}
	if named && g.flows[v] != nil {
		return g.flows[v]
	}
	s := &search{Graph: g, Targets: &Targets{}, seen: map[variable]bool{}, direct: true}
	if s.value(fn, e); named {
		g.flows[v] = s.Targets
	}
	return s.Targets
}

// search is one walk backwards.
type search struct {
	*Graph
	*Targets
	seen map[variable]bool
	// direct holds for as long as the value has been nowhere but in parameters and locals.
	direct bool
}

func (s *search) value(fn *link.Func, e *ir.Node) {
	switch e.Op {
	case ir.FuncRef:
		if e.Str == models.OnceFunc {
			s.value(fn, e.Kids[1])
		} else if f := s.prog.Func(e.Str); f != nil && !slices.Contains(s.Funcs, f) {
			s.Funcs = append(s.Funcs, f)
		}
	case ir.Method:
		s.Funcs = append(s.Funcs, s.methods(fn, e, noFlow).Funcs...)
	case ir.Box:
		if !slices.Contains(s.types, e.Str) {
			s.types = append(s.types, e.Str)
		}
		s.value(fn, e.Kids[0])
	case ir.Local:
		s.local(fn, e.Int)
	case ir.Field, ir.Member, ir.Global:
		if s.stored(e.Str); e.Str == models.ListValue {
			s.value(fn, e.Kids[0])
		}
	case ir.Load, ir.Index, ir.New:
		s.value(fn, e.Kids[0])
	case ir.Slice, ir.Append, ir.Unknown:
		s.indirectly(func() {
			for _, k := range e.Kids {
				s.value(fn, k)
			}
		})
	}
}

func (s *search) indirectly(follow func()) {
	was := s.direct
	s.direct = false
	follow()
	s.direct = was
}

// first reports whether v is yet to be searched.
func (s *search) first(v variable) bool {
	if len(s.seen) >= limits.FlowSteps {
		s.Open = true
	}
	if s.seen[v] || len(s.seen) >= limits.FlowSteps {
		return false
	}
	s.seen[v] = true
	return true
}

func (s *search) stored(key string) {
	if !s.first(variable{key: key}) {
		return
	}
	s.indirectly(func() {
		for _, w := range s.prog.Writers(key) {
			w.Code().Walk(func(n *ir.Node) {
				switch {
				case n.Op == ir.Store && ir.Container(n.Kids[0]) == key, n.Op == ir.Send && holderOf(n.Kids[0]) == key:
					s.value(w.Func, n.Kids[1])
				case n.Op == ir.Struct:
					for _, m := range n.Kids {
						if m.Str == key {
							s.value(w.Func, m.Kids[0])
						}
					}
				case n.Op == ir.Call:
					if to, from := storedBy(n); to != nil && holderOf(to) == key {
						s.value(w.Func, from)
					}
				}
			})
		}
	})
}

// storedBy returns what a call may write to, and the arguments that it may store there, or nil. That is the
// first argument of a library's function that writes, and for any other function an address that it is given.
func storedBy(call *ir.Node) (to, from *ir.Node) {
	callee, args := call.Kids[0], call.Kids[1].Kids
	if callee.Op != ir.FuncRef {
		return nil, nil
	}
	at := slices.IndexFunc(args, func(a *ir.Node) bool { return a.Op == ir.Field || a.Op == ir.Global })
	if models.Of(callee.Str).Op.Writes() {
		args, at = slices.Concat(callee.Kids, args), 0
	}
	if at < 0 || len(args) < 2 {
		return nil, nil
	}
	return args[at], ir.Expr(ir.Unknown, slices.Delete(slices.Clone(args), at, at+1)...)
}

func (s *search) local(fn *link.Func, i int64) {
	if !s.first(variable{fn: fn, local: i}) {
		return
	}
	for _, a := range s.assignments(fn)[i] {
		if a.value != nil {
			s.value(fn, a.value)
		} else {
			s.result(fn, a.call, a.result)
		}
	}
	if int(i) < fn.Captured+len(fn.Params) {
		s.inputs(fn, int(i))
	}
}

func (s *search) result(fn *link.Func, call *ir.Node, i int) {
	var funcs []*link.Func
	switch callee := call.Kids[0]; {
	case callee.Op == ir.Method && strings.HasPrefix(callee.Kids[1].Str, ir.StdInterface):
		s.value(fn, ir.Expr(ir.Slice, callee.Kids[0])) // as a context gives back its values
	case callee.Op == ir.Method:
		funcs = s.methods(fn, callee, noFlow).Funcs
	case callee.Op != ir.FuncRef:
		funcs = s.makers(fn, call)
	case s.prog.Func(callee.Str) != nil:
		funcs = []*link.Func{s.prog.Func(callee.Str)}
	default: // the standard library gives back what it was given, as a sync.Map or OnceFunc does
		s.value(fn, ir.Expr(ir.Slice, slices.Concat(callee.Kids, call.Kids[1].Kids)...))
	}
	s.indirectly(func() {
		for _, f := range funcs {
			if i < f.Results {
				s.local(f, int64(f.Captured+len(f.Params)+i))
			}
		}
	})
}

// makers returns the targets of a call of a function value, whose result is being followed.
func (s *search) makers(fn *link.Func, call *ir.Node) []*link.Func {
	if s.making {
		s.Open = true
		return nil
	}
	s.making = true
	defer func() { s.making = false }()
	targets := s.Graph.Targets(fn, call)
	s.Open = s.Open || targets.Open
	return targets.Funcs
}

func noFlow(*link.Func, *ir.Node) *Targets { return &Targets{} }

// inputs follows a captured variable or a parameter to the functions that give it.
func (s *search) inputs(fn *link.Func, i int) {
	users := s.prog.Referrers(fn.Name)
	key := ""
	if fn.Receiver != "" {
		key = link.MethodKey(fn)
		users = slices.Concat(users, s.prog.MethodCallers(key))
		if i == 0 {
			s.boxed(fn.Receiver)
		}
	}
	for _, user := range users {
		user.Code().Walk(func(n *ir.Node) {
			if n.Op == ir.FuncRef && n.Str == fn.Name && i < len(n.Kids) {
				s.indirectly(func() { s.value(user.Func, n.Kids[i]) })
			}
			if n.Op != ir.Call {
				return
			}
			callee, args := n.Kids[0], n.Kids[1].Kids
			at := i - (fn.Captured + len(fn.Params) - len(args))
			if (callee.Op == ir.FuncRef && callee.Str == fn.Name || callee.Op == ir.Method && callee.Str == key) &&
				at >= 0 && at < len(args) && (!s.direct || args[at].Op != ir.FuncRef) {
				s.value(user.Func, args[at])
			}
		})
	}
}

// boxed follows a receiver to where its type is put in an interface, as a function is that an adapter wraps.
func (s *search) boxed(name string) {
	for _, user := range s.prog.Boxers(name) {
		user.Code().Walk(func(n *ir.Node) {
			if n.Op == ir.Box && n.Str == name {
				s.indirectly(func() { s.value(user.Func, n.Kids[0]) })
			}
		})
	}
}

// assignments lists what fn gives to each of its locals, or to their elements.
func (g *Graph) assignments(fn *link.Func) map[int64][]assignment {
	if list, ok := g.locals[fn]; ok {
		return list
	}
	list := map[int64][]assignment{}
	add := func(to *ir.Node, a assignment) {
		for to.Op == ir.Index || to.Op == ir.Load {
			to = to.Kids[0]
		}
		if to.Op == ir.Local {
			list[to.Int] = append(list[to.Int], a)
		}
	}
	fn.Code().Walk(func(n *ir.Node) {
		switch n.Op {
		case ir.Store, ir.Send:
			add(n.Kids[0], assignment{value: n.Kids[1]})
		case ir.Receive:
			add(n.Kids[1], assignment{value: n.Kids[0]})
		case ir.Call:
			for i, result := range n.Kids[2].Kids {
				add(result, assignment{call: n, result: i})
			}
			if to, from := storedBy(n); to != nil {
				add(to, assignment{value: from})
			}
		}
	})
	g.locals[fn] = list
	return list
}

// Assigned calls visit on each value that fn gives to a local, or to its
// elements. For a result of a call, it is given that call and the result's number.
func (g *Graph) Assigned(fn *link.Func, local int64, visit func(value *ir.Node, result int)) {
	for _, a := range g.assignments(fn)[local] {
		if a.value != nil {
			visit(a.value, 0)
		} else {
			visit(a.call, a.result)
		}
	}
}

// holderOf returns the field or global that is at an address, or that holds the address, or "".
func holderOf(addr *ir.Node) string { return ir.Container(ir.Expr(ir.Index, addr)) }

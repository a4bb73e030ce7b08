package cshim

import (
	"strings"

	"github.com/graphvet/graphvet/internal/checker/ir"
	"github.com/graphvet/graphvet/internal/cudaapi"
)

// operand is a lowered expression. Its effects have been emitted.
type operand struct {
	node     *ir.Node // its value, unless that is what addr holds
	addr     *ir.Node
	name     string    // of a function, or of something never declared
	scope    string    // what qualifies name
	typeName string    // its type, or the one that it points at
	proc     string    // the CUDA entry point that it may be
	variable *variable // that it is, or whose address it is
	text     string    // of an argument: its source
}

func valueOf(n *ir.Node) operand { return operand{node: n} }

func (x operand) value() *ir.Node {
	if x.node != nil {
		return x.node
	}
	return load(x.addr)
}

func load(addr *ir.Node) *ir.Node { return ir.Expr(ir.Load, addr) }

func field(addr *ir.Node, name string) *ir.Node { return ir.Named(ir.Field, "C."+name, addr) }

// unknown is a value computed from others. It names a few of the variables among them.
func unknown(from ...*ir.Node) *ir.Node {
	n := ir.Expr(ir.Unknown)
	for _, k := range from {
		switch k.Op {
		case ir.Unknown:
			n.Kids = append(n.Kids, k.Kids...)
		case ir.Load, ir.Member:
			n.Kids = append(n.Kids, k)
		}
	}
	n.Kids = n.Kids[:min(len(n.Kids), 2)]
	return n
}

func (v *variable) operand() operand {
	x := operand{addr: v.addr, typeName: v.typeName, proc: v.proc, variable: v}
	switch {
	case v.addr == nil:
		x.node = v.initial
	case v.perThread: // each thread has its own, so no two uses are known to be the same
		x.addr = unknown()
	case v.ref:
		x.addr = load(v.addr)
	case v.array:
		x.node = v.addr
	}
	return x
}

// address returns where x is, putting it somewhere if it is only a value.
func (l *lowerer) address(x operand) *ir.Node {
	if x.addr != nil {
		return x.addr
	}
	t := l.temp()
	l.emit(ir.Expr(ir.Store, t, x.node))
	return t
}

func (l *lowerer) assign(addr *ir.Node, x operand) {
	l.bind(addr, x.proc)
	if x.node != nil && x.node.Op == ir.Struct {
		for _, m := range x.node.Kids {
			if p := m.Kids[0]; p.Op == ir.Proc {
				l.bind(ir.Named(ir.Field, m.Str, addr), p.Str)
			}
		}
	}
	l.emit(ir.Expr(ir.Store, addr, x.value()))
}

func (l *lowerer) lookup(name string) *variable {
	if l.constantOnly {
		return nil
	}
	if list := l.vars[name]; len(list) > 0 {
		return list[len(list)-1]
	}
	if l.fn != nil && l.fn.class != nil {
		if d, ok := l.fn.class.fields[name]; ok {
			d.ref = false
			return &variable{declarator: d, addr: field(load(ir.Var(0)), name)}
		}
	}
	if v := l.ownVars[name]; v != nil {
		return v
	}
	if _, ok := l.constants[name]; ok {
		return nil
	}
	return l.globals[name]
}

var literals = map[string]int64{"NULL": 0, "nullptr": 0, "false": 0, "true": 1}

func (l *lowerer) constant(name string) (int64, bool) {
	if v, ok := l.constants[name]; ok {
		return v, true
	}
	if v, ok := literals[name]; ok {
		return v, true
	}
	return cudaapi.Constant(name)
}

// isType reports whether the name can be a type, being nothing else.
func (l *lowerer) isType(name string) bool {
	_, constant := l.constant(name)
	_, call := cudaapi.Lookup(name)
	return !constant && !call && l.lookup(name) == nil && len(l.lookupFuncs(name)) == 0 && !expressionWords[name]
}

func (l *lowerer) expression() operand {
	x := l.assignment()
	for l.accept(",") {
		x = l.assignment()
	}
	return x
}

var assignments = set("= += -= *= /= %= &= |= ^= <<= >>=")

func (l *lowerer) assignment() operand {
	l.nest()
	defer func() { l.depth-- }()
	x := l.conditional()
	op := l.peek().text
	if !assignments[op] {
		return x
	}
	l.pos++
	y := l.initializer(declarator{typeName: x.typeName})
	if x.addr == nil {
		return y
	}
	if op != "=" {
		y = valueOf(fold(strings.TrimSuffix(op, "="), x.value(), y.value()))
	}
	l.assign(x.addr, y)
	if x.variable != nil && x.addr.Op == ir.Local {
		x.variable.proc = y.proc
	}
	return operand{addr: x.addr, proc: y.proc}
}

func (l *lowerer) conditional() operand {
	start := l.pos
	x := l.binary(1)
	if !l.accept("?") {
		return x
	}
	cond := condition{x.value(), start, l.pos - 1}
	a, b := x, x
	then := l.block(func() {
		if l.peek().text != ":" {
			a = l.expression()
		}
	})
	l.expect(":")
	otherwise := l.block(func() { b = l.assignment() })
	return l.either(cond, then, a, otherwise, b)
}

// either is a, after then, if cond holds; and b, after otherwise, if not.
func (l *lowerer) either(cond condition, then *ir.Node, a operand, otherwise *ir.Node, b operand) operand {
	if cond.value.Op == ir.Const {
		if cond.value.Int == 0 {
			then, a = otherwise, b
		}
		l.emit(then)
		return a
	}
	t := l.temp()
	then.Kids = append(then.Kids, ir.Expr(ir.Store, t, a.value()))
	otherwise.Kids = append(otherwise.Kids, ir.Expr(ir.Store, t, b.value()))
	l.emit(l.branch(l.at(cond.from), cond, then, otherwise))
	return operand{node: load(t), proc: a.proc}
}

var precedence = map[string]int{
	"||": 1, "&&": 2, "|": 3, "^": 4, "&": 5, "==": 6, "!=": 6, "<": 7, ">": 7, "<=": 7, ">=": 7,
	"<<": 8, ">>": 8, "+": 9, "-": 9, "*": 10, "/": 10, "%": 10,
}

func (l *lowerer) binary(lowest int) operand {
	defer func(depth int) { l.depth = depth }(l.depth)
	start := l.pos
	x := l.unary()
	for {
		op := l.peek().text
		level := precedence[op]
		if level < lowest {
			return x
		}
		l.pos++
		if level > precedence["&&"] {
			x = valueOf(fold(op, x.value(), l.binary(level+1).value()))
			if x.node.Op != ir.Const && x.node.Op != ir.Unknown {
				l.nest()
			}
			continue
		}
		var y operand
		cond := condition{x.value(), start, l.pos - 1}
		right := l.block(func() { y = valueOf(truth(l.binary(level + 1).value())) })
		if op == "&&" {
			x = l.either(cond, right, y, ir.Expr(ir.Block), valueOf(ir.Int(0)))
		} else {
			x = l.either(cond, ir.Expr(ir.Block), valueOf(ir.Int(1)), right, y)
		}
	}
}

var casts = set("static_cast reinterpret_cast const_cast dynamic_cast bit_cast move forward")

func (l *lowerer) unary() operand {
	l.nest()
	defer func() { l.depth-- }()
	op := l.peek().text
	l.pos++
	switch op {
	case "!":
		return valueOf(not(l.unary().value()))
	case "-":
		return valueOf(fold("-", ir.Int(0), l.unary().value()))
	case "~":
		return valueOf(fold("^", ir.Int(-1), l.unary().value()))
	case "+", "__extension__":
		return l.unary()
	case "++", "--":
		return l.step(l.unary(), op)
	case "*":
		x := l.unary()
		return operand{addr: x.value(), typeName: x.typeName, proc: x.proc, variable: x.variable}
	case "&":
		x := l.unary()
		if x.addr == nil && x.node.Op != ir.Struct {
			return x
		}
		return operand{node: l.address(x), typeName: x.typeName, variable: x.variable}
	case "sizeof", "alignof", "_Alignof", "offsetof":
		if l.peek().text == "(" {
			l.pos = l.after(l.pos)
		} else {
			l.block(func() { l.unary() })
		}
		return valueOf(unknown())
	case "new":
		return l.newObject()
	case "delete":
		return l.deleteObject()
	case "throw":
		l.pos = l.end
		l.emit(ir.Expr(ir.Exit))
		return valueOf(unknown())
	case "(":
		if name, ok := l.cast(l.pos - 1); ok {
			open := l.pos - 1
			if l.pos = l.after(open); l.peek().text == "{" { // a compound literal
				return l.postfix(l.initializerList(declarator{typeName: name, array: l.text(l.pos-2) == "]"}))
			}
			x := l.unary()
			x.typeName = name
			return x
		}
	}
	l.pos--
	return l.postfix(l.primary())
}

// cast reports whether the parentheses at open hold a type, and its name.
func (l *lowerer) cast(open int) (string, bool) {
	i, closing := open+1, l.match[open]
	for qualifiers[l.text(i)] {
		i++
	}
	_, name, end := l.qualified(i)
	if closing == open || end == i {
		return "", false
	}
	if i > open+1 || basicTypes[name] || attributes[name] {
		return name, true
	}
	if !l.isType(name) {
		return "", false
	}
	end = l.afterAngles(end)
	for i = end; l.text(i) == "*" || l.text(i) == "&" || qualifiers[l.text(i)]; {
		i++
	}
	if i < closing {
		return name, l.isPointerGroup(i) && l.text(l.match[i]-1) == "*"
	}
	if closing+1 >= l.end {
		return "", false
	}
	switch next := l.at(closing + 1); next.text {
	case "(", "{", "!", "~", "&", "*":
		return name, true
	case "-", "+", "++", "--":
		return name, i > end || l.types[name] || strings.HasSuffix(name, "_t")
	default:
		return name, next.kind != punct
	}
}

func (l *lowerer) step(x operand, op string) operand {
	if x.addr != nil {
		l.emit(ir.Expr(ir.Store, x.addr, fold(op[:1], x.value(), ir.Int(1))))
	}
	return x
}

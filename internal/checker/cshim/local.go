package cshim

import (
	"strconv"

	"github.com/graphvet/graphvet/internal/checker/ir"
)

var (
	guardTypes      = set("lock_guard unique_lock scoped_lock")
	expressionWords = set("new delete throw sizeof")
)

// startsDeclaration guesses from the shape of the text, since most types are unknown.
func (l *lowerer) startsDeclaration() bool {
	t := l.peek()
	if basicTypes[t.text] || qualifiers[t.text] || attributes[t.text] && t.text != "throw" {
		return true
	}
	_, name, i := l.qualified(l.pos)
	if i == l.pos || expressionWords[name] {
		return false
	}
	if i = l.afterAngles(i); i < l.end && l.at(i).kind == identifier {
		return true
	}
	if !l.isType(name) {
		return false
	}
	if l.isPointerGroup(i) {
		return true
	}
	for l.text(i) == "*" || l.text(i) == "&" || qualifiers[l.text(i)] {
		i++
	}
	return i < l.end && l.at(i).kind == identifier
}

// declarationOrExpression reads up to l.end. A declaration's value is its last variable.
func (l *lowerer) declarationOrExpression() operand {
	if !l.startsDeclaration() {
		return l.expression()
	}
	x, end := valueOf(unknown()), l.end
	if open := l.find(l.pos, end, "{", "="); l.peek().text == "enum" && l.text(open) == "{" {
		l.enumerators(open)
	} else if l.text(open) == "{" && (l.peek().text == "struct" || l.peek().text == "class") && l.namesCUDA(open, l.after(open)) {
		panic(unreadable{reason: "a local class makes a CUDA call"})
	}
	for _, d := range l.declarators(l.pos, end, "", false) {
		if d.name != "" && !d.extern && !d.typedef {
			l.end = d.end
			x = l.local(d)
		}
	}
	l.pos, l.end = end, end
	return x
}

func (l *lowerer) local(d declarator) operand {
	v := &variable{declarator: d, addr: l.temp()}
	if d.static {
		v.addr = ir.Named(ir.Global, l.fn.out.Name+"."+d.name+clash+strconv.Itoa(l.locals))
	}
	if d.parens > 0 && l.text(d.parens) == "{" && !guardTypes[d.typeName] && !d.ref && len(l.methodsOf(d.typeName, d.typeName)) == 0 {
		d.init = d.parens // there is no constructor, so T x{...} is T x = {...}
	}
	var args []operand
	switch {
	case d.init > 0:
		l.pos = d.init
		if args = []operand{l.initializer(d)}; l.pos < l.end {
			l.unexpected()
		}
	case d.parens > 0:
		l.pos = d.parens
		args = l.arguments()
	}
	object := !d.pointer && !d.ref && !d.array && !d.static && (d.init == 0 || l.text(d.init) == "{") && l.classes[d.typeName] != nil
	switch {
	case guardTypes[d.typeName] && d.parens > 0:
		for i, mutex := range args {
			if i == 0 || d.typeName == "scoped_lock" {
				l.emit(l.mutexCall("Lock", l.address(mutex)))
				l.atScopeEnd(l.mutexCall("Unlock", l.address(mutex)))
				v.addr = l.address(mutex)
			}
		}
	case object:
		if d.init > 0 {
			l.assign(v.addr, args[0])
		} else {
			l.construct(d.typeName, v.addr, args)
		}
		if f := overload(l.methodsOf(d.typeName, "~"+d.typeName), 0); f != nil {
			l.atScopeEnd(ir.NewCall(l.reader.pos(l.here), ir.Named(ir.FuncRef, f.out.Name), []*ir.Node{v.addr}, nil))
		}
	case len(args) != 1:
		if !d.static && !d.array && l.classes[d.typeName] == nil {
			l.assign(v.addr, valueOf(unknown()))
		}
	case d.ref:
		l.emit(ir.Expr(ir.Store, v.addr, l.address(args[0])))
	case d.constant && !d.pointer && !d.array && args[0].value().Op == ir.Const:
		v.addr, v.initial = nil, args[0].value()
	case d.static: // initialized once, which may have been long ago
		l.bind(v.addr, args[0].proc)
	default:
		l.assign(v.addr, args[0])
		v.proc = args[0].proc
	}
	l.declare(v)
	return v.operand()
}

// construct initializes the object at addr.
func (l *lowerer) construct(className string, addr *ir.Node, args []operand) {
	if f := overload(l.methodsOf(className, className), len(args)); f != nil {
		l.callFunction(l.here, f, addr, args)
	} else if len(args) > 0 {
		l.emit(ir.Expr(ir.Store, addr, unknown()))
	}
}

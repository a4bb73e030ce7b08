package cshim

import (
	"regexp"
	"slices"
	"strings"

	"github.com/graphvet/graphvet/internal/checker/ir"
	"github.com/graphvet/graphvet/internal/checker/limits"
	"github.com/graphvet/graphvet/internal/cudaapi"
)

func (l *lowerer) primary() operand {
	t := l.peek()
	switch {
	case t.kind == number || t.kind == charLit:
		l.pos++
		if v, ok := t.integer(); ok {
			return valueOf(ir.Int(v))
		}
		return valueOf(unknown())
	case t.kind == stringLit:
		var b strings.Builder
		for ; l.peek().kind == stringLit || l.peek().kind == identifier; l.pos++ { // "%" PRIu64
			b.WriteString(l.peek().content())
		}
		if _, ok := cudaapi.Lookup(b.String()); ok {
			return valueOf(ir.Named(ir.Text, b.String()))
		}
		return valueOf(ir.Named(ir.Text, "text"))
	case t.text == "(" && l.text(l.pos+1) == "{" && l.fn != nil:
		return l.statementExpression()
	case t.text == "(":
		l.pos++
		x := l.expression()
		l.expect(")")
		return x
	case t.text == "{":
		return l.initializerList(declarator{})
	case t.text == "[":
		return l.lambda()
	}
	return l.name()
}

var errorCode = regexp.MustCompile(`^((cuda|hip)Error[A-Z]|CUDA_ERROR_)`)

func (l *lowerer) name() operand {
	scope, name, end := l.qualified(l.pos)
	if end == l.pos || end > l.end {
		l.unexpected()
	}
	l.pos = end
	if v := l.lookup(name); v != nil && scope != "std" {
		return v.operand()
	}
	if v, ok := l.constant(name); ok {
		return valueOf(ir.Int(v))
	}
	if errorCode.MatchString(name) {
		return valueOf(ir.Expr(ir.Failure))
	}
	x := operand{node: unknown(), name: name, scope: scope}
	if after := l.afterAngles(end); after > end && slices.Contains([]string{"(", "<<<", "{", ",", ")"}, l.text(after)) {
		x.typeName, l.pos = l.text(end+1), after
	}
	if _, ok := cudaapi.Lookup(name); ok {
		x.node, x.proc = ir.Named(ir.Proc, name), name
	} else if list := l.lookupFuncs(name); len(list) > 0 && !l.constantOnly {
		x.node = ir.Named(ir.FuncRef, list[0].out.Name)
	} else if l.peek().text == "{" {
		return l.initializerList(declarator{typeName: name})
	}
	return x
}

// statementExpression lowers ({ ...; value; }).
func (l *lowerer) statementExpression() operand {
	open, outer := l.pos+1, l.end
	closing, last := min(l.match[open], outer), open+1
	for i := last; i < closing-1; i = l.after(i) {
		if l.text(i) == ";" || l.text(i) == "{" {
			last = l.after(i)
		}
	}
	result := l.temp()
	l.emit(ir.Expr(ir.Store, result, unknown()))
	l.scope(func() {
		l.pos, l.end = open+1, min(last, closing)
		l.statements()
		l.pos, l.end = last, closing
		l.simple(func() { l.assign(result, l.expression()) })
	})
	l.pos, l.end = closing+1, outer
	l.expect(")")
	return valueOf(load(result))
}

// lambda skips a C++ lambda, which is a gap if there is CUDA in it.
func (l *lowerer) lambda() operand {
	open := l.find(l.pos, min(l.end, l.pos+limits.TemplateLookahead), "{")
	if l.text(open) != "{" {
		l.unexpected()
	}
	if l.fn != nil {
		l.fn.troubles = append(l.fn.troubles, trouble{l.peek(), open, l.after(open), "a lambda is not followed"})
	}
	l.pos = l.after(open)
	return valueOf(unknown())
}

func (l *lowerer) postfix(x operand) operand {
	defer func(depth int) { l.depth = depth }(l.depth)
	for start := l.at(l.pos - 1); ; l.nest() {
		switch op := l.peek().text; op {
		case "(":
			x = l.call(start, x)
		case "<<<":
			x = l.launch(start)
		case "[":
			l.pos++
			base, i := x.value(), l.expression().value()
			l.expect("]")
			if isArray := x.addr != nil && x.node != nil; !isArray && isZero(i) {
				x = operand{addr: base, typeName: x.typeName}
			} else {
				x = operand{addr: ir.Expr(ir.Index, base, i), typeName: x.typeName}
			}
		case ".", "->":
			l.pos++
			if op == "->" {
				x = operand{addr: x.value(), typeName: x.typeName}
			}
			x = l.member(x)
		case "++", "--":
			l.pos++
			l.step(x, op)
			x = valueOf(unknown())
		default:
			return x
		}
	}
}

func (l *lowerer) member(x operand) operand {
	t := l.peek()
	if t.kind != identifier {
		l.unexpected()
	}
	l.pos++
	if l.peek().text == "(" {
		if result, ok := l.callMethod(t, x); ok {
			return result
		}
	}
	if x.addr == nil {
		return valueOf(ir.Named(ir.Member, "C."+t.text, x.node))
	}
	y := operand{addr: field(x.addr, t.text)}
	isArray := l.arrays[t.text]
	if c := l.layouts[x.typeName]; c != nil && c.fields[t.text].name != "" {
		y.typeName, isArray = c.fields[t.text].typeName, c.fields[t.text].array
	}
	if isArray {
		y.node = y.addr
	}
	return y
}

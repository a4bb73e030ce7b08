package cshim

import (
	"github.com/graphvet/graphvet/internal/checker/ir"
	"github.com/graphvet/graphvet/internal/checker/limits"
)

func (l *lowerer) statement() {
	l.nest()
	defer func() { l.depth-- }()
	t := l.peek()
	l.here = t
	l.pos++
	switch t.text {
	case "", ";", "try", "else":
	case "{":
		l.compound()
	case "if":
		l.scope(l.ifStatement)
	case "while", "for", "do":
		l.scope(func() { l.loop(t.text) })
	case "switch":
		l.scope(l.switchStatement)
	case "case", "default":
		l.caseLabel(t.text == "default")
	case "break":
		l.jump(l.breakTo)
	case "continue":
		l.jump(l.continueTo)
	case "goto":
		l.jump(l.label(l.peek().text))
		l.pos = l.find(l.pos, l.end, ";")
	case "catch": // a throw ends its path, so nothing arrives here
		l.pos = l.after(l.after(l.pos))
	case "return":
		l.simple(l.returnValue)
		l.cleanUp(0)
		l.emit(ir.Expr(ir.Return))
	case "using", "typedef", "static_assert", "_Static_assert", "asm", "__asm__":
		l.pos = l.find(l.pos, l.end, ";")
	default:
		if t.kind == identifier && l.accept(":") {
			l.land(l.label(t.text).label)
			return
		}
		if l.pos--; t.text == "[" && l.text(l.pos+1) == "[" { // [[fallthrough]]
			l.pos = l.after(l.pos)
			return
		}
		// A macro from a missing header may stand before a block, or need no semicolon.
		if next := l.at(l.after(l.pos + 1)); t.kind == identifier && l.text(l.pos+1) == "(" && !attributes[t.text] && (next.text == "{" || next.kind == identifier) {
			l.try(l.pos, l.after(l.pos+1), func() { l.expression() })
			return
		}
		l.simple(func() { l.declarationOrExpression() })
		return
	}
	if t.text == "break" || t.text == "continue" || t.text == "goto" {
		l.accept(";")
	}
}

// simple reads up to the next semicolon.
func (l *lowerer) simple(parse func()) {
	l.whole(l.pos, l.find(l.pos, l.end, ";"), parse)
	l.accept(";")
}

// whole is try for a parser that must use up its tokens.
func (l *lowerer) whole(from, to int, parse func()) {
	l.try(from, to, func() {
		if from < to {
			parse()
		}
		if l.pos < to {
			l.unexpected()
		}
	})
}

func (l *lowerer) returnValue() {
	result := ir.Var(len(l.fn.out.Params))
	if !l.fn.void {
		defer func(n int) {
			if len(l.out) == n { // it could not be read
				l.emit(ir.Expr(ir.Store, result, unknown()))
			}
		}(len(l.out))
	}
	switch x := l.expression(); {
	case l.fn.void:
	case l.fn.ref:
		l.emit(ir.Expr(ir.Store, result, l.address(x)))
	default:
		l.assign(result, x)
	}
}

func (l *lowerer) compound() {
	outer := l.end
	l.end = min(l.match[l.pos-1], outer)
	l.emit(l.block(func() { l.scope(l.statements) }))
	l.pos, l.end = l.end+1, outer
}

func (l *lowerer) statements() {
	for l.pos < l.end {
		l.statement()
	}
}

func (l *lowerer) body() *ir.Node {
	return l.block(func() {
		l.scope(func() {
			if l.accept("try"); l.pos < l.end {
				l.statement()
			}
		})
	})
}

// parenthesized returns the bounds of the text in the parentheses that come next.
func (l *lowerer) parenthesized() (from, to int) {
	if l.peek().text != "(" || l.match[l.pos] == l.pos {
		panic(unreadable{"a statement lacks its parentheses", true})
	}
	return l.pos + 1, l.match[l.pos]
}

// condition is a value that is tested, and the tokens that spell it.
type condition struct {
	value    *ir.Node
	from, to int
}

// branch returns an If that is written at the token.
func (l *lowerer) branch(at token, cond condition, then, otherwise *ir.Node) *ir.Node {
	return &ir.Node{Op: ir.If, Pos: l.reader.pos(at), Str: l.shortText(cond.from, cond.to), Kids: []*ir.Node{cond.value, then, otherwise}}
}

// shortText spells the tokens in [from, to), or as many as fit in a message.
func (l *lowerer) shortText(from, to int) string {
	to = min(to, len(l.toks))
	from = min(from, to)
	for i, size := from, 0; i < to; i++ {
		if size += len(l.text(i)); l.at(i).spaced {
			size++
		}
		if size > limits.NativeCondition {
			return spell(l.toks[from:i]) + "..."
		}
	}
	return spell(l.toks[from:to])
}

// test lowers the condition in [from, to), with any statement before it.
func (l *lowerer) test(from, to int) condition {
	if semicolon := l.find(from, to, ";"); semicolon < to {
		l.whole(from, semicolon, func() { l.declarationOrExpression() })
		from = semicolon + 1
	}
	cond := unknown()
	l.whole(from, to, func() { cond = l.declarationOrExpression().value() })
	l.pos = to + 1
	return condition{cond, from, to}
}

func (l *lowerer) ifStatement() {
	l.accept("constexpr")
	at := l.here
	cond := l.test(l.parenthesized())
	then, otherwise := l.body(), ir.Expr(ir.Block)
	if l.accept("else") {
		otherwise = l.body()
	}
	l.emit(l.branch(at, cond, then, otherwise))
}

func (l *lowerer) loop(keyword string) {
	at := l.reader.pos(l.here)
	head, cond, post := ir.Expr(ir.Block), ir.Int(1), ir.Expr(ir.Block)
	switch keyword {
	case "while":
		head = l.block(func() { cond = l.test(l.parenthesized()).value })
	case "for":
		from, to := l.parenthesized()
		first := l.find(from, to, ";")
		if first == to { // for (auto x : xs)
			for _, d := range l.declarators(from, l.find(from, to, ":"), "", false) {
				v := &variable{declarator: d, addr: l.temp()}
				l.declare(v)
				head.Kids = append(head.Kids, ir.Expr(ir.Store, v.addr, unknown()))
			}
			cond = unknown()
		} else {
			second := l.find(first+1, to, ";")
			l.whole(from, first, func() { l.declarationOrExpression() })
			if second > first+1 {
				head = l.block(func() { cond = l.test(first+1, second).value })
			}
			post = l.block(func() { l.whole(second+1, to, func() { l.expression() }) })
		}
		l.pos = to + 1
	}
	outerBreak, outerContinue := l.breakTo, l.continueTo
	exit, next := l.newTarget(), l.newTarget()
	l.breakTo, l.continueTo = exit, next
	body := l.body()
	body.Int = next.label
	l.breakTo, l.continueTo = outerBreak, outerContinue
	loop := &ir.Node{Op: ir.Loop, Pos: at, Kids: []*ir.Node{head, cond, body, post}}
	if keyword == "do" && l.accept("while") {
		var again condition
		post.Kids = l.block(func() { again = l.test(l.parenthesized()) }).Kids
		l.accept(";")
		if isZero(again.value) {
			loop = ir.Expr(ir.Block, body, post)
		} else {
			post.Kids = append(post.Kids, l.branch(l.at(again.from), again, ir.Expr(ir.Block), ir.Expr(ir.Block, &ir.Node{Op: ir.Jump, Int: exit.label})))
		}
	}
	l.emit(&ir.Node{Op: ir.Block, Int: exit.label, Kids: []*ir.Node{loop}})
}

// switchStatement lowers a switch to tests that jump forward to its cases.
func (l *lowerer) switchStatement() {
	outerBreak, outerCases := l.breakTo, l.cases
	value, subject := l.temp(), l.test(l.parenthesized())
	l.emit(ir.Expr(ir.Store, value, subject.value))
	exit := l.newTarget()
	s := &switchState{value: load(value), text: l.shortText(subject.from, subject.to), dispatch: ir.Expr(ir.Block), fallback: exit.label}
	l.breakTo, l.cases = exit, s
	body := l.block(func() {
		l.emit(s.dispatch)
		if l.accept("{") {
			outer := l.end
			l.end = min(l.match[l.pos-1], outer)
			l.scope(l.statements)
			l.pos, l.end = l.end+1, outer
		}
	})
	s.dispatch.Kids = append(s.dispatch.Kids, &ir.Node{Op: ir.Jump, Int: s.fallback})
	l.breakTo, l.cases = outerBreak, outerCases
	body.Int = exit.label
	l.emit(body)
}

func (l *lowerer) caseLabel(isDefault bool) {
	colon := l.find(l.pos, l.end, ":", ";")
	if s := l.cases; s != nil {
		to := l.newTarget().label
		if isDefault {
			s.fallback = to
		} else {
			cond := condition{fold("==", s.value, l.evaluate(l.toks[min(l.pos, colon):colon])), l.pos, colon}
			test := l.branch(l.here, cond, ir.Expr(ir.Block, &ir.Node{Op: ir.Jump, Int: to}), ir.Expr(ir.Block))
			test.Str = s.text + " == " + test.Str
			s.dispatch.Kids = append(s.dispatch.Kids, test)
		}
		l.land(to)
	}
	l.pos = colon + 1
}

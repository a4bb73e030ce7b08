package cshim

import (
	"fmt"
	"slices"

	"github.com/graphvet/graphvet/internal/checker/ir"
	"github.com/graphvet/graphvet/internal/checker/limits"
)

// lowerer parses one function and lowers it in the same pass.
type lowerer struct {
	*unit
	*stream
	fn           *function // nil outside a function
	constantOnly bool      // names of variables and functions mean nothing
	pos, end     int
	depth        int
	here         token // the statement being read
	out          []*ir.Node
	locals       int
	vars         map[string][]*variable // innermost last
	scopeNames   []string
	scopeDepth   int
	cleanups     []*ir.Node // the destructors of the inner scopes that are open
	labelCount   int64
	wrapped      int
	labels       map[string]*target
	breakTo      *target
	continueTo   *target
	cases        *switchState
}

// target is where a jump goes.
type target struct {
	label    int64
	cleanups int // how many stay pending there
}

type switchState struct {
	value    *ir.Node
	text     string // of the value
	dispatch *ir.Node
	fallback int64
}

// trouble is a part of a function that could not be read.
type trouble struct {
	at       token
	from, to int
	reason   string
}

// unreadable is what the parser panics with; try recovers it.
type unreadable struct {
	reason string
	fatal  bool // give up on the whole function
}

func newLowerer(u *unit, s *stream, f *function) *lowerer {
	return &lowerer{unit: u, stream: s, fn: f}
}

// try runs parse on the tokens in [from, to). If they cannot be read, it
// notes that and leaves nothing of them in the output.
func (l *lowerer) try(from, to int, parse func()) {
	out, end, depth := l.out, l.end, l.depth
	l.pos, l.end = from, to
	defer func() {
		l.pos, l.end, l.depth = to, end, depth
		r := recover()
		if r == nil {
			return
		}
		problem, ok := r.(unreadable)
		if !ok || problem.fatal && depth > 0 {
			panic(r)
		}
		if l.out = out; l.fn != nil {
			l.fn.troubles = append(l.fn.troubles, trouble{l.at(from), from, to, problem.reason})
		}
	}()
	parse()
}

func (l *lowerer) peek() token {
	if l.pos >= l.end {
		return token{}
	}
	return l.at(l.pos)
}

func (l *lowerer) accept(text string) bool {
	if l.peek().text != text {
		return false
	}
	l.pos++
	return true
}

func (l *lowerer) expect(text string) {
	if !l.accept(text) {
		l.unexpected()
	}
}

func (l *lowerer) unexpected() {
	panic(unreadable{reason: fmt.Sprintf("unexpected %.40q", l.peek().text)})
}

// nest counts a level of nesting; the caller restores l.depth.
func (l *lowerer) nest() {
	if l.depth++; l.depth > limits.NativeNesting {
		panic(unreadable{"it is nested too deeply", true})
	}
}

func (l *lowerer) emit(n *ir.Node) {
	if n.Pos == (ir.Pos{}) && l.fn != nil {
		n.Pos = l.reader.pos(l.here)
	}
	l.out = append(l.out, n)
}

// block returns what parse emits.
func (l *lowerer) block(parse func()) *ir.Node {
	outer := l.out
	l.out = nil
	parse()
	b := ir.Expr(ir.Block, l.out...)
	l.out = outer
	return b
}

func (l *lowerer) temp() *ir.Node {
	l.locals++
	return ir.Var(l.locals - 1)
}

func (l *lowerer) declare(v *variable) {
	if l.vars == nil {
		l.vars = map[string][]*variable{}
	}
	l.vars[v.name], l.scopeNames = append(l.vars[v.name], v), append(l.scopeNames, v.name)
}

func (l *lowerer) scope(parse func()) {
	names, cleanups := len(l.scopeNames), len(l.cleanups)
	l.scopeDepth++
	parse()
	l.scopeDepth--
	l.cleanUp(cleanups)
	for _, name := range l.scopeNames[names:] {
		l.vars[name] = l.vars[name][:len(l.vars[name])-1]
	}
	l.scopeNames, l.cleanups = l.scopeNames[:names], l.cleanups[:cleanups]
}

func (l *lowerer) cleanUp(keep int) {
	for _, call := range slices.Backward(l.cleanups[min(keep, len(l.cleanups)):]) {
		l.emit(call)
	}
}

// atScopeEnd arranges for a destructor's call.
func (l *lowerer) atScopeEnd(call *ir.Node) {
	switch {
	case l.scopeDepth <= 1:
		l.emit(ir.Expr(ir.Defer, call))
	case len(l.cleanups) >= limits.TemplateLookahead:
		panic(unreadable{"it has too many objects with destructors", true})
	default:
		l.cleanups = append(l.cleanups, call)
	}
}

func (l *lowerer) newTarget() *target {
	l.labelCount++
	return &target{label: l.labelCount, cleanups: len(l.cleanups)}
}

func (l *lowerer) jump(to *target) {
	if to != nil {
		l.cleanUp(to.cleanups)
		l.emit(&ir.Node{Op: ir.Jump, Int: to.label})
	}
}

// land makes jumps to the label arrive here, by putting all that precedes in a block.
func (l *lowerer) land(label int64) {
	if l.wrapped++; l.wrapped > limits.NativeLabels {
		panic(unreadable{"it has too many labels", true})
	}
	l.out = []*ir.Node{{Op: ir.Block, Int: label, Kids: l.out}}
}

func (f *function) lower() {
	u := f.unit
	l := newLowerer(u, &u.stream, f)
	l.labels, l.here = map[string]*target{}, f.at
	params := f.params
	if f.class != nil {
		params = append([]declarator{{name: "this", typeName: f.class.name}}, params...)
	}
	for _, p := range params {
		p.array = false
		f.out.Params = append(f.out.Params, p.name)
		l.declare(&variable{declarator: p, addr: l.temp()})
	}
	if !f.void {
		f.out.Results = 1
		l.temp()
	}
	l.try(f.body, u.after(f.body), func() {
		l.depth++
		if f.class != nil && f.name == f.class.name {
			l.memberInitializers()
		}
		l.pos = f.body
		l.statement()
	})
	f.out.Pos, f.out.Locals, f.out.Body = u.pos(f.at), l.locals, ir.Expr(ir.Block, l.out...)
	l.checkJumps(f.out.Body, map[int64]bool{})
}

// memberInitializers lowers the ": a(x), b{y}" of a constructor.
func (l *lowerer) memberInitializers() {
	for i := l.fn.inits; i > 0 && i < l.fn.body; i = l.after(i) {
		if open := l.text(i); open == "(" || open == "{" {
			l.try(i, l.after(i), func() {
				if args := l.arguments(); len(args) == 1 {
					l.assign(field(load(ir.Var(0)), l.text(i-1)), args[0])
				}
			})
		}
	}
}

// checkJumps ends the paths that jump backwards or into a block.
func (l *lowerer) checkJumps(n *ir.Node, open map[int64]bool) {
	switch n.Op {
	case ir.Jump:
		if !open[n.Int] {
			n.Op, n.Int = ir.Exit, 0
			l.fn.troubles = append(l.fn.troubles, trouble{l.fn.at, l.fn.body, l.after(l.fn.body), "it jumps backwards or into a block"})
		}
	case ir.Block, ir.If, ir.Loop:
		open[n.Int] = true
		for _, k := range n.Kids {
			l.checkJumps(k, open)
		}
		delete(open, n.Int)
	}
}

func (l *lowerer) label(name string) *target {
	if l.labels[name] == nil {
		l.labels[name] = l.newTarget()
		l.labels[name].cleanups = 0
	}
	return l.labels[name]
}

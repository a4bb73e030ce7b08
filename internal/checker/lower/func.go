package lower

import (
	"fmt"
	"go/ast"
	"go/token"
	"go/types"
	"strings"

	"github.com/graphvet/graphvet/internal/checker/ir"
)

// function is a Func under construction.
type function struct {
	*lowerer
	*ir.Func
	sig         *types.Signature
	outer       *function
	vars        map[*types.Var]*ir.Node // one Local node a variable, renumbered by finish
	own         []*ir.Node
	free        []*types.Var
	results     []*ir.Node
	out         []*ir.Node // the statements of the block being lowered
	targets     []target
	gotos       map[string]int64 // the labels that lie ahead
	labels      int64
	literals    int
	initialises bool // it holds the initialisers of package variables
}

func (l *lowerer) newFunc(name, short string, pos token.Pos, sig *types.Signature, outer *function) *function {
	f := &function{
		lowerer: l, sig: sig, outer: outer, vars: map[*types.Var]*ir.Node{},
		Func: &ir.Func{Name: name, Short: short, Pos: l.pos(pos), Results: sig.Results().Len()},
	}
	param := func(v *types.Var) {
		f.Params = append(f.Params, v.Name())
		f.define(v)
	}
	if sig.Recv() != nil {
		param(sig.Recv())
	}
	for v := range sig.Params().Variables() {
		param(v)
	}
	for v := range sig.Results().Variables() {
		f.results = append(f.results, f.define(v))
	}
	if f.Results > 0 {
		f.Yields = typeName(deref(sig.Results().At(0).Type()))
		switch last := sig.Results().At(f.Results - 1).Type(); {
		case isError(last):
			f.Flags |= ir.ReturnsError
		case isBasic(last, types.IsBoolean):
			f.Flags |= ir.ReturnsBool
		case is[*types.Pointer](last) || is[*types.Signature](last) || is[*types.Interface](last):
			f.Flags |= ir.ReturnsRef
		}
	}
	if isHandler(sig) {
		f.Flags |= ir.Handler
	}
	if strings.HasSuffix(l.fileName(f.Pos), "_test.go") {
		f.Flags |= ir.InTest
	}
	return f
}

// finish numbers the locals and adds the function to the unit.
func (f *function) finish() {
	f.Captured = len(f.free)
	for i, v := range f.free {
		f.vars[v].Int = int64(i)
	}
	for i, n := range f.own {
		n.Int = int64(f.Captured + i)
	}
	f.Locals = f.Captured + len(f.own)
	f.Body = ir.Expr(ir.Block, f.out...)
	if prune(f.Func); !worthKeeping(f.Func) {
		return
	}
	if f.Flags&ir.OnMainThread != 0 {
		f.mainPins += pins(f.Body)
	}
	f.Unit.Add(f.Func)
}

func (f *function) temp() *ir.Node {
	n := ir.Var(0)
	f.own = append(f.own, n)
	return n
}

func (f *function) define(v *types.Var) *ir.Node {
	n := f.temp()
	f.vars[v] = n
	return n
}

// variable returns the address of v.
func (f *function) variable(v *types.Var) *ir.Node {
	if n, ok := f.vars[v]; ok {
		return n
	}
	if isGlobal(v) {
		if name, kind := cgoName(v.Name()); kind == cVariable {
			return ir.Expr(ir.New, ir.Named(ir.Global, f.c.prefix+name))
		}
		return ir.Named(ir.Global, qualified(v))
	}
	if f.outer == nil {
		return f.define(v)
	}
	f.vars[v] = ir.Var(0)
	f.free = append(f.free, v)
	return f.vars[v]
}

func isGlobal(v *types.Var) bool { return v.Pkg() != nil && v.Parent() == v.Pkg().Scope() }

func (f *function) literal(lit *ast.FuncLit) *ir.Node {
	sig, ok := as[*types.Signature](f.typeOf(lit))
	if !ok {
		return unknown()
	}
	f.literals++
	short := f.Short
	if f.outer == nil {
		short = ir.LiteralIn + short
	}
	g := f.newFunc(fmt.Sprintf("%s$%d", f.Name, f.literals), short, lit.Pos(), sig, f)
	g.Flags |= ir.Literal
	g.stmts(lit.Body.List)
	g.finish()
	ref := ir.Named(ir.FuncRef, g.Name)
	for _, v := range g.free {
		ref.Kids = append(ref.Kids, f.variable(v))
	}
	return ref
}

func (f *function) emit(op ir.Op, pos token.Pos, kids ...*ir.Node) *ir.Node {
	n := ir.Expr(op, kids...)
	if pos.IsValid() {
		n.Pos = f.pos(pos)
	}
	f.out = append(f.out, n)
	return n
}

func (f *function) store(addr, v *ir.Node) *ir.Node { return f.emit(ir.Store, token.NoPos, addr, v) }

// block returns the statements that fill emits.
func (f *function) block(label int64, fill func()) *ir.Node {
	outer := f.out
	f.out = nil
	fill()
	n := &ir.Node{Op: ir.Block, Int: label, Kids: f.out}
	f.out = outer
	return n
}

func (f *function) emitBlock(label int64, fill func()) {
	n := f.block(label, fill)
	f.out = append(f.out, n)
}

func (f *function) newLabel() int64 {
	f.labels++
	return f.labels
}

func (f *function) jump(label int64) { f.emit(ir.Jump, token.NoPos).Int = label }

// snapshot returns an expression for the value that v has now.
func (f *function) snapshot(v *ir.Node) *ir.Node {
	if v.Op == ir.Const || v.Op == ir.Text || v.Op == ir.Proc {
		return v
	}
	t := f.temp()
	f.store(t, v)
	return load(t)
}

func load(addr *ir.Node) *ir.Node { return ir.Expr(ir.Load, addr) }

func unknown(from ...*ir.Node) *ir.Node { return ir.Expr(ir.Unknown, from...) }

// zero is the value of a variable that was never assigned.
func zero() *ir.Node { return ir.Expr(ir.Struct) }

func not(v *ir.Node) *ir.Node { return ir.Expr(ir.Not, v) }

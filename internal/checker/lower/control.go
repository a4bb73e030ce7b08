package lower

import (
	"cmp"
	"go/ast"
	"go/token"
	"go/types"
	"slices"

	"github.com/graphvet/graphvet/internal/checker/ir"
	"github.com/graphvet/graphvet/internal/checker/models"
)

// target is a statement that break or continue can name.
type target struct {
	name       string
	stop, next int64 // next is 0 unless it is a loop
}

func (f *function) breakable(name string, next int64, fill func()) {
	stop := f.newLabel()
	f.targets = append(f.targets, target{name, stop, next})
	f.emitBlock(stop, fill)
	f.targets = f.targets[:len(f.targets)-1]
}

func (f *function) branch(s *ast.BranchStmt) {
	switch s.Tok {
	case token.GOTO:
		if label, ok := f.gotos[s.Label.Name]; ok {
			f.jump(label)
		} else {
			f.emit(ir.Exit, s.Pos()) // back across another label, into code that has been seen
		}
	case token.BREAK, token.CONTINUE:
		for _, t := range slices.Backward(f.targets) {
			label := t.stop
			if s.Tok == token.CONTINUE {
				label = t.next
			}
			if label != 0 && (s.Label == nil || s.Label.Name == t.name) {
				f.jump(label)
				return
			}
		}
	}
}

func (f *function) loop(name string, pos token.Pos, flags int64, cond func() *ir.Node, body, post func()) {
	next := f.newLabel()
	f.breakable(name, next, func() {
		var c *ir.Node
		head := f.block(0, func() { c = cond() })
		turn, after := f.block(next, body), f.block(0, post)
		f.emit(ir.Loop, pos, head, c, turn, after).Int = flags
	})
}

func (f *function) forStmt(s *ast.ForStmt, name string) {
	f.stmt(s.Init, "")
	f.loop(name, s.Pos(), 0, func() *ir.Node {
		if s.Cond == nil {
			return ir.Int(1)
		}
		return f.expr(s.Cond)
	}, func() { f.stmts(s.Body.List) }, func() {
		f.renew(s.Init)
		f.stmt(s.Post, "")
	})
}

// renew gives the next turn of a loop its own copies of the variables that init declares.
func (f *function) renew(init ast.Stmt) {
	if s, ok := init.(*ast.AssignStmt); ok && s.Tok == token.DEFINE && f.literals > 0 {
		for _, lhs := range s.Lhs {
			if p := f.place(lhs); p.addr != nil {
				f.store(p.addr, p.load()).Int = ir.Declares
			}
		}
	}
}

func (f *function) rangeStmt(s *ast.RangeStmt, name string) {
	typ := f.typeOf(s.X)
	if ch, ok := as[*types.Chan](typ); ok {
		over, item, open := f.snapshot(f.expr(s.X)), f.temp(), f.temp()
		f.loop(name, s.Pos(), 0, func() *ir.Node {
			f.emit(ir.Receive, s.Pos(), over, item, open).Int = ir.UntilClosed
			return load(open)
		}, func() {
			f.assign(s.Key, load(item), ch.Elem())
			f.stmts(s.Body.List)
		}, func() {})
		return
	}

	var over, limit *ir.Node
	var flags int64
	i := f.temp()
	key, elem := load(i), elemType(typ)
	switch array, isArray := as[*types.Array](deref(typ)); {
	case isBasic(typ, types.IsInteger):
		limit = f.snapshot(f.expr(s.X))
	case isArray:
		over, limit, flags = f.snapshot(f.container(s.X)), ir.Int(array.Len()), ir.Unrolled
	case is[*types.Slice](typ):
		over, flags = f.snapshot(f.expr(s.X)), ir.Unrolled
		limit = f.snapshot(ir.Expr(ir.Len, over))
	default:
		over, limit = f.snapshot(f.expr(s.X)), unknown()
		if is[*types.Signature](typ) {
			// What an iterator does between its items is taken to come before the first.
			call := ir.NewCall(f.pos(s.X.Pos()), over, []*ir.Node{ir.Named(ir.FuncRef, models.Yield)}, nil)
			call.Str, f.out = sourceText(s.X), append(f.out, call)
		}
		key = ir.Named(ir.Unknown, "key", over, load(i))
	}
	f.store(i, ir.Int(0))
	f.loop(name, s.Pos(), flags, func() *ir.Node { return ir.Expr(ir.Less, load(i), limit) }, func() {
		f.assign(s.Key, key, invalid)
		if over != nil && !isNumber(elem) && !is[*types.Signature](typ) {
			f.assign(s.Value, load(&ir.Node{Op: ir.Index, Int: ir.Ranged, Kids: []*ir.Node{over, key}}), elem)
		} else {
			f.assign(s.Value, unknown(), invalid)
		}
		f.stmts(s.Body.List)
	}, func() { f.store(i, ir.Expr(ir.Add, load(i), ir.Int(1))) })
}

func elemType(t types.Type) types.Type {
	if c, ok := core(deref(t)).(interface{ Elem() types.Type }); ok {
		return c.Elem()
	}
	return invalid
}

// cases lowers the clauses of a switch: test emits the jumps to a clause's
// body. Each body follows the Block that its tests leave, so it can fall through.
func (f *function) cases(name string, body *ast.BlockStmt, test func(e ast.Expr, label int64), enter func(*ast.CaseClause)) {
	f.breakable(name, 0, func() {
		stop := f.targets[len(f.targets)-1].stop
		var clauses []*ast.CaseClause
		var labels []int64
		fallback := stop
		inner := f.block(0, func() {
			for _, c := range body.List {
				c, ok := c.(*ast.CaseClause)
				if !ok {
					continue
				}
				label := f.newLabel()
				clauses, labels = append(clauses, c), append(labels, label)
				if c.List == nil {
					fallback = label
				}
				for _, e := range c.List {
					test(e, label)
				}
			}
			f.jump(fallback)
		})
		for i, c := range clauses {
			inner.Int = labels[i]
			inner = f.block(0, func() {
				f.out = append(f.out, inner)
				enter(c)
				f.stmts(c.Body)
				if !fallsThrough(c) {
					f.jump(stop)
				}
			})
		}
		f.out = append(f.out, inner)
	})
}

func fallsThrough(c *ast.CaseClause) bool {
	if len(c.Body) == 0 {
		return false
	}
	b, ok := c.Body[len(c.Body)-1].(*ast.BranchStmt)
	return ok && b.Tok == token.FALLTHROUGH
}

func (f *function) switchStmt(s *ast.SwitchStmt, name string) {
	f.stmt(s.Init, "")
	test := func(e ast.Expr, label int64) { f.jumpIf(e, true, label) }
	if s.Tag != nil {
		tag := f.snapshot(f.expr(s.Tag))
		test = func(e ast.Expr, label int64) {
			source := &ast.BinaryExpr{X: &ast.Ident{NamePos: e.Pos(), Name: cmp.Or(conditionText(s.Tag), "the tag")}, Op: token.EQL, Y: e}
			f.emitIf(source, ir.Expr(ir.Eq, tag, f.expr(e)), func() { f.jump(label) }, func() {})
		}
	}
	f.cases(name, s.Body, test, func(*ast.CaseClause) {})
}

func (f *function) typeSwitch(s *ast.TypeSwitchStmt, name string) {
	f.stmt(s.Init, "")
	var guard ast.Expr
	switch a := s.Assign.(type) {
	case *ast.ExprStmt:
		guard = a.X
	case *ast.AssignStmt:
		guard = a.Rhs[0]
	}
	assert, ok := ast.Unparen(guard).(*ast.TypeAssertExpr)
	if !ok {
		return
	}
	v := f.snapshot(f.expr(assert.X))
	f.cases(name, s.Body, func(e ast.Expr, label int64) {
		f.emitIf(e, f.hasType(v, f.typeOf(assert.X), f.typeOf(e)), func() { f.jump(label) }, func() {})
	}, func(c *ast.CaseClause) {
		if obj, ok := f.Info.Implicits[c].(*types.Var); ok {
			f.store(f.define(obj), v).Int = ir.Declares
		}
	})
}

// hasType tests whether v, of the interface type from, holds a t.
func (f *function) hasType(v *ir.Node, from, t types.Type) *ir.Node {
	switch name := typeName(t); {
	case t == types.Typ[types.UntypedNil]:
		return ir.Expr(ir.Eq, v, ir.Int(0))
	case types.IsInterface(t):
		return ir.Expr(ir.Is, v, f.describeInterface(t), f.describeInterface(from))
	case name != "":
		return ir.Named(ir.Is, name, v, ir.Named(ir.Text, ""), f.describeInterface(from))
	}
	return unknown()
}

func (f *function) selectStmt(s *ast.SelectStmt, name string) {
	f.breakable(name, 0, func() {
		var arms []*ir.Node
		for _, c := range s.Body.List {
			if c, ok := c.(*ast.CommClause); ok {
				arms = append(arms, f.block(0, func() {
					f.stmt(c.Comm, "")
					f.stmts(c.Body)
				}))
			}
		}
		f.emit(ir.Select, s.Pos(), arms...)
	})
}

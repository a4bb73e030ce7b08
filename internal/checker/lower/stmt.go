package lower

import (
	"go/ast"
	"go/token"
	"go/types"
	"slices"

	"github.com/graphvet/graphvet/internal/checker/ir"
	"github.com/graphvet/graphvet/internal/checker/limits"
)

// stmts lowers a list. What precedes a label becomes a Block, which a goto leaves.
// What follows it becomes a Loop, if a goto there jumps back.
func (f *function) stmts(list []ast.Stmt) {
	for i, s := range slices.Backward(list) {
		labelled, ok := s.(*ast.LabeledStmt)
		if !ok {
			continue
		}
		if i > 0 {
			f.out = append(f.out, f.leftByGoto(labelled, func() { f.stmts(list[:i]) }))
		}
		if list = list[i:]; jumpsTo(labelled, list) {
			stop := f.newLabel()
			f.emitBlock(stop, func() {
				turn := f.leftByGoto(labelled, func() { f.eachStmt(list); f.jump(stop) })
				f.emit(ir.Loop, s.Pos(), ir.Expr(ir.Block), ir.Int(1), turn, ir.Expr(ir.Block))
			})
			return
		}
		break
	}
	f.eachStmt(list)
}

func (f *function) eachStmt(list []ast.Stmt) {
	for _, s := range list {
		f.stmt(s, "")
	}
}

// leftByGoto returns a Block that a goto to the statement leaves.
func (f *function) leftByGoto(s *ast.LabeledStmt, fill func()) *ir.Node {
	if f.gotos == nil {
		f.gotos = map[string]int64{}
	}
	f.gotos[s.Label.Name] = f.newLabel()
	defer delete(f.gotos, s.Label.Name)
	return f.block(f.gotos[s.Label.Name], fill)
}

func jumpsTo(s *ast.LabeledStmt, list []ast.Stmt) bool {
	for n := range ast.Preorder(&ast.BlockStmt{List: list}) {
		if branch, ok := n.(*ast.BranchStmt); ok && branch.Tok == token.GOTO && branch.Label.Name == s.Label.Name {
			return true
		}
	}
	return false
}

func (f *function) stmt(s ast.Stmt, name string) {
	switch s := s.(type) {
	case *ast.BlockStmt:
		f.stmts(s.List)
	case *ast.LabeledStmt:
		f.stmt(s.Stmt, s.Label.Name)
	case *ast.ExprStmt:
		f.values(s.X, 0)
	case *ast.DeclStmt:
		if d, ok := s.Decl.(*ast.GenDecl); ok && d.Tok == token.VAR {
			f.declare(d)
		}
	case *ast.AssignStmt:
		f.assignStmt(s)
	case *ast.IncDecStmt:
		step := int64(1)
		if s.Tok == token.DEC {
			step = -1
		}
		f.assign(s.X, ir.Expr(ir.Add, f.expr(s.X), ir.Int(step)), invalid)
	case *ast.SendStmt:
		f.send(s)
	case *ast.GoStmt:
		f.later(ir.Go, s.Pos(), s.Call)
	case *ast.DeferStmt:
		f.later(ir.Defer, s.Pos(), s.Call)
	case *ast.ReturnStmt:
		f.returnStmt(s)
	case *ast.BranchStmt:
		f.branch(s)
	case *ast.IfStmt:
		f.stmt(s.Init, "")
		f.choose(s.Cond, func() { f.stmts(s.Body.List) }, func() { f.stmt(s.Else, "") })
	case *ast.ForStmt:
		f.forStmt(s, name)
	case *ast.RangeStmt:
		f.rangeStmt(s, name)
	case *ast.SwitchStmt:
		f.switchStmt(s, name)
	case *ast.TypeSwitchStmt:
		f.typeSwitch(s, name)
	case *ast.SelectStmt:
		f.selectStmt(s, name)
	}
}

func (f *function) declare(d *ast.GenDecl) {
	for _, spec := range d.Specs {
		spec, ok := spec.(*ast.ValueSpec)
		if !ok {
			continue
		}
		lhs := make([]ast.Expr, len(spec.Names))
		for i, name := range spec.Names {
			lhs[i] = name
			if len(spec.Values) == 0 && !f.initialises {
				f.assign(name, zero(), invalid)
			}
		}
		if len(spec.Values) > 0 {
			f.assignAll(lhs, spec.Values)
		}
	}
}

func (f *function) assignStmt(s *ast.AssignStmt) {
	switch s.Tok {
	case token.ASSIGN, token.DEFINE:
		f.assignAll(s.Lhs, s.Rhs)
	case token.ADD_ASSIGN:
		f.assign(s.Lhs[0], ir.Expr(ir.Add, f.expr(s.Lhs[0]), f.expr(s.Rhs[0])), invalid)
	default:
		f.assign(s.Lhs[0], ir.Named(ir.Unknown, s.Tok.String(), f.expr(s.Lhs[0]), f.expr(s.Rhs[0])), invalid)
	}
}

func (f *function) assignAll(lhs, rhs []ast.Expr) {
	for i, v := range f.operands(rhs, len(lhs), len(lhs) > 1) {
		f.assign(lhs[i], v.node, v.typ)
	}
}

// operand is a lowered value with its Go type.
type operand struct {
	node *ir.Node
	typ  types.Type
}

// operands lowers a list that yields n values, or one expression that does.
func (f *function) operands(list []ast.Expr, n int, snapshot bool) []operand {
	if len(list) == 1 && n > 1 {
		return f.values(list[0], n)
	}
	out := make([]operand, n)
	for i := range out {
		if i >= len(list) {
			out[i] = operand{unknown(), invalid}
			continue
		}
		out[i] = f.values(list[i], 1)[0]
		if snapshot {
			out[i].node = f.snapshot(out[i].node)
		}
	}
	return out
}

func (f *function) assign(lhs ast.Expr, v *ir.Node, from types.Type) {
	id, _ := ast.Unparen(lhs).(*ast.Ident)
	if lhs == nil || id != nil && id.Name == "_" {
		return
	}
	declared, _ := f.Info.Defs[id].(*types.Var)
	if declared != nil && !isGlobal(declared) {
		f.define(declared)
	}
	to := f.place(lhs)
	f.noteAddress(tableOf(to.addr))
	if to.addr == nil || to.addr.Op == ir.Index && isNumber(to.typ) {
		return
	}
	if isBasic(to.typ, types.IsFloat|types.IsComplex) && to.addr.Op == ir.Local && declared == nil && !f.isParameter(lhs) {
		return // arithmetic; where a number came from is all that matters of it
	}
	v = convert(v, from, to.typ)
	f.noteStore(lhs, to, v)
	n := f.store(to.addr, v)
	if (f.Flags&ir.Literal != 0 || to.addr.Op != ir.Local) && f.Unit.CUDA {
		n.Pos = f.pos(lhs.Pos()) // where a lent handle may escape
	}
	if declared != nil {
		n.Int, n.Pos = ir.Declares, f.lastUse(declared)
	}
	if f.Unit.CUDA && v.Op != ir.Const && !isError(to.typ) && !isNumber(to.typ) {
		n.Str = sourceText(lhs)
	}
}

func (f *function) isParameter(e ast.Expr) bool {
	v, ok := f.callee(e).(*types.Var)
	return ok && v.Kind() != types.LocalVar
}

// lastUse returns where a variable that may hold a buffer is last named. The
// collector may free the buffer after that.
func (l *lowerer) lastUse(v *types.Var) ir.Pos {
	if !l.Unit.CUDA || !isNumber(elemType(v.Type())) && !is[*types.Struct](deref(v.Type())) && !isNumber(v.Type()) {
		return ir.Pos{}
	}
	if l.lastUses == nil {
		l.lastUses = map[types.Object]token.Pos{}
		for id, obj := range l.Info.Uses {
			if v, ok := obj.(*types.Var); ok && v.Kind() == types.LocalVar {
				l.lastUses[v] = max(l.lastUses[v], id.Pos())
			}
		}
	}
	if last := l.lastUses[v]; last.IsValid() {
		return l.pos(last)
	}
	return ir.Pos{}
}

func (f *function) send(s *ast.SendStmt) {
	var elem types.Type
	if ch, ok := as[*types.Chan](f.typeOf(s.Chan)); ok {
		elem = ch.Elem()
	}
	ch := f.expr(s.Chan)
	f.emit(ir.Send, s.Pos(), ch, f.exprTo(s.Value, elem))
}

// later lowers a go or defer statement.
func (f *function) later(op ir.Op, pos token.Pos, e *ast.CallExpr) {
	before := len(f.out)
	f.call(e, 0)
	if last := len(f.out) - 1; last >= before && f.out[last].Op == ir.Call && f.out[last].Pos == f.pos(e.Pos()) {
		call := f.out[last]
		f.out = f.out[:last]
		f.emit(op, pos, call)
	} else if last >= before && (f.out[last].Op == ir.Panic || f.out[last].Op == ir.Exit || f.out[last].Op == ir.Store) {
		f.out = f.out[:last] // a builtin's effect, which does not happen here
	}
}

func (f *function) returnStmt(s *ast.ReturnStmt) {
	if len(s.Results) > 0 {
		named := f.Results > 1 && f.sig.Results().At(0).Name() != ""
		for i, v := range f.operands(s.Results, f.Results, named) {
			f.store(f.results[i], convert(v.node, v.typ, f.sig.Results().At(i).Type()))
		}
	}
	f.emit(ir.Return, s.Pos())
}

// choose lowers an if statement.
func (f *function) choose(cond ast.Expr, then, otherwise func()) {
	if !shortCircuits(cond) {
		f.emitIf(cond, f.expr(cond), then, otherwise)
		return
	}
	done, failed := f.newLabel(), f.newLabel()
	f.emitBlock(done, func() {
		f.emitBlock(failed, func() {
			f.jumpIf(cond, false, failed)
			then()
			f.jump(done)
		})
		otherwise()
	})
}

// emitIf branches on cond, which is what source was lowered to.
func (f *function) emitIf(source ast.Expr, cond *ir.Node, then, otherwise func()) {
	switch {
	case cond.Op == ir.Const && cond.Int != 0:
		then()
	case cond.Op == ir.Const:
		otherwise()
	default:
		yes, no := f.block(0, then), f.block(0, otherwise)
		n := f.emit(ir.If, token.NoPos, cond, yes, no)
		if test, ok := source.(*ast.BinaryExpr); f.Unit.CUDA && len(yes.Kids)+len(no.Kids) > 0 && (!ok || !isError(f.typeOf(test.X))) {
			n.Pos, n.Str = f.pos(source.Pos()), conditionText(source)
		}
	}
}

// conditionText spells a condition for messages, unless it is long.
func conditionText(e ast.Expr) string {
	if e.End()-e.Pos() > limits.Text {
		return ""
	}
	return types.ExprString(e)
}

// jumpIf leaves the Block with the label if cond has the value want. Jumps
// keep what each operand of && and || showed; a temporary would blur it.
func (f *function) jumpIf(cond ast.Expr, want bool, label int64) {
	if !shortCircuits(cond) {
		c := f.expr(cond)
		if !want {
			c = not(c)
		}
		before := len(f.out)
		if f.emitIf(cond, c, func() { f.jump(label) }, func() {}); !want && len(f.out) > before && f.out[before].Op == ir.If {
			f.out[before].Int = ir.Negated
		}
		return
	}
	switch e := ast.Unparen(cond).(type) {
	case *ast.UnaryExpr:
		f.jumpIf(e.X, !want, label)
	case *ast.BinaryExpr:
		if (e.Op == token.LOR) == want {
			f.jumpIf(e.X, want, label)
			f.jumpIf(e.Y, want, label)
			return
		}
		skip := f.newLabel()
		f.emitBlock(skip, func() {
			f.jumpIf(e.X, !want, skip)
			f.jumpIf(e.Y, want, label)
		})
	}
}

// shortCircuits reports whether e is a condition that may skip a call.
func shortCircuits(e ast.Expr) bool {
	switch e := ast.Unparen(e).(type) {
	case *ast.UnaryExpr:
		return e.Op == token.NOT && shortCircuits(e.X)
	case *ast.BinaryExpr:
		return (e.Op == token.LAND || e.Op == token.LOR) && (hasEffects(e.Y) || shortCircuits(e.X))
	}
	return false
}

func hasEffects(e ast.Expr) (found bool) {
	ast.Inspect(e, func(n ast.Node) bool {
		switch n := n.(type) {
		case *ast.CallExpr:
			id, _ := n.Fun.(*ast.Ident)
			found = found || id == nil || id.Name != "len" && id.Name != "cap"
		case *ast.UnaryExpr:
			found = found || n.Op == token.ARROW
		}
		return !found
	})
	return found
}

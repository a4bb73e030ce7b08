package lower

import (
	"go/ast"
	"go/token"
	"go/types"
	"slices"
	"strings"

	"github.com/graphvet/graphvet/internal/checker/ir"
	"github.com/graphvet/graphvet/internal/checker/models"
)

// declaredProc is a variable whose name or tag is that of a CUDA call. It is
// bound to that call unless the package stores something else in it.
type declaredProc struct {
	key, symbol string
	pos         token.Pos
}

// noteStore learns what it can, for the whole program, from one assignment.
func (f *function) noteStore(lhs ast.Expr, to place, v *ir.Node) {
	if symbol := f.procValue(v); symbol != "" {
		v = ir.Named(ir.Proc, symbol)
	}
	switch to.addr.Op {
	case ir.Local:
		if id, ok := lhs.(*ast.Ident); ok && (v.Op == ir.Proc || f.procs[f.Info.ObjectOf(id)] != "") {
			symbol := f.procValue(v)
			f.procs[f.Info.ObjectOf(id)], f.held[to.addr] = symbol, symbol
		}
	case ir.Global:
		exported := ast.IsExported(to.addr.Str[strings.LastIndexByte(to.addr.Str, '.')+1:])
		if f.initialises && (v.Op == ir.Const && !exported || v.Op == ir.Failure || isFixedTable(v)) {
			f.addSlot(to.addr.Str, v)
			return
		}
		if !f.initialises {
			f.noteAddress(to.addr)
		}
		f.noteSlot(to.addr.Str, to.typ, v, lhs)
	case ir.Field:
		f.noteSlot(to.addr.Str, to.typ, v, lhs)
	}
}

// tableOf returns the global whose element is at addr, or nil.
func tableOf(addr *ir.Node) *ir.Node {
	if addr == nil || addr.Op != ir.Index || addr.Kids[0].Op != ir.Load || addr.Kids[0].Kids[0].Op != ir.Global {
		return nil
	}
	return addr.Kids[0].Kids[0]
}

// isFixedTable reports whether v is a map or a slice of constants and plain functions.
func isFixedTable(v *ir.Node) bool {
	return v.Op == ir.Slice && len(v.Kids) > 1 && !slices.ContainsFunc(v.Kids[1:], func(n *ir.Node) bool {
		return n.Op != ir.Const && (n.Op != ir.Text || isSymbol(n.Str)) && (n.Op != ir.FuncRef || len(n.Kids) > 0)
	})
}

// procValue returns the entry point that v is known to be.
func (f *function) procValue(v *ir.Node) string {
	switch {
	case v.Op == ir.Proc:
		return v.Str
	case v.Op == ir.New:
		return f.procValue(v.Kids[0])
	case v.Op == ir.Load && v.Kids[0].Op == ir.Local:
		return f.held[v.Kids[0]]
	case v.Op == ir.Load && v.Kids[0].Op == ir.Index && v.Kids[0].Int == ir.ProcTable:
		if key := v.Kids[0].Kids[1]; key.Op == ir.Text && isSymbol(key.Str) {
			return key.Str
		}
	}
	return ""
}

// noteAddress records that a global may change, so its initial value is no constant.
func (f *function) noteAddress(addr *ir.Node) {
	if addr != nil && addr.Op == ir.Global && f.Flags&ir.InTest == 0 {
		f.changed[addr.Str] = true
	}
}

// noteEscape records that any function may be stored through the address of a global or a field.
func (f *function) noteEscape(p place) {
	if p.addr != nil && (p.addr.Op == ir.Global || p.addr.Op == ir.Field) && is[*types.Signature](p.typ) && f.Flags&ir.InTest == 0 {
		f.escaped[p.addr.Str] = true
	}
}

// noteSlot records a store in a global or a field. Tests' stores are mocks, and do not count.
func (f *function) noteSlot(key string, typ types.Type, v *ir.Node, at ast.Expr) {
	symbol := f.procValue(v)
	switch {
	case symbol != "":
		if f.addSlot(key, ir.Named(ir.Proc, symbol)) {
			f.addBinding(at.Pos(), key, "symbol", symbol)
		}
	case f.Flags&ir.InTest != 0, v.Op == ir.Const:
	case v.Op == ir.FuncRef && (len(v.Kids) == 0 || v.Str == models.OnceFunc && v.Kids[1].Op == ir.FuncRef && len(v.Kids[1].Kids) == 0), v.Op == ir.Chan && v.Kids[0].Op == ir.Const:
		f.addSlot(key, v)
	case is[*types.Signature](typ), is[*types.Chan](typ):
		f.addSlot(key, unknown())
	}
}

// addSlot reports whether v is now what the slot holds. An entry point wins
// over anything else, since the other stores are stubs and fallbacks.
func (l *lowerer) addSlot(key string, v *ir.Node) bool {
	old, ok := l.slots[key]
	isCUDA := func(n *ir.Node) bool { return n.Op == ir.Proc && n.Str != ir.ForeignProc }
	switch {
	case !ok:
		l.slotOrder = append(l.slotOrder, key)
	case old == conflicting:
		return false
	case isCUDA(old) && isCUDA(v) && !sameCall(old.Str, v.Str):
		l.slots[key] = conflicting
		return false
	case isCUDA(old):
		return false
	case isCUDA(v):
	case old.String() != v.String():
		v = unknown()
	}
	l.slots[key] = v
	return true
}

// conflicting marks a slot that holds different entry points, such as a field of a table's rows.
var conflicting = unknown()

func (l *lowerer) finishSlots() {
	for _, d := range l.declared {
		if old := l.slots[d.key]; (old == nil || old.Op == ir.Unknown) && l.addSlot(d.key, ir.Named(ir.Proc, d.symbol)) {
			l.addBinding(d.pos, d.key, "symbol", d.symbol)
		}
	}
	for _, key := range l.slotOrder {
		if l.escaped[key] && l.slots[key].Op == ir.FuncRef {
			l.slots[key] = unknown()
		}
		if v := l.slots[key]; v.Op != ir.Const && v.Op != ir.Failure && v.Op != ir.Slice || !l.changed[key] {
			l.Unit.Slots = append(l.Unit.Slots, ir.Slot{Key: key, Value: v})
		}
	}
}

func (l *lowerer) addBinding(pos token.Pos, name, via string, calls ...string) {
	name = strings.TrimPrefix(strings.TrimPrefix(name, l.Pkg.Path()+"."), "struct.")
	if !l.bound[name] {
		l.bound[name] = true
		l.Bindings = append(l.Bindings, Binding{l.pos(pos), name, via, calls})
	}
}

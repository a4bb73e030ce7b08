package lower

import (
	"go/ast"
	"go/types"
	"slices"

	"github.com/graphvet/graphvet/internal/checker/cshim"
	"github.com/graphvet/graphvet/internal/checker/ir"
	"github.com/graphvet/graphvet/internal/checker/limits"
)

// composite lowers a literal of a struct, an array, a slice or a map.
func (f *function) composite(e *ast.CompositeLit, typ types.Type) *ir.Node {
	if is[*types.Pointer](typ) && e.Type == nil {
		return ir.Expr(ir.New, f.composite(e, deref(typ)))
	}
	if proc := f.bindRow(e); proc != nil {
		return proc
	}
	if is[*types.Struct](typ) {
		return f.structLiteral(e, typ)
	}
	if f.isCLiteral(e) {
		return f.cLiteral(e)
	}
	elem := elemType(typ)
	n := ir.Expr(ir.Slice, ir.Int(int64(len(e.Elts))))
	for i, elt := range e.Elts {
		key := ir.Int(int64(i))
		if kv, ok := elt.(*ast.KeyValueExpr); ok {
			f.bindPair(kv.Key, kv.Value)
			key, elt, n.Kids[0] = unknown(), kv.Value, unknown()
			if typ != invalid {
				key = f.expr(kv.Key)
			}
		}
		if v := f.exprTo(elt, elem); (!isNumber(elem) || f.initialises && is[*types.Map](typ)) && v.Op != ir.Unknown && len(n.Kids) < 2*limits.LiteralElements {
			n.Kids = append(n.Kids, key, v)
		}
	}
	if is[*types.Array](typ) {
		return load(n)
	}
	return n
}

func (f *function) structLiteral(e *ast.CompositeLit, typ types.Type) *ir.Node {
	n := zero()
	for i, elt := range e.Elts {
		path := []int{i}
		if kv, ok := elt.(*ast.KeyValueExpr); ok {
			path, elt = f.fieldPath(typ, kv.Key), kv.Value
		}
		f.setField(n, typ, path, elt)
	}
	return n
}

// fieldPath returns the way to the field that a key names. Since Go 1.27 it
// may lead through embedded structs. It is nil if there is no such field.
func (f *function) fieldPath(typ types.Type, key ast.Expr) []int {
	id, ok := key.(*ast.Ident)
	if !ok {
		return nil
	}
	obj, path, _ := types.LookupFieldOrMethod(core(typ), false, f.Pkg, id.Name)
	if _, isField := obj.(*types.Var); !isField {
		return nil
	}
	return path
}

// setField lowers value, and makes it the field at path in the Struct n.
func (f *function) setField(n *ir.Node, typ types.Type, path []int, value ast.Expr) {
	if len(path) == 0 {
		f.expr(value)
		return
	}
	member, to := selectField(ir.Member, typ, path[0], nil)
	switch {
	case member.Op != ir.Member:
		f.expr(value)
	case len(path) == 1:
		member.Kids[0] = f.exprTo(value, to)
		f.noteSlot(member.Str, to, member.Kids[0], value)
		n.Kids = append(n.Kids, member)
	default:
		i := slices.IndexFunc(n.Kids, func(m *ir.Node) bool { return m.Str == member.Str && m.Kids[0].Op == ir.Struct })
		if i < 0 {
			member.Kids[0] = zero()
			i, n.Kids = len(n.Kids), append(n.Kids, member)
		}
		f.setField(n.Kids[i].Kids[0], to, path[1:], value)
	}
}

// isCLiteral reports whether e makes a C struct whose declaration was not read.
func (l *lowerer) isCLiteral(e *ast.CompositeLit) bool {
	if !l.c.used || l.typeOf(e).Underlying() != invalid {
		return false
	}
	switch e.Type.(type) {
	case *ast.ArrayType, *ast.MapType:
		return false
	case nil: // an element of another literal
		if len(e.Elts) > 0 {
			_, keyed := e.Elts[0].(*ast.KeyValueExpr)
			return keyed
		}
	}
	return true
}

// cLiteral lowers such a literal, with its fields named as selectorPlace names them.
func (f *function) cLiteral(e *ast.CompositeLit) *ir.Node {
	typeName, _ := f.cName(e.Type)
	n, order := zero(), cshim.FieldsOf(typeName)
	for i, elt := range e.Elts {
		name := ""
		if kv, ok := elt.(*ast.KeyValueExpr); ok {
			name, elt = sourceText(kv.Key), kv.Value
		} else if i < len(order) {
			name = order[i]
		}
		if v := f.expr(elt); name != "" {
			n.Kids = append(n.Kids, ir.Named(ir.Member, "C."+name, v))
		}
	}
	if len(n.Kids) < len(e.Elts) {
		return unknown()
	}
	return n
}

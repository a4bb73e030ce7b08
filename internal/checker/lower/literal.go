package lower

import (
	"go/ast"
	"go/types"

	"github.com/graphvet/graphvet/internal/checker/ir"
)

func (f *function) composite(e *ast.CompositeLit, typ types.Type) *ir.Node {
	if is[*types.Pointer](typ) && e.Type == nil {
		return ir.Expr(ir.New, f.composite(e, deref(typ)))
	}
	if proc := f.bindRow(e); proc != nil {
		return proc
	}
	if st, ok := as[*types.Struct](typ); ok {
		return f.structLiteral(e, typ, st)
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
		if v := f.exprTo(elt, elem); (!isNumber(elem) || f.initialises && is[*types.Map](typ)) && v.Op != ir.Unknown && len(n.Kids) < 2*maxElements {
			n.Kids = append(n.Kids, key, v)
		}
	}
	if is[*types.Array](typ) {
		return load(n)
	}
	return n
}

// maxElements is how many elements of a literal are kept.
const maxElements = 64

func (f *function) structLiteral(e *ast.CompositeLit, typ types.Type, st *types.Struct) *ir.Node {
	n := zero()
	for i, elt := range e.Elts {
		if kv, ok := elt.(*ast.KeyValueExpr); ok {
			key, _ := kv.Key.(*ast.Ident)
			for i = 0; i < st.NumFields() && (key == nil || st.Field(i).Name() != key.Name); {
				i++
			}
			elt = kv.Value
		}
		member, to := selectField(ir.Member, typ, i, nil)
		v := f.exprTo(elt, to)
		if member.Op == ir.Member {
			member.Kids[0] = v
			f.noteSlot(member.Str, to, v, elt)
			n.Kids = append(n.Kids, member)
		}
	}
	return n
}

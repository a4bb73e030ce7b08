package lower

import (
	"go/ast"
	"go/constant"
	"go/types"
	"slices"
	"strings"
	"unicode"

	"github.com/graphvet/graphvet/internal/cudaapi"
)

// bindDeclarations finds the bindings that are declared rather than made:
// struct tags, variables named as CUDA calls, and enumerators that index a table of names.
func (l *lowerer) bindDeclarations() {
	var enums [][]types.Object
	var lists [][]ast.Expr
	for _, file := range l.Files {
		ast.Inspect(file, func(n ast.Node) bool {
			switch n := n.(type) {
			case *ast.TypeSpec:
				if obj := l.Info.Defs[n.Name]; obj != nil {
					l.bindFields(obj.Type())
				}
			case *ast.GenDecl:
				enums = append(enums, l.bindNames(n))
			case *ast.AssignStmt:
				l.bindList(n.Lhs[0], n.Rhs[0])
			case *ast.ValueSpec:
				if len(n.Values) > 0 {
					l.bindList(n.Names[0], n.Values[0])
				}
			case *ast.KeyValueExpr:
				key, _ := n.Key.(*ast.Ident)
				if c, ok := l.Info.Uses[key].(*types.Const); ok && c.Val().Kind() == constant.Int && l.symbol(n.Value) != "" {
					l.procs[c] = l.symbol(n.Value)
				}
			case *ast.CompositeLit:
				if len(n.Elts) > 2 && slices.ContainsFunc(n.Elts, func(e ast.Expr) bool { return l.symbol(e) != "" }) && !is[*types.Struct](l.typeOf(n)) {
					lists = append(lists, n.Elts)
				}
			}
			return true
		})
	}
	for _, names := range lists {
		for _, enum := range enums {
			if extra := len(enum) - len(names); (extra == 0 || extra == 1) && l.alike(enum, names) {
				for i, name := range names {
					l.procs[enum[i]] = l.symbol(name)
				}
			}
		}
	}
}

// alike reports whether most enumerators share a word with the name at their position.
func (l *lowerer) alike(enum []types.Object, names []ast.Expr) bool {
	matches := 0
	for i, e := range names {
		name, _ := l.stringValue(e)
		enumerator := enum[i].Name()
		if word := enumerator[max(strings.LastIndexFunc(enumerator, unicode.IsUpper), 0):]; strings.Contains(name, word) {
			matches++
		}
	}
	return 2*matches > len(names)
}

// bindNames binds the variables of d that are named as CUDA calls, and returns its integer constants.
func (l *lowerer) bindNames(d *ast.GenDecl) (enum []types.Object) {
	for _, spec := range d.Specs {
		spec, ok := spec.(*ast.ValueSpec)
		if !ok {
			continue
		}
		for _, id := range spec.Names {
			switch obj := l.Info.Defs[id].(type) {
			case *types.Const:
				if obj.Val().Kind() == constant.Int {
					enum = append(enum, obj)
				}
			case *types.Var:
				if isGlobal(obj) && len(spec.Values) == 0 {
					l.bindFields(obj.Type())
					l.bindByName(qualified(obj), obj, "")
				}
			}
		}
	}
	return enum
}

func (l *lowerer) bindFields(owner types.Type) {
	if st, ok := owner.Underlying().(*types.Struct); ok {
		for i := range st.NumFields() {
			l.bindByName(fieldKey(owner, st.Field(i)), st.Field(i), st.Tag(i))
		}
	}
}

func (l *lowerer) bindByName(key string, v *types.Var, tag string) {
	if !is[*types.Signature](v.Type()) && !isWord(v.Type()) {
		return
	}
	words := strings.FieldsFunc(tag, func(r rune) bool { return r > unicode.MaxASCII || !isWordByte(byte(r)) })
	for _, name := range append(words, strings.ToLower(v.Name()[:1])+v.Name()[1:], l.fieldPrefix+v.Name()) {
		if _, ok := cudaapi.Lookup(name); ok {
			l.declared = append(l.declared, declaredProc{key, name, v.Pos()})
			return
		}
	}
}

// bindList remembers a variable that is given a list of names, or what a call makes of such a list.
func (l *lowerer) bindList(lhs, rhs ast.Expr) {
	id, ok := lhs.(*ast.Ident)
	if !ok || l.Info.ObjectOf(id) == nil {
		return
	}
	if call, ok := rhs.(*ast.CallExpr); ok {
		if names := l.namesIn(call.Args); len(names) > 1 && canHoldProc(elemType(l.Info.ObjectOf(id).Type())) {
			l.resolved[l.Info.ObjectOf(id)] = names
		}
	} else if names := l.namesIn([]ast.Expr{rhs}); len(names) > 1 {
		l.resolved[l.Info.ObjectOf(id)] = names
	}
}

// namesIn returns the CUDA calls in the list of strings that ends the expressions, with "" for any other string.
func (l *lowerer) namesIn(list []ast.Expr) (names []string) {
	if len(list) == 0 {
		return nil
	}
	switch last := list[len(list)-1].(type) {
	case *ast.CompositeLit:
		list = last.Elts
	case *ast.Ident:
		if names, ok := l.resolved[l.Info.Uses[last]]; ok {
			return names
		}
	}
	for _, e := range list {
		if _, ok := l.stringValue(e); ok {
			names = append(names, l.symbol(e))
		} else {
			names = nil
		}
	}
	if strings.Join(names, "") == "" {
		return nil
	}
	return names
}

// resolvedAt returns the entry point that e takes, by its position, from the result of resolving a list of names.
func (l *lowerer) resolvedAt(e *ast.IndexExpr) string {
	id, _ := e.X.(*ast.Ident)
	names, index := l.resolved[l.Info.Uses[id]], l.Info.Types[e.Index].Value
	if names == nil || index == nil || !canHoldProc(l.typeOf(e)) {
		return ""
	}
	if i, ok := constant.Int64Val(index); ok && i >= 0 && i < int64(len(names)) {
		return names[i]
	}
	return ""
}

package lower

import (
	"go/ast"
	"go/constant"
	"go/token"
	"go/types"
	"slices"
	"strings"

	"github.com/graphvet/graphvet/internal/checker/ir"
	"github.com/graphvet/graphvet/internal/checker/models"
	"github.com/graphvet/graphvet/internal/cudaapi"
)

// A CUDA symbol and a storage location in one call, literal or assignment bind
// that location: this file finds those pairs.

// canHoldProc reports whether a value of the type could stand for an entry point.
func canHoldProc(t types.Type) bool {
	if sig, ok := as[*types.Signature](t); ok {
		return sig.Results().Len() > 0
	}
	if _, generic := types.Unalias(t).(*types.TypeParam); generic || isWord(t) {
		return true
	}
	if iface, ok := as[*types.Interface](t); ok {
		return slices.ContainsFunc(slices.Collect(iface.Methods()), takesWords)
	}
	return is[*types.Struct](deref(t)) && !types.Implements(t, errorType.Underlying().(*types.Interface))
}

// takesWords reports whether the method takes any number of machine words, as one does that calls an entry point.
func takesWords(m *types.Func) bool {
	sig := m.Signature()
	return sig.Variadic() && isWord(elemType(sig.Params().At(sig.Params().Len()-1).Type()))
}

func (l *lowerer) stringValue(e ast.Expr) (string, bool) {
	if v := l.Info.Types[e].Value; v != nil && v.Kind() == constant.String {
		return constant.StringVal(v), true
	}
	return "", false
}

// symbol returns the CUDA call that a string expression names: a constant,
// a C string made from one, or the first of a list of fallback names.
func (l *lowerer) symbol(e ast.Expr) string {
	if !l.Unit.CUDA {
		return ""
	}
	if s, ok := l.stringValue(e); ok {
		s = strings.TrimSuffix(s, "\x00")
		if _, ok := cudaapi.Lookup(s); ok {
			return s
		}
		if _, ok := cudaapi.Lookup("cuda" + s); ok && l.bareNames {
			return "cuda" + s
		}
		return ""
	}
	switch e := ast.Unparen(e).(type) {
	case *ast.BinaryExpr:
		if e.Op == token.ADD {
			if symbol := l.symbol(e.Y); symbol != "" && l.bareNames {
				return symbol
			}
			if suffix, _ := l.stringValue(e.Y); suffix == "\x00" || strings.HasPrefix(suffix, "_v") {
				return l.symbol(e.X)
			}
		}
	case *ast.CompositeLit:
		if isBasic(elemType(l.typeOf(e)), types.IsString) && !is[*types.Map](l.typeOf(e)) {
			return l.oneSymbol(e.Elts)
		}
	case *ast.CallExpr:
		if name, _ := l.cName(e.Fun); len(e.Args) == 1 && (name == "CString" || l.Info.Types[e.Fun].IsType()) {
			return l.symbol(e.Args[0])
		}
	}
	return ""
}

// oneSymbol returns the first CUDA call that the list names, unless it names different ones.
func (l *lowerer) oneSymbol(list []ast.Expr) (first string) {
	for _, e := range list {
		if kv, ok := e.(*ast.KeyValueExpr); ok {
			e = kv.Value
		}
		switch symbol := l.symbol(e); {
		case first == "":
			first = symbol
		case symbol != "" && !sameCall(first, symbol):
			return ""
		}
	}
	return first
}

func sameCall(a, b string) bool {
	x, _ := cudaapi.Lookup(a)
	y, _ := cudaapi.Lookup(b)
	return x.Op == y.Op
}

// lookup returns the CUDA call whose entry point e looks up, as Dlsym,
// NewProc and generic binders do. A call that passes words after the name is
// a trampoline instead.
func (f *function) lookup(e *ast.CallExpr, sig *types.Signature) string {
	if !f.Unit.CUDA || sig != nil && sig.Results().Len() == 0 || !canHoldProc(f.resultType(e, sig, 0)) {
		return ""
	}
	if fn, _ := f.callee(e.Fun).(*types.Func); fn != nil && len(e.Args) == 1 && models.Of(f.funcName(fn)).Op == models.NewOnceFunc {
		return f.lazyLookup(e.Args[0], sig)
	}
	symbol := f.oneSymbol(e.Args)
	if name, _ := f.cName(e.Fun); symbol == "" || name == "CString" {
		return ""
	}
	if sig != nil && sig.Variadic() && !isBasic(elemType(sig.Params().At(sig.Params().Len()-1).Type()), types.IsString) {
		return ""
	}
	if !is[*types.Signature](f.resultType(e, sig, 0)) {
		after := e.Args[slices.IndexFunc(e.Args, func(a ast.Expr) bool { return f.symbol(a) != "" }):]
		for _, a := range after {
			if t := f.typeOf(a); f.symbol(a) == "" && !isBasic(t, types.IsString|types.IsBoolean) && (isWord(t) || f.Info.Types[a].Value == nil) {
				return ""
			}
		}
	}
	return symbol
}

// lazyLookup handles sync.OnceValue of a function that looks one entry point up.
func (f *function) lazyLookup(fn ast.Expr, sig *types.Signature) string {
	if sig == nil {
		return ""
	}
	if get, ok := as[*types.Signature](sig.Results().At(0).Type()); !ok || is[*types.Struct](deref(get.Results().At(0).Type())) || !canHoldProc(get.Results().At(0).Type()) {
		return ""
	}
	var names []ast.Expr
	ast.Inspect(fn, func(n ast.Node) bool {
		if lit, ok := n.(*ast.BasicLit); ok {
			names = append(names, lit)
		}
		return true
	})
	return f.oneSymbol(names)
}

// procIn returns the entry point that e names, looks up or holds.
func (f *function) procIn(e ast.Expr) string {
	if symbol := f.symbol(e); symbol != "" {
		return symbol
	}
	switch e := ast.Unparen(e).(type) {
	case *ast.Ident:
		return f.procs[f.Info.Uses[e]]
	case *ast.CallExpr:
		sig, _ := as[*types.Signature](f.typeOf(e.Fun))
		if symbol := f.lookup(e, sig); symbol != "" {
			return symbol
		}
		if len(e.Args) == 1 && canHoldProc(f.typeOf(e)) && (sig == nil || !sig.Variadic() && sig.Params().Len() > 1 || f.Info.Types[e.Fun].IsType()) {
			return f.procIn(e.Args[0]) // a conversion, or must(lookup(...))
		}
	case *ast.IndexExpr:
		if symbol := f.resolvedAt(e); symbol != "" {
			return symbol
		}
		if canHoldProc(f.typeOf(e)) {
			return f.symbol(e.Index)
		}
	}
	return ""
}

// location returns x if e is &x, perhaps converted, and x could hold an entry point.
func (f *function) location(e ast.Expr) ast.Expr {
	switch e := ast.Unparen(e).(type) {
	case *ast.UnaryExpr:
		if _, lit := e.X.(*ast.CompositeLit); e.Op == token.AND && !lit && (canHoldProc(f.typeOf(e.X)) || is[*types.Signature](f.typeOf(e.X))) {
			return e.X
		}
	case *ast.CallExpr:
		if len(e.Args) == 1 && f.Info.Types[e.Fun].IsType() {
			return f.location(e.Args[0])
		}
	}
	return nil
}

// bindPair binds the one location in the list to the entry point that the list names.
func (f *function) bindPair(list ...ast.Expr) bool {
	if !f.Unit.CUDA {
		return false
	}
	var where ast.Expr
	symbol, foreign := "", false
	for _, e := range list {
		if kv, ok := e.(*ast.KeyValueExpr); ok {
			e = kv.Value
		}
		if at := f.location(e); at != nil {
			if where != nil {
				return false
			}
			where = at
		} else if symbol == "" {
			symbol = f.procIn(e)
			_, text := f.stringValue(e)
			foreign = foreign || text
		}
	}
	if where == nil {
		return false
	}
	if symbol == "" && foreign && is[*types.Signature](f.typeOf(where)) {
		if to := f.place(where); to.addr != nil && (to.addr.Op == ir.Field || to.addr.Op == ir.Global) {
			f.addSlot(to.addr.Str, ir.Named(ir.Proc, ir.ForeignProc))
		}
	}
	if symbol == "" {
		return false
	}
	f.assign(where, ir.Named(ir.Proc, symbol), invalid)
	return true
}

// bindCall handles register(&fn, lib, "name"). A trampoline that is given an
// out-parameter looks much the same, but takes it after the entry point, as a word.
func (f *function) bindCall(e *ast.CallExpr, sig *types.Signature) bool {
	if !f.Unit.CUDA || len(e.Args) < 2 {
		return false
	}
	if _, isC := f.cName(e.Fun); isC && f.oneSymbol(e.Args) == "" {
		return false
	}
	for i, a := range e.Args {
		at := f.location(a)
		if at == nil || is[*types.Signature](f.typeOf(at)) || !slices.ContainsFunc(e.Args[:i], func(b ast.Expr) bool { return f.procIn(b) != "" }) {
			continue
		}
		id, _ := at.(*ast.Ident)
		v, _ := f.Info.Uses[id].(*types.Var)
		_, direct := ast.Unparen(a).(*ast.UnaryExpr)
		name := strings.ToLower(sourceText(e.Fun))
		resolves := f.oneSymbol(e.Args[:i]) != "" && (strings.Contains(name, "proc") || strings.Contains(name, "sym") || strings.Contains(name, "entrypoint"))
		if !resolves && (!direct || v != nil && !isGlobal(v)) || sig != nil && sig.Variadic() && i >= sig.Params().Len()-1 {
			return false
		}
	}
	return f.bindPair(e.Args...)
}

// bindRow handles a row of a table, {"name", &fn}. It returns a Proc for a
// lazily resolved entry point, such as proc{name: "name"}, and nil for any other literal.
func (f *function) bindRow(e *ast.CompositeLit) *ir.Node {
	st, ok := as[*types.Struct](deref(f.typeOf(e)))
	if ok && f.bindPair(e.Elts...) {
		return unknown()
	}
	if !ok || !f.Unit.CUDA || !f.initialises || len(e.Elts) > 2 {
		return nil
	}
	symbol := f.oneSymbol(e.Elts)
	for field := range st.Fields() {
		if symbol != "" && (isWord(field.Type()) || is[*types.Signature](field.Type())) {
			return ir.Named(ir.Proc, symbol)
		}
	}
	return nil
}

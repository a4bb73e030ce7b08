package fix

import (
	"go/ast"
	"go/token"
	"go/types"
	"slices"
	"strings"

	"github.com/graphvet/graphvet/internal/checker/finding"
)

// ending is the call that ends a capture, taken apart to be repeated elsewhere.
type ending struct {
	begin, end path
	call       *ast.CallExpr
	body       *ast.BlockStmt
	reads      []ast.Expr   // the variables, fields and elements whose values the call takes
	outs       []*ast.Ident // the variables whose addresses it takes
}

// endBeforeReturns repeats the ending call before each return that leaves the
// capture open: before all of them, or none.
func (f *file) endBeforeReturns(r *finding.Remedy) []Edit {
	begin, ok := f.begin(r)
	// Of the two calls in a.B().C(), the position does not say which one ends.
	ends := find[*ast.CallExpr](f, r.End)
	if !ok || len(ends) != 1 || !runsIn(ends[0], begin.function()) {
		return nil
	}
	e := ending{begin: begin, end: ends[0], call: ends[0].node().(*ast.CallExpr), body: bodyOf(begin.function().node())}
	if e.call.Pos() < begin.node().End() || hasGoto(e.body) || !e.takeApart() {
		return nil
	}
	var edits []Edit
	for _, at := range r.Returns {
		returns := find[*ast.ReturnStmt](f, at)
		if len(returns) != 1 {
			return nil
		}
		before := f.placeOfEnd(&e, returns[0])
		if before == nil {
			return nil
		}
		lines := f.repeat(&e, returns[0])
		if lines == nil {
			return nil
		}
		// With an edit a line, two fixes that declare one variable merge into one declaration.
		for _, line := range lines {
			if edit := f.lineBefore(before.Pos(), line); !slices.Contains(edits, edit) {
				edits = append(edits, edit)
			}
		}
	}
	return edits
}

func hasGoto(body *ast.BlockStmt) bool {
	for n := range ast.Preorder(body) {
		if b, ok := n.(*ast.BranchStmt); ok && b.Tok == token.GOTO {
			return true
		}
	}
	return false
}

// takeApart fills in reads and outs. It fails if evaluating an operand might do anything.
func (e *ending) takeApart() bool {
	return e.operand(e.call.Fun) && !slices.ContainsFunc(e.call.Args, func(x ast.Expr) bool { return !e.operand(x) })
}

func (e *ending) operand(x ast.Expr) bool {
	switch x := ast.Unparen(x).(type) {
	case *ast.BasicLit:
		return true
	case *ast.Ident:
		e.reads = append(e.reads, x)
		return true
	case *ast.SelectorExpr, *ast.StarExpr, *ast.IndexExpr:
		e.reads = append(e.reads, x)
		for n := range ast.Preorder(x) {
			if index, ok := n.(*ast.IndexExpr); ok && !e.operand(index.Index) {
				return false
			}
		}
		return place(x) != ""
	case *ast.UnaryExpr:
		// The call stores a graph through an address. Only a local variable may
		// receive the unfinished one: a field would keep it as if it were whole.
		id, ok := x.X.(*ast.Ident)
		if !ok || x.Op != token.AND {
			return false
		}
		e.outs = append(e.outs, id)
		decl := e.end.resolve(id.Name)
		return decl != nil && decl.Pos() > e.body.Lbrace
	case *ast.CallExpr:
		return isConversion(x, e.end) && e.operand(x.Args[0])
	}
	return false
}

// place spells a variable, field or element so that an enclosing one is a
// prefix of it. It returns "" for any other expression.
func place(x ast.Expr) string {
	var outer, step string
	switch x := ast.Unparen(x).(type) {
	case *ast.Ident:
		return x.Name + "."
	case *ast.StarExpr:
		return place(x.X)
	case *ast.SelectorExpr:
		outer, step = place(x.X), x.Sel.Name+"."
	case *ast.IndexExpr:
		outer, step = place(x.X), "[]."
	}
	if outer == "" {
		return ""
	}
	return outer + step
}

// isConversion reports whether a call is a conversion, as far as syntax can tell.
func isConversion(call *ast.CallExpr, at path) bool {
	if len(call.Args) != 1 {
		return false
	}
	fun := ast.Unparen(call.Fun)
	if star, ok := fun.(*ast.StarExpr); ok {
		fun = star.X
	}
	switch fun := fun.(type) {
	case *ast.Ident:
		_, isType := types.Universe.Lookup(fun.Name).(*types.TypeName)
		return isType && at.resolve(fun.Name) == nil
	case *ast.SelectorExpr:
		name := types.ExprString(fun)
		isC := strings.HasPrefix(name, "C.")
		return name == "unsafe.Pointer" || isC && strings.HasSuffix(name, "_t") ||
			slices.Contains([]string{"C.int", "C.uint", "C.CUstream", "C.CUgraph"}, name)
	}
	return false
}

// repeat returns the statements that end the capture before one return, or nil.
func (f *file) repeat(e *ending, ret path) []string {
	stmt := ret.node().(*ast.ReturnStmt)
	// A return above the begin leaves the capture of an earlier iteration, and
	// one below a deferred end would end it twice.
	deferred := slices.ContainsFunc(e.end[len(e.begin.function()):], is[*ast.DeferStmt])
	if bodyOf(ret.function().node()) != e.body || stmt.Pos() < e.begin.node().End() || deferred && stmt.Pos() > e.call.Pos() {
		return nil
	}
	var lines []string
	for _, id := range variables(e.call) {
		if ret.resolve(id.Name) == e.end.resolve(id.Name) {
			continue
		}
		decl := e.redeclare(id.Name, ret)
		if decl == "" {
			return nil
		}
		lines = append(lines, decl)
	}
	if e.operandsChange(ret) {
		return nil
	}
	call := types.ExprString(e.call)
	if !f.independent(ret, e) {
		// Deferred last, the call runs right after the results are evaluated.
		return append(lines, "defer "+call)
	}
	if n := e.results(); n > 0 {
		call = strings.Repeat("_, ", n-1) + "_ = " + call
	}
	return append(lines, call)
}

// redeclare returns a copy of the declaration of a variable that only receives
// the graph and is not in scope at the return, or "" if there can be none.
func (e *ending) redeclare(name string, ret path) string {
	isRead := func(x ast.Expr) bool { return hasName(variables(x), name) }
	if !hasName(e.outs, name) || slices.ContainsFunc(e.reads, isRead) || ret.resolve(name) != nil || hasName(variables(ret.node()), name) {
		return ""
	}
	decl := e.end.resolve(name)
	copied := ""
	ast.PreorderStack(e.body, slices.Clone(e.begin.function()), func(n ast.Node, stack []ast.Node) bool {
		spec, ok := n.(*ast.ValueSpec)
		if !ok || !slices.Contains(spec.Names, decl) || spec.Values != nil || place(spec.Type) == "" || slices.Contains(stack, ret.parent()) {
			return true
		}
		at := append(path(stack), n)
		differs := func(id *ast.Ident) bool { return at.resolve(id.Name) != ret.resolve(id.Name) }
		if !slices.ContainsFunc(variables(spec.Type), differs) {
			copied = "var " + name + " " + types.ExprString(spec.Type)
		}
		return true
	})
	return copied
}

// operandsChange reports whether something that the call reads may have
// another value at the return than at the end.
func (e *ending) operandsChange(ret path) bool {
	from, to := e.begin.node().End(), max(e.call.Pos(), ret.node().Pos())
	for _, n := range slices.Concat(e.end, ret) {
		// A loop inside the capture comes back to the end or the return.
		if (is[*ast.ForStmt](n) || is[*ast.RangeStmt](n)) && n.Pos() > from {
			to = max(to, n.End())
		}
	}
	changes := false
	ast.PreorderStack(e.body, nil, func(n ast.Node, stack []ast.Node) bool {
		if n == e.call {
			return false
		}
		if n.Pos() >= from && n.Pos() < to || slices.ContainsFunc(stack, is[*ast.FuncLit]) {
			changes = changes || slices.ContainsFunc(targets(n), e.readsPlace)
		}
		return true
	})
	return changes
}

// targets returns what a node assigns to, or lets others assign to.
func targets(n ast.Node) []ast.Expr {
	switch n := n.(type) {
	case *ast.AssignStmt:
		return n.Lhs
	case *ast.IncDecStmt:
		return []ast.Expr{n.X}
	case *ast.RangeStmt:
		return []ast.Expr{n.Key, n.Value}
	case *ast.UnaryExpr:
		if n.Op == token.AND {
			return []ast.Expr{n.X}
		}
	}
	return nil
}

func (e *ending) readsPlace(target ast.Expr) bool {
	// A variable's declaration is no change to it.
	if id, ok := target.(*ast.Ident); ok && e.end.resolve(id.Name) == id {
		return false
	}
	written := place(target)
	return written != "" && slices.ContainsFunc(e.reads, func(x ast.Expr) bool { return strings.HasPrefix(place(x), written) })
}

// results returns how many results the call has, or 0 if its use does not show that.
func (e *ending) results() int {
	switch use := e.end.parent().(type) {
	case *ast.AssignStmt:
		return len(use.Lhs) / len(use.Rhs)
	case *ast.ReturnStmt:
		var signature *ast.FuncType
		switch fn := e.end.function().node().(type) {
		case *ast.FuncDecl:
			signature = fn.Type
		case *ast.FuncLit:
			signature = fn.Type
		}
		return signature.Results.NumFields() / len(use.Results)
	}
	return 0
}

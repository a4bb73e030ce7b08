package lower

import (
	"go/ast"
	"go/build"
	"go/build/constraint"
	"io"
	"path/filepath"
	"slices"
	"strings"
)

// A binding is often real on one platform and a stub that says "not available"
// on the others. Believing the stub would make all the CUDA code look dead, and
// so clean, on the very machines that run the checker. Stubs are left unknown.

// isConstrained reports whether the file is left out of some builds.
func isConstrained(file *ast.File, name string) bool {
	for _, group := range file.Comments {
		if group.Pos() < file.Package && slices.ContainsFunc(group.List, func(c *ast.Comment) bool { return constraint.IsGoBuild(c.Text) }) {
			return true
		}
	}
	nowhere := build.Context{OpenFile: func(string) (io.ReadCloser, error) { return io.NopCloser(strings.NewReader("package p")), nil }}
	everywhere, err := nowhere.MatchFile("", filepath.Base(name))
	return err == nil && !everywhere
}

// isStub reports whether the body only panics, or returns constants and errors.
func (l *lowerer) isStub(body *ast.BlockStmt) bool {
	if len(body.List) != 1 {
		return false
	}
	switch s := body.List[0].(type) {
	case *ast.ExprStmt:
		call, ok := s.X.(*ast.CallExpr)
		return ok && sourceText(call.Fun) == "panic"
	case *ast.ReturnStmt:
		return !slices.ContainsFunc(s.Results, func(e ast.Expr) bool {
			tv := l.Info.Types[e]
			lit, _ := e.(*ast.CompositeLit)
			call, _ := e.(*ast.CallExpr)
			madeUp := lit != nil && len(lit.Elts) == 0 || isSentinel(e) ||
				call != nil && slices.Contains([]string{"errors.New", "fmt.Errorf"}, sourceText(call.Fun))
			return tv.Value == nil && !tv.IsNil() && !madeUp
		})
	}
	return false
}

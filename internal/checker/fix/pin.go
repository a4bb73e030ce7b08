package fix

import (
	"go/ast"
	"slices"

	"github.com/graphvet/graphvet/internal/checker/finding"
)

// pinThread pins the goroutine at the top of the function that begins the
// capture. There the pin is outside every loop and branch, and its deferred
// release runs after every deferred end.
func (f *file) pinThread(r *finding.Remedy) (imports, body []Edit) {
	begin, ok := f.begin(r)
	if !ok {
		return nil, nil
	}
	fn := begin.function()
	if ends := find[*ast.CallExpr](f, r.End); r.End.Line != 0 && (len(ends) == 0 || !runsIn(ends[0], fn)) {
		return nil, nil
	}
	name, imports, ok := f.runtimeName(fn)
	if !ok {
		return nil, nil
	}
	block := bodyOf(fn.node())
	_, space, first := f.indent(block.List[0].Pos())
	if !first {
		space += "\t"
	}
	pin := space + name + ".LockOSThread()\n" + space + "defer " + name + ".UnlockOSThread()\n"
	return imports, []Edit{f.linesAfter(block.Lbrace+1, pin)}
}

// begin finds the call that begins the capture, if it runs where it stands.
func (f *file) begin(r *finding.Remedy) (path, bool) {
	calls := find[*ast.CallExpr](f, r.Begin)
	if len(calls) == 0 {
		return nil, false
	}
	p := calls[0]
	fn := p.function()
	return p, fn != nil && p.node().Pos() > bodyOf(fn.node()).Lbrace && !is[*ast.GoStmt](p.parent()) && !is[*ast.DeferStmt](p.parent())
}

// runsIn reports whether the function fn makes the call on its own goroutine,
// itself or in a function literal that it defers.
func runsIn(call, fn path) bool {
	if len(call) <= len(fn) || call[len(fn)-1] != fn.node() {
		return false
	}
	inner := call[len(fn):]
	for i, n := range inner {
		if is[*ast.FuncLit](n) && (i < 2 || !is[*ast.DeferStmt](inner[i-2])) {
			return false
		}
	}
	return !slices.ContainsFunc(inner, is[*ast.GoStmt])
}

package fix

import (
	"go/ast"
	"go/token"
	"go/types"
	"regexp"
	"slices"
	"strings"
)

// The names of functions and methods that give something up, and of those that
// only describe or log an error.
var (
	unlocks  = regexp.MustCompile(`^(R?Unlock|UnlockOSThread)$`)
	releases = regexp.MustCompile(`(?i)unlock|unpin|release|destroy|close|free|clean`)
	logs     = regexp.MustCompile(`^((Print|Sprint|Fprint|Log|Debug|Info|Warn|Warning|Error)(f|ln|Context)?|print|println|len)$`)
)

func calledName(call *ast.CallExpr) string {
	name := types.ExprString(call.Fun)
	return name[strings.LastIndexByte(name, '.')+1:]
}

// placeOfEnd returns the statement before which to end the capture on the way
// to a return: the return itself, or the unlocks that lead up to it. It returns
// nil if that way does anything else, which may destroy the stream or pass it on.
func (f *file) placeOfEnd(e *ending, ret path) ast.Stmt {
	if e.handlesBeginFailure(ret) {
		return nil
	}
	before := ret.node().(ast.Stmt)
	for n := range ast.Preorder(before) {
		if call, ok := n.(*ast.CallExpr); ok && releases.MatchString(calledName(call)) {
			return nil
		}
	}
	way := e.wayOut(ret)
	for len(way) > 0 && isUnlock(way[len(way)-1]) && slices.Contains(statements(ret.parent()), way[len(way)-1]) {
		before, way = way[len(way)-1], way[:len(way)-1]
	}
	if before != ret.node() && !f.independent(ret, e) || slices.ContainsFunc(way, func(s ast.Stmt) bool { return !f.harmless(s, ret) }) {
		return nil
	}
	return before
}

// handlesBeginFailure reports whether the return is in the branch that tests
// what the beginning call returned. A wrapper may fail before it has begun, and
// an end there could be that of somebody else's capture.
func (e *ending) handlesBeginFailure(ret path) bool {
	for i, n := range ret[:len(ret)-1] {
		test, ok := n.(*ast.IfStmt)
		if !ok || slices.Contains(e.end, ret[i+1]) || slices.Contains(e.begin, ret[i+1]) {
			continue
		}
		if slices.Contains(e.begin, n) {
			return true
		}
		siblings := statements(ret[i-1])
		if at := slices.Index(siblings, ast.Stmt(test)); at > 0 && test.Init == nil && slices.Contains(e.begin, ast.Node(siblings[at-1])) {
			tested := func(id *ast.Ident) bool { return hasName(variables(test.Cond), id.Name) }
			if slices.ContainsFunc(plainNames(targets(siblings[at-1])...), tested) {
				return true
			}
		}
	}
	return false
}

// wayOut returns, in order, the statements that run before a return and never before the end.
func (e *ending) wayOut(ret path) []ast.Stmt {
	var way []ast.Stmt
	for i := len(ret.function()); i < len(ret)-1; i++ {
		list := statements(ret[i])
		if len(list) == 0 || !leaves(list[len(list)-1]) && ret[i] != ret.parent() {
			continue
		}
		from := e.begin.node().End()
		if slices.Contains(e.end, ret[i]) {
			from = e.call.End()
		}
		for _, s := range list {
			if s.Pos() >= from && s.End() <= ret[i+1].Pos() {
				way = append(way, s)
			}
		}
	}
	return way
}

func statements(n ast.Node) []ast.Stmt {
	switch n := n.(type) {
	case *ast.BlockStmt:
		return n.List
	case *ast.CaseClause:
		return n.Body
	case *ast.CommClause:
		return n.Body
	}
	return nil
}

// called returns the name of what a statement calls, if it does nothing else.
func called(s ast.Stmt) string {
	if s, ok := s.(*ast.ExprStmt); ok {
		if call, ok := s.X.(*ast.CallExpr); ok {
			return calledName(call)
		}
	}
	return ""
}

func leaves(s ast.Stmt) bool   { return is[*ast.ReturnStmt](s) || called(s) == "panic" }
func isUnlock(s ast.Stmt) bool { return unlocks.MatchString(called(s)) }

// independent reports whether the results of a return are the same, and do the
// same, when they are evaluated after the end.
func (f *file) independent(ret path, e *ending) bool {
	results := variables(ret.node())
	shared := func(id *ast.Ident) bool { return hasName(results, id.Name) }
	return !slices.ContainsFunc(variables(e.call), shared) && f.harmless(ret.node(), ret)
}

// harmless reports whether code at most computes values, makes errors and logs.
func (f *file) harmless(code ast.Node, at path) bool {
	for n := range ast.Preorder(code) {
		switch n := n.(type) {
		case *ast.CallExpr:
			if !isConversion(n, at) && !f.describes(n, at) {
				return false
			}
		case *ast.UnaryExpr:
			if n.Op == token.ARROW {
				return false
			}
		case *ast.SendStmt:
			return false
		}
	}
	return true
}

// describes reports whether a call logs, or is to the standard package errors.
func (f *file) describes(call *ast.CallExpr, at path) bool {
	name, _, _ := strings.Cut(types.ExprString(call.Fun), ".")
	isErrors := func(spec *ast.ImportSpec) bool { return importName(spec) == name && importPath(spec) == "errors" }
	return logs.MatchString(calledName(call)) || at.resolve(name) == nil && slices.ContainsFunc(f.ast.Imports, isErrors)
}

package loader

import (
	"errors"
	"go/ast"
	"go/scanner"
	"go/token"
	"go/types"
	"slices"
	"sort"
	"strings"

	"github.com/graphvet/graphvet/internal/checker/finding"
)

// errorLog keeps, of one job's errors, those that cost understanding.
type errorLog struct {
	fset   *token.FileSet
	files  map[*token.File]*ast.File
	broken map[*ast.File]bool // has a syntax error, after which type errors mean little
	seen   map[ast.Node]bool  // declarations that have an error
	typed  []types.Error
	list   []Problem
}

func newErrorLog(fset *token.FileSet) *errorLog {
	return &errorLog{fset: fset, files: map[*token.File]*ast.File{}, broken: map[*ast.File]bool{}, seen: map[ast.Node]bool{}}
}

func (e *errorLog) add(pos token.Position, effect, cause string) {
	cause, _, _ = strings.Cut(cause, "\n")
	e.list = append(e.list, Problem{finding.Position{File: pos.Filename, Line: pos.Line, Column: pos.Column}, effect, cause})
}

func (e *errorLog) parsed(file *ast.File, err error) {
	e.files[e.fset.File(file.FileStart)] = file
	if list, ok := errors.AsType[scanner.ErrorList](err); ok && len(list) > 0 {
		e.broken[file] = true
		e.add(list[0].Pos, "the rest of this file may not be understood, because of a syntax error", list[0].Msg)
	}
}

func (e *errorLog) typeError(err error) {
	te, ok := errors.AsType[types.Error](err)
	// A soft error, such as an unused variable, loses no type. A message that
	// starts with a tab continues the one before.
	if !ok || te.Soft || strings.HasPrefix(te.Msg, "\t") {
		return
	}
	// These follow from another error, or from C's types and constants being unknown.
	for _, consequence := range []string{"invalid type", "invalid operand", "duplicate key unknown", "duplicate case unknown"} {
		if strings.Contains(te.Msg, consequence) {
			return
		}
	}
	e.typed = append(e.typed, te)
}

// finish returns the problems, once the package has been checked.
func (e *errorLog) finish(pkg *types.Package, info *types.Info) []Problem {
	excused, walked := map[token.Pos]bool{}, map[*ast.File]bool{}
	for _, te := range e.typed {
		file := e.files[e.fset.File(te.Pos)]
		if file != nil && !walked[file] {
			walked[file] = true
			excuseCgo(file, info, excused)
			excusePromotedKeys(file, pkg, info, excused)
		}
		if !e.broken[file] && !excused[te.Pos] {
			e.report(file, te)
		}
	}
	return e.list
}

// excuseCgo notes the selectors of a file that are errors only because cgo was
// not run, and mends info where it can.
func excuseCgo(file *ast.File, info *types.Info, excused map[token.Pos]bool) {
	cgo := slices.ContainsFunc(file.Imports, func(spec *ast.ImportSpec) bool { return spec.Path.Value == `"C"` })
	for n := range ast.Preorder(file) {
		sel, ok := n.(*ast.SelectorExpr)
		if !ok || info.Uses[sel.Sel] != nil {
			continue
		}
		if id, ok := sel.X.(*ast.Ident); ok && cgo && id.Name == "C" {
			// To cgo this is the package even where a variable is called C, as matrices are.
			delete(info.Uses, id)
			delete(info.Types, id)
			excused[sel.Sel.Pos()] = true
		} else if typ := info.TypeOf(sel.X); typ != nil {
			if ptr, ok := typ.Underlying().(*types.Pointer); ok {
				typ = ptr.Elem()
			}
			// A field of a type that is defined as a C struct.
			excused[sel.Sel.Pos()] = typ.Underlying() == types.Typ[types.Invalid]
		}
	}
}

// excusePromotedKeys notes the keys of struct literals that name a promoted
// field. Go allows them from 1.27 on, and lowering reads them with any go/types.
func excusePromotedKeys(file *ast.File, pkg *types.Package, info *types.Info, excused map[token.Pos]bool) {
	for n := range ast.Preorder(file) {
		lit, ok := n.(*ast.CompositeLit)
		if !ok || info.TypeOf(lit) == nil {
			continue
		}
		for _, elt := range lit.Elts {
			if kv, ok := elt.(*ast.KeyValueExpr); ok {
				if key, ok := kv.Key.(*ast.Ident); ok {
					obj, path, _ := types.LookupFieldOrMethod(info.TypeOf(lit), false, pkg, key.Name)
					if _, isField := obj.(*types.Var); isField && len(path) > 1 {
						excused[key.Pos()] = true
					}
				}
			}
		}
	}
}

func (e *errorLog) report(file *ast.File, te types.Error) {
	subject := "this declaration"
	if decl := enclosing(file, te.Pos); decl != nil {
		if e.seen[decl] {
			return
		}
		e.seen[decl] = true
		switch decl := decl.(type) {
		case *ast.FuncDecl:
			subject = "func " + decl.Name.Name
		case *ast.ImportSpec:
			e.add(e.fset.Position(te.Pos), "calls into a package are not understood", decl.Path.Value+" could not be loaded")
			return
		}
	}
	e.add(e.fset.Position(te.Pos), subject+" is understood only in part, because of a type error", te.Msg)
}

// enclosing returns the top-level function or specification that holds pos, if any.
func enclosing(file *ast.File, pos token.Pos) ast.Node {
	if file == nil {
		return nil
	}
	i := sort.Search(len(file.Decls), func(i int) bool { return file.Decls[i].End() > pos })
	if i == len(file.Decls) {
		return nil
	}
	if group, ok := file.Decls[i].(*ast.GenDecl); ok {
		if j := sort.Search(len(group.Specs), func(j int) bool { return group.Specs[j].End() > pos }); j < len(group.Specs) {
			return group.Specs[j]
		}
	}
	return file.Decls[i]
}

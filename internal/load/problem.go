package load

import (
	"errors"
	"fmt"
	"go/ast"
	"go/scanner"
	"go/token"
	"go/types"
	"sort"
	"strings"

	"github.com/graphvet/graphvet/internal/finding"
)

// errorLog keeps, of one job's errors, those that cost understanding.
type errorLog struct {
	fset   *token.FileSet
	files  map[*token.File]*ast.File
	broken map[*ast.File]bool // has a syntax error, after which type errors mean little
	seen   map[ast.Node]bool  // declarations that have an error
	list   []Problem
}

func newErrorLog(fset *token.FileSet) *errorLog {
	return &errorLog{fset: fset, files: map[*token.File]*ast.File{}, broken: map[*ast.File]bool{}, seen: map[ast.Node]bool{}}
}

func (e *errorLog) add(pos token.Position, message string) {
	message, _, _ = strings.Cut(message, "\n")
	e.list = append(e.list, Problem{finding.Position{File: pos.Filename, Line: pos.Line, Column: pos.Column}, message})
}

func (e *errorLog) parsed(file *ast.File, err error) {
	e.files[e.fset.File(file.FileStart)] = file
	if list, ok := errors.AsType[scanner.ErrorList](err); ok && len(list) > 0 {
		e.broken[file] = true
		e.add(list[0].Pos, "the rest of this file may not be understood, because of a syntax error: "+list[0].Msg)
	}
}

func (e *errorLog) typeError(err error) {
	te, ok := errors.AsType[types.Error](err)
	// A soft error, such as an unused variable, loses no type. A message that
	// starts with a tab continues the one before.
	if !ok || te.Soft || strings.HasPrefix(te.Msg, "\t") {
		return
	}
	// Such an error follows from another, or from a C type, which has no Go type here.
	if strings.Contains(te.Msg, "invalid type") || strings.Contains(te.Msg, "invalid operand") {
		return
	}
	file := e.files[e.fset.File(te.Pos)]
	if e.broken[file] {
		return
	}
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
			e.add(e.fset.Position(te.Pos), fmt.Sprintf("calls into %s are not understood, because it could not be loaded", decl.Path.Value))
			return
		}
	}
	e.add(e.fset.Position(te.Pos), subject+" is understood only in part, because of a type error: "+te.Msg)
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

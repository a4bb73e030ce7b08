package fix

import (
	"bytes"
	"go/ast"
	"go/parser"
	"go/token"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
)

// runtimeName returns what package runtime is called at the top of the
// function fn, and the edits that import it if that is needed.
func (f *file) runtimeName(fn path) (name string, edits []Edit, ok bool) {
	top := append(slices.Clone(fn), bodyOf(fn.node()))
	for _, spec := range f.ast.Imports {
		if name := importName(spec); importPath(spec) == "runtime" && name != "_" && name != "." && top.resolve(name) == nil {
			return name, nil, true
		}
	}
	used := variables(f.ast)[1:] // the package's own name is in no scope
	for _, name := range []string{"runtime", "goruntime", "stdruntime"} {
		imported := slices.ContainsFunc(f.ast.Imports, func(spec *ast.ImportSpec) bool { return importName(spec) == name })
		if imported || hasName(used, name) || f.siblingDeclares(name) {
			continue
		}
		spec := `"runtime"`
		if name != "runtime" {
			spec = name + " " + spec
		}
		return name, f.addImport(spec), true
	}
	return "", nil, false
}

func importPath(spec *ast.ImportSpec) string {
	p, _ := strconv.Unquote(spec.Path.Value) // the parser has checked the literal
	return p
}

// importName is exact for the standard library, and a guess for other packages.
func importName(spec *ast.ImportSpec) string {
	if spec.Name != nil {
		return spec.Name.Name
	}
	p := importPath(spec)
	return p[strings.LastIndexByte(p, '/')+1:]
}

func isStandard(spec *ast.ImportSpec) bool {
	first, _, _ := strings.Cut(importPath(spec), "/")
	return !strings.Contains(first, ".")
}

// siblingDeclares reports whether another file of the package declares name,
// which no file may then import.
func (f *file) siblingDeclares(name string) bool {
	dir := filepath.Dir(f.name)
	entries, _ := os.ReadDir(dir) // a file that was never saved may have no folder
	for _, entry := range entries {
		if filepath.Ext(entry.Name()) != ".go" || entry.Name() == filepath.Base(f.name) {
			continue
		}
		src, err := os.ReadFile(filepath.Join(dir, entry.Name()))
		if err != nil || !bytes.Contains(src, []byte(name)) {
			continue
		}
		// A file with syntax errors still yields the declarations that it can.
		tree, _ := parser.ParseFile(token.NewFileSet(), "", src, parser.SkipObjectResolution)
		declares := func(d ast.Decl) bool { return hasName(declaredBy(d), name) }
		if tree.Name.Name == f.ast.Name.Name && slices.ContainsFunc(tree.Decls, declares) {
			return true
		}
	}
	return false
}

// addImport imports package runtime where a person would. It leaves alone a
// declaration that imports "C", whose comment is the preamble.
func (f *file) addImport(spec string) []Edit {
	var last *ast.GenDecl
	after := f.ast.Name.End()
	for _, d := range f.ast.Decls {
		decl, ok := d.(*ast.GenDecl)
		if !ok || decl.Tok != token.IMPORT {
			break
		}
		after = decl.End()
		isC := func(s ast.Spec) bool { return importPath(s.(*ast.ImportSpec)) == "C" }
		if len(decl.Specs) == 0 || slices.ContainsFunc(decl.Specs, isC) {
			continue
		}
		if decl.Lparen.IsValid() {
			return []Edit{f.addToBlock(decl, spec)}
		}
		last = decl
	}
	if last == nil || !f.endsLine(last.End()) {
		return []Edit{f.linesAfter(after, "\nimport "+spec+"\n")}
	}
	old := last.Specs[0].(*ast.ImportSpec)
	open, end := "(\n\t", "\n)"
	switch {
	case !isStandard(old):
		open += spec + "\n\n\t"
	case importPath(old) > "runtime":
		open += spec + "\n\t"
	default:
		end = "\n\t" + spec + end
	}
	return []Edit{insert(f.tok.Offset(old.Pos()), open), insert(f.tok.Offset(old.End()), end)}
}

// addToBlock sorts spec into the first group of a block, if that group is from
// the standard library, and otherwise starts such a group.
func (f *file) addToBlock(decl *ast.GenDecl, spec string) Edit {
	var previous *ast.ImportSpec
	for _, s := range decl.Specs {
		next := s.(*ast.ImportSpec)
		if !isStandard(next) || previous != nil && f.tok.Line(next.Pos()) > f.tok.Line(previous.End())+1 {
			break
		}
		if importPath(next) > "runtime" {
			return f.lineBefore(next.Pos(), spec)
		}
		previous = next
	}
	if previous == nil {
		return f.linesAfter(decl.Lparen+1, "\t"+spec+"\n\n")
	}
	return f.linesAfter(previous.End(), "\t"+spec+"\n")
}

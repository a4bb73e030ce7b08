package watch

import (
	"cmp"
	"errors"
	"fmt"
	"go/ast"
	"go/token"
	"maps"
	"path/filepath"
	"slices"
	"strings"
)

// Many bindings pass uintptr(unsafe.Pointer(&local)) through a function of their own that
// calls C. That mostly works, since a goroutine's stack stays put while it is in C. The
// watcher's callback runs Go code on that stack, which can grow and move, and the driver
// then writes to the old place. With this pragma the variable is on the heap instead.
const pragma = "//go:uintptrescapes"

// addPragmas marks each such function in the overlay. It fails if one cannot be marked.
// It returns the modules that the build must take from another folder for that.
func (c *command) addPragmas(env goEnv, files *overlay, packages []*listedPackage) (moved []replacement, err error) {
	s := newSources(files, packages, c.verb == "test")
	byFile := map[string][]*function{}
	for _, f := range s.trampolines() {
		// The cover tool cannot read an overlay.
		if covered := c.covered() && !strings.HasSuffix(f.file, "_test.go") && (!f.in.DepOnly || c.has("coverpkg")); !covered {
			byFile[f.file] = append(byFile[f.file], f)
		} else if at := s.fset.Position(f.Pos()); f.givenPointer {
			err = errors.Join(err, fmt.Errorf("%s.%s (%s:%d) passes Go pointers to C as uintptr, which is not safe to watch. It needs %s, "+
				"which cannot be added to a package that is built with -cover: add it to the source, or leave the package uncovered",
				f.in.ImportPath, f.Name.Name, at.Filename, at.Line, pragma))
		}
	}
	if err != nil {
		return nil, err
	}
	for _, path := range slices.Sorted(maps.Keys(byFile)) {
		text, err := files.read(path)
		if err != nil {
			return nil, err
		}
		text = withPragmas(s.fset, text, byFile[path])
		if f := byFile[path][0]; env.cached(f.in.listedPackage) && f.in.Module != nil {
			m, err := c.outsideCache(f.in.Module)
			if err != nil {
				return nil, fmt.Errorf("%s.%s needs %s, which cannot be added in the module cache: %w", f.in.ImportPath, f.Name.Name, pragma, err)
			}
			if path = filepath.Join(m.dir, strings.TrimPrefix(path, f.in.Module.Dir)); !slices.Contains(moved, m) {
				moved = append(moved, m)
			}
		}
		if err := files.add(path, text); err != nil {
			return nil, err
		}
	}
	return moved, nil
}

func (env goEnv) cached(p *listedPackage) bool {
	return strings.HasPrefix(p.Dir, env.GOMODCACHE+string(filepath.Separator))
}

// withPragmas keeps every line's number, for the sake of stacks.
func withPragmas(fset *token.FileSet, text []byte, functions []*function) []byte {
	slices.SortFunc(functions, func(a, b *function) int { return cmp.Compare(b.Pos(), a.Pos()) })
	for _, f := range functions {
		at := fset.Position(f.Pos())
		text = slices.Insert(text, at.Offset, fmt.Appendf(nil, "%s%s\n//line %s:%d:%d\n",
			strings.Repeat("\n", min(fset.PositionFor(f.Pos(), false).Column-1, 1)), pragma, at.Filename, at.Line, max(at.Column, 1))...)
	}
	return text
}

// trampolines returns the functions that lack the pragma, reach C, and are given a converted
// uintptr by a package that names CUDA's calls, or that imports one that does.
func (s *sources) trampolines() (found []*function) {
	for _, p := range s.callers() {
		for _, call := range p.calls {
			converted, pointer := conversions(call.CallExpr)
			if !converted {
				continue
			}
			for _, f := range s.callees(call) {
				if f.Body == nil || !takesUintptr(f.FuncDecl) || hasPragma(f.FuncDecl) || !s.reachesC(f, map[*function]bool{}) {
					continue
				}
				if f.givenPointer = f.givenPointer || pointer; !slices.Contains(found, f) {
					found = append(found, f)
				}
			}
		}
	}
	return found
}

// conversions reports whether some argument has the form uintptr(x), and whether x is
// plainly a pointer in one.
func conversions(call *ast.CallExpr) (converted, pointer bool) {
	for _, arg := range call.Args {
		if outer, ok := ast.Unparen(arg).(*ast.CallExpr); ok && len(outer.Args) == 1 && isIdent(outer.Fun, "uintptr") {
			converted = true
			if inner, ok := ast.Unparen(outer.Args[0]).(*ast.CallExpr); ok {
				selector, ok := inner.Fun.(*ast.SelectorExpr)
				pointer = pointer || ok && isIdent(selector.X, "unsafe") && selector.Sel.Name == "Pointer"
			}
		}
	}
	return converted, pointer
}

func isIdent(e ast.Expr, name string) bool {
	id, ok := e.(*ast.Ident)
	return ok && id.Name == name
}

func takesUintptr(f *ast.FuncDecl) bool {
	return slices.ContainsFunc(f.Type.Params.List, func(p *ast.Field) bool {
		variadic, ok := p.Type.(*ast.Ellipsis)
		return isIdent(p.Type, "uintptr") || ok && isIdent(variadic.Elt, "uintptr")
	})
}

func hasPragma(f *ast.FuncDecl) bool {
	return f.Doc != nil && slices.ContainsFunc(f.Doc.List, func(c *ast.Comment) bool { return strings.HasPrefix(c.Text, pragma) })
}

// reachesC reports whether the function calls C or assembly, through any others.
func (s *sources) reachesC(f *function, seen map[*function]bool) bool {
	if seen[f] {
		return false
	}
	seen[f] = true
	return f.Body == nil || slices.ContainsFunc(f.calls, func(call callSite) bool {
		return call.entersC() || slices.ContainsFunc(s.callees(call), func(callee *function) bool { return s.reachesC(callee, seen) })
	})
}

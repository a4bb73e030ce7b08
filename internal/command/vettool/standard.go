package vettool

import (
	"bytes"
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"

	"golang.org/x/tools/go/analysis/unitchecker"

	"github.com/graphvet/graphvet/internal/loader/gotext"
)

// isStandard reports whether the package is in the standard library.
func isStandard(cfg *unitchecker.Config) bool {
	root := os.Getenv("GOROOT") // the go command sets it for its tools
	return root != "" && cfg.Dir == filepath.Join(root, "src", filepath.FromSlash(cfg.ImportPath))
}

// stripBodies makes cfg name copies of its files, in dir, without function bodies.
//
// The analyzer has its own model of the standard library, but the driver must
// still check each of those packages, to pass its types on. On a small module
// that would be most of the work.
func stripBodies(cfg *unitchecker.Config, dir string) error {
	for i, name := range cfg.GoFiles {
		src, err := os.ReadFile(name)
		if err != nil {
			return err
		}
		// A small file is cheaper to check than to copy.
		if len(src) < 4096 {
			continue
		}
		short, ok := declarations(src)
		if !ok {
			continue
		}
		// The copy's own name must not get into the output, which is hashed.
		text := fmt.Appendf(nil, "//line %s:1:1\n%s", name, short)
		cfg.GoFiles[i] = filepath.Join(dir, fmt.Sprintf("graphvet%d.go", i))
		if err := os.WriteFile(cfg.GoFiles[i], text, 0o666); err != nil {
			return err
		}
	}
	return nil
}

var majorVersion = regexp.MustCompile(`/v\d+$`)

// declarations returns a standard package's file with bodies that do nothing, in
// a form that still passes the type checker, if it can.
func declarations(src []byte) ([]byte, bool) {
	short := gotext.Skeleton(src, "for{}")
	fset := token.NewFileSet()
	file, err := parser.ParseFile(fset, "", short, 0)
	if err != nil {
		return nil, false
	}
	// No declaration of the package can have the name of an import, so an
	// import is used if the file has a qualifier of that name which it does not declare.
	used := map[string]bool{"_": true}
	for n := range ast.Preorder(file) {
		if sel, ok := n.(*ast.SelectorExpr); ok {
			if id, ok := sel.X.(*ast.Ident); ok && id.Obj == nil {
				used[id.Name] = true
			}
		}
	}
	for _, spec := range slices.Backward(file.Imports) {
		imported, _ := strconv.Unquote(spec.Path.Value)
		name := path.Base(majorVersion.ReplaceAllString(imported, ""))
		if spec.Name != nil {
			name = spec.Name.Name
		}
		// It is a dot import, or the package is not named after its folder.
		if name != "_" && (!token.IsIdentifier(name) || !bytes.Contains(src, []byte(name+"."))) {
			return nil, false
		}
		if !used[name] {
			short = slices.Replace(short, fset.Position(spec.Pos()).Offset, fset.Position(spec.Path.Pos()).Offset, '_', ' ')
		}
	}
	return short, true
}

package watch

import (
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/graphvet/graphvet/internal/cudaapi"
	"github.com/graphvet/graphvet/internal/module"
)

// sources is the syntax of a build's packages, read on demand. Calls are resolved by
// name alone, which needs neither a compiler nor cgo's headers.
type sources struct {
	fset     *token.FileSet
	files    *overlay
	packages []*source
	byPath   map[string]*source
}

type source struct {
	*listedPackage
	paths     []string
	parsed    bool
	functions map[string][]*function // and methods, by name
	calls     []callSite
}

type function struct {
	*ast.FuncDecl
	in           *source
	file         string
	calls        []callSite
	givenPointer bool
}

type callSite struct {
	*ast.CallExpr
	in      *source
	imports map[string]string // of its file: paths by name
}

func newSources(files *overlay, packages []*listedPackage, withTests bool) *sources {
	s := &sources{fset: token.NewFileSet(), files: files, byPath: map[string]*source{}}
	for _, p := range packages {
		if p.Standard || s.byPath[p.ImportPath] != nil || module.IsRuntime(p.ImportPath) && p.DepOnly || strings.HasPrefix(p.ImportPath, puregoModule) {
			continue
		}
		names := slices.Concat(p.GoFiles, p.CgoFiles)
		if withTests && !p.DepOnly {
			names = slices.Concat(names, p.TestGoFiles, p.XTestGoFiles)
		}
		src := &source{listedPackage: p}
		for _, name := range names {
			src.paths = append(src.paths, filepath.Join(p.Dir, name))
		}
		s.packages, s.byPath[p.ImportPath] = append(s.packages, src), src
	}
	return s
}

var cudaName = regexp.MustCompile(`cu(?:da|blas|dnn)?[A-Z]\w+`)

// callers returns the packages that name a call of CUDA's, and those that import one, parsed.
func (s *sources) callers() (callers []*source) {
	bindings := map[string]bool{}
	for _, p := range s.packages {
		bindings[p.ImportPath] = slices.ContainsFunc(p.paths, func(path string) bool {
			text, _ := s.files.read(path) // the go command will say what is wrong
			return slices.ContainsFunc(cudaName.FindAll(text, -1), func(name []byte) bool {
				_, ok := cudaapi.Lookup(string(name))
				return ok
			})
		})
	}
	for _, p := range s.packages {
		if bindings[p.ImportPath] || slices.ContainsFunc(p.Imports, func(path string) bool { return bindings[path] }) {
			callers = append(callers, s.parse(p))
		}
	}
	return callers
}

func (s *sources) parse(p *source) *source {
	if p.parsed {
		return p
	}
	p.parsed, p.functions = true, map[string][]*function{}
	for _, path := range p.paths {
		text, err := s.files.read(path)
		if err != nil {
			continue
		}
		if file, err := parser.ParseFile(s.fset, path, text, parser.ParseComments|parser.SkipObjectResolution); err == nil {
			s.addFile(p, path, file)
		}
	}
	return p
}

func (s *sources) addFile(p *source, path string, file *ast.File) {
	imports := map[string]string{}
	for _, spec := range file.Imports {
		imported, _ := strconv.Unquote(spec.Path.Value)
		name := imported[strings.LastIndexByte(imported, '/')+1:]
		if spec.Name != nil {
			name = spec.Name.Name
		} else if other := s.byPath[imported]; other != nil {
			name = other.Name
		}
		imports[name] = imported
	}
	for _, decl := range file.Decls {
		first := len(p.calls)
		for n := range ast.Preorder(decl) {
			if call, ok := n.(*ast.CallExpr); ok {
				p.calls = append(p.calls, callSite{call, p, imports})
			}
		}
		if decl, ok := decl.(*ast.FuncDecl); ok {
			f := &function{FuncDecl: decl, in: p, file: path, calls: slices.Clip(p.calls[first:])}
			p.functions[decl.Name.Name] = append(p.functions[decl.Name.Name], f)
		}
	}
}

// target returns the name that is called, and the path of its package if it names one.
func (c callSite) target() (path, name string, method bool) {
	fun := ast.Unparen(c.Fun)
	if instance, ok := fun.(*ast.IndexExpr); ok {
		fun = instance.X
	}
	switch fun := fun.(type) {
	case *ast.Ident:
		return c.in.ImportPath, fun.Name, false
	case *ast.SelectorExpr:
		if x, ok := fun.X.(*ast.Ident); ok && c.imports[x.Name] != "" {
			return c.imports[x.Name], fun.Sel.Name, false
		}
		return "", fun.Sel.Name, true
	}
	return "", "", false
}

// callees takes a method to be any of its name in the caller's package or an import of that.
func (s *sources) callees(c callSite) (callees []*function) {
	path, name, method := c.target()
	paths := []string{path}
	if method {
		paths = append([]string{c.in.ImportPath}, c.in.Imports...)
	}
	for _, path := range paths {
		if p := s.byPath[path]; p != nil {
			for _, f := range s.parse(p).functions[name] {
				if method == (f.Recv != nil) {
					callees = append(callees, f)
				}
			}
		}
	}
	return callees
}

// entersC also counts a call of a variable in a package that uses purego, which may have bound it.
func (c callSite) entersC() bool {
	path, name, method := c.target()
	if path == "C" || path == puregoModule && name == "SyscallN" {
		return true
	}
	variable := (method || path == c.in.ImportPath) && c.in.functions[name] == nil && types.Universe.Lookup(name) == nil
	return variable && slices.Contains(c.in.Imports, puregoModule)
}

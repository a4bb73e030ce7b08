package lower

import (
	"go/ast"
	"go/constant"
	"go/token"
	"go/types"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/graphvet/graphvet/internal/checker/cshim"
	"github.com/graphvet/graphvet/internal/checker/ir"
	"github.com/graphvet/graphvet/internal/cudaapi"
)

// cSide is what is known about a package's C code.
type cSide struct {
	used      bool // the package imports "C"
	prefix    string
	funcs     map[string]*ir.Func
	shims     []*ir.Func
	defined   map[string]bool // the functions that have a body, shims or not
	aliases   map[string]string
	enums     map[string]int64
	globals   map[string]bool
	typedefs  map[string]bool
	called    map[string]bool           // the names that Go calls
	constants map[types.Object]ast.Expr // Go constants that depend on C
	values    map[types.Object]bool     // Go variables that hold a C struct, not a pointer to one
}

// isNative reports whether the file is C, C++, CUDA or HIP source.
func isNative(name string) bool {
	return slices.Contains([]string{".c", ".cc", ".cpp", ".cxx", ".cu", ".hip"}, filepath.Ext(name))
}

// readC reads the preambles and the C, C++ and .cu files of a cgo package.
func (l *lowerer) readC() {
	c := &l.c
	c.prefix = l.Pkg.Path() + ".C."
	var files []cshim.File
	dir := ""
	for _, file := range l.Files {
		if preamble, ok := l.preamble(file); ok {
			c.used, dir = true, filepath.Dir(preamble.Name)
			files = append(files, preamble)
		}
	}
	if !c.used {
		return
	}
	l.surveyCUses()
	defines, includeDirs := cgoFlags(files, dir)
	for _, name := range l.nativeFiles(dir) {
		text, err := l.read(name)
		if err != nil {
			l.Gaps = append(l.Gaps, Note{ir.Pos{File: l.fileIndex(name), Line: 1}, err.Error()})
			continue
		}
		files = append(files, cshim.File{Name: name, Line: 1, Text: text})
	}
	for _, file := range files {
		c.noteTypedefs(file.Text)
	}
	result := cshim.Read(files, cshim.Config{
		Prefix: c.prefix, Defines: defines, FileIndex: l.fileIndex,
		Include: func(from, name string) (cshim.File, bool) {
			for _, in := range append([]string{filepath.Dir(from), dir}, includeDirs...) {
				if text, err := l.read(filepath.Join(in, name)); err == nil {
					c.noteTypedefs(text)
					return cshim.File{Name: filepath.Join(in, name), Line: 1, Text: text}, true
				}
			}
			return cshim.File{}, false
		},
	})
	c.aliases, c.enums, c.defined = result.Aliases, result.Constants, result.Defined
	c.funcs, c.globals = map[string]*ir.Func{}, map[string]bool{}
	for _, fn := range result.Funcs {
		c.funcs[fn.Name] = fn
		fn.Body.Walk(func(n *ir.Node) {
			if n.Op == ir.Global {
				c.globals[n.Str] = true
			}
		})
	}
	c.shims = result.Funcs
	for _, gap := range result.Gaps {
		l.Gaps = append(l.Gaps, Note{ir.Pos{File: l.fileIndex(gap.File), Line: int32(gap.Line)}, gap.Reason})
	}
	l.exportConstants()
}

// read prefers the driver's copy of a file, which an editor may not have saved.
func (l *lowerer) read(name string) ([]byte, error) {
	if l.ReadFile != nil {
		if text, err := l.ReadFile(name); err == nil {
			return text, nil
		}
	}
	return os.ReadFile(name)
}

// nativeFiles lists the package's native sources. Go never compiles .cu files,
// which projects build apart and often keep one folder down.
func (l *lowerer) nativeFiles(dir string) (names []string) {
	var visit func(dir string, depth int)
	visit = func(dir string, depth int) {
		entries, _ := os.ReadDir(dir) // a folder that cannot be read has no shims
		if depth > 0 && slices.ContainsFunc(entries, func(e os.DirEntry) bool { return strings.HasSuffix(e.Name(), ".go") }) {
			return
		}
		for _, e := range entries {
			switch name := filepath.Join(dir, e.Name()); {
			case e.IsDir() && depth == 0 && e.Name() != "testdata" && e.Name() != "vendor" && e.Name()[0] != '.':
				visit(name, 1)
			case !e.IsDir() && isNative(name):
				names = append(names, name)
			}
		}
	}
	visit(dir, 0)
	return names
}

// preamble returns the C text above the file's import of "C", which cgo rewrites to one of "unsafe".
func (l *lowerer) preamble(file *ast.File) (cshim.File, bool) {
	at := l.Fset.Position(file.Package)
	rewritten := at.Filename != l.Fset.PositionFor(file.Package, false).Filename
	out, found := cshim.File{Name: at.Filename, Line: 1}, false
	for _, decl := range file.Decls {
		d, ok := decl.(*ast.GenDecl)
		if !ok || d.Tok != token.IMPORT {
			continue
		}
		for _, spec := range d.Specs {
			imp := spec.(*ast.ImportSpec)
			if imp.Path.Value != `"C"` && (!rewritten || imp.Path.Value != `"unsafe"` || imp.Name == nil || imp.Name.Name != "_") {
				continue
			}
			found = true
			doc := imp.Doc
			if doc == nil && len(d.Specs) == 1 {
				doc = d.Doc
			}
			if doc != nil {
				out.Text = l.appendComments(out.Text, doc)
			}
		}
	}
	return out, found
}

// appendComments adds the text of the comments, each on the line where it stands.
func (l *lowerer) appendComments(text []byte, doc *ast.CommentGroup) []byte {
	line := 1 + strings.Count(string(text), "\n")
	for _, c := range doc.List {
		for ; line < l.Fset.Position(c.Pos()).Line; line++ {
			text = append(text, '\n')
		}
		body := c.Text[2:]
		if c.Text[1] == '*' {
			body = strings.TrimSuffix(body, "*/")
		}
		text, line = append(text, body...), line+strings.Count(body, "\n")
	}
	return append(text, '\n')
}

// cgoFlags returns the macros and include folders that #cgo lines set for every platform.
func cgoFlags(preambles []cshim.File, dir string) (defines map[string]string, includeDirs []string) {
	defines = map[string]string{}
	for _, file := range preambles {
		for line := range strings.Lines(string(file.Text)) {
			words := strings.Fields(line)
			if len(words) < 2 || words[0] != "#cgo" {
				continue
			}
			for _, word := range words[2:] {
				if macro, ok := strings.CutPrefix(word, "-D"); ok && strings.HasSuffix(words[1], ":") {
					name, value, valued := strings.Cut(macro, "=")
					if !valued {
						value = "1"
					}
					defines[name] = value
				} else if in, ok := strings.CutPrefix(word, "-I"); ok && !filepath.IsAbs(in) {
					includeDirs = append(includeDirs, filepath.Join(dir, strings.TrimPrefix(in, "${SRCDIR}")))
				}
			}
		}
	}
	return defines, includeDirs
}

// surveyCUses notes how the Go code uses C names, which stands in for their declarations.
func (l *lowerer) surveyCUses() {
	c := &l.c
	c.called, c.typedefs = map[string]bool{}, map[string]bool{}
	c.constants, c.values = map[types.Object]ast.Expr{}, map[types.Object]bool{}
	for _, file := range l.Files {
		ast.Inspect(file, func(n ast.Node) bool {
			switch n := n.(type) {
			case *ast.CallExpr:
				if name, ok := l.cName(n.Fun); ok {
					c.called[name] = true
				}
			case *ast.Field:
				l.noteCType(n.Type, n.Names)
			case *ast.AssignStmt:
				for i, value := range n.Rhs[:min(len(n.Rhs), len(n.Lhs))] {
					l.noteCValue(n.Lhs[i], value)
				}
			case *ast.ValueSpec:
				l.noteCType(n.Type, n.Names)
				for i, id := range n.Names {
					if i < len(n.Values) {
						l.noteCValue(id, n.Values[i])
					}
					if k, ok := l.Info.Defs[id].(*types.Const); ok && k.Val().Kind() == constant.Unknown && i < len(n.Values) {
						c.constants[k] = n.Values[i]
					}
				}
			}
			return true
		})
	}
}

func (l *lowerer) noteCType(typ ast.Expr, vars []*ast.Ident) {
	if name, ok := l.cName(typ); ok {
		l.c.typedefs[name] = true
		for _, id := range vars {
			l.c.values[l.Info.Defs[id]] = true
		}
	}
}

// noteCValue notes a variable that is given a literal of a C struct.
func (l *lowerer) noteCValue(variable, value ast.Expr) {
	id, _ := variable.(*ast.Ident)
	if lit, ok := ast.Unparen(value).(*ast.CompositeLit); ok && id != nil && l.isCLiteral(lit) {
		l.c.values[l.Info.ObjectOf(id)] = true
	}
}

// exportConstants gives importers the values of Go constants that come from C.
func (l *lowerer) exportConstants() {
	f := &function{lowerer: l}
	for _, name := range l.Pkg.Scope().Names() {
		obj := l.Pkg.Scope().Lookup(name)
		if e := l.c.constants[obj]; e != nil {
			if v := f.cConstant(e); v.Op == ir.Const {
				l.addSlot(qualified(obj), v)
			}
		}
	}
}

var (
	typedefName = regexp.MustCompile(`(?:typedef\b[^;{}()]*[\s*]|\}\s*)(\w+)\s*;`)
	cTypeName   = regexp.MustCompile(`^(u?(char|short|int|long|longlong)|schar|float|double|bool|_Bool|\w+_t|(struct|enum|union)_\w+|CU[a-z]\w*|(cuda|hip)\w+(Mode|Kind|Status)|(cu|hip)fft(Handle|Type|Result))$`)
)

func (c *cSide) noteTypedefs(text []byte) {
	for _, m := range typedefName.FindAllSubmatch(text, -1) {
		c.typedefs[string(m[1])] = c.typedefs[string(m[1])] || c.called[string(m[1])]
	}
}

func (c *cSide) isType(name string) bool {
	return !isSymbol(name) && c.funcs[c.prefix+name] == nil && (c.typedefs[name] || cTypeName.MatchString(name))
}

func (c *cSide) constant(name string) (int64, bool) {
	if v, ok := c.enums[name]; ok {
		return v, true
	}
	return cudaapi.Constant(name)
}

// callsOf lists the CUDA calls that a shim makes, each once, in order.
func (c *cSide) callsOf(shim *ir.Func) (calls []string) {
	seen := map[*ir.Func]bool{}
	var visit func(*ir.Func)
	visit = func(fn *ir.Func) {
		if fn == nil || seen[fn] {
			return
		}
		seen[fn] = true
		fn.Body.Walk(func(n *ir.Node) {
			if n.Op == ir.Proc && !slices.Contains(calls, n.Str) {
				calls = append(calls, n.Str)
			} else if n.Op == ir.FuncRef {
				visit(c.funcs[n.Str])
			}
		})
	}
	visit(shim)
	return calls
}

// reachesCUDA reports whether a shim or a macro leads to a CUDA call.
func (c *cSide) reachesCUDA() bool {
	for _, target := range c.aliases {
		if isSymbol(target) {
			return true
		}
	}
	return slices.ContainsFunc(c.shims, func(shim *ir.Func) bool { return len(c.callsOf(shim)) > 0 })
}

package lower

import (
	"errors"
	"go/ast"
	"go/constant"
	"go/token"
	"go/types"
	"io/fs"
	"maps"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/graphvet/graphvet/internal/checker/cshim"
	"github.com/graphvet/graphvet/internal/checker/csource"
	"github.com/graphvet/graphvet/internal/checker/disk"
	"github.com/graphvet/graphvet/internal/checker/ir"
	"github.com/graphvet/graphvet/internal/cudaapi"
)

// cSide is what is known about a package's C code.
type cSide struct {
	cshim.Result
	used      bool // the package imports "C"
	prefix    string
	shims     []*ir.Func
	funcs     map[string]*ir.Func // the shims, by name
	globals   map[string]bool
	types     map[string]bool           // the names that Go uses as types
	called    map[string]bool           // the names that Go calls
	constants map[types.Object]ast.Expr // Go constants that depend on C
	values    map[types.Object]bool     // Go variables that hold a C struct, not a pointer to one
	methods   map[string][]*types.Func  // see methodsInSight
}

// readC reads the preambles and the C, C++ and CUDA files of a cgo package.
func (l *lowerer) readC() {
	c := &l.c
	c.prefix = l.Pkg.Path() + ".C."
	var (
		files     []cshim.File
		preambles [][]byte
		dir       string
	)
	for _, file := range l.Files {
		if preamble, ok := l.preamble(file); ok {
			c.used, dir = true, filepath.Dir(preamble.Name)
			files, preambles = append(files, preamble), append(preambles, preamble.Text)
		}
	}
	if !c.used {
		return
	}
	l.surveyCUses()
	native := csource.New(driverFS{l.Source}, dir, preambles)
	names, unread := native.Sources()
	for _, folder := range slices.Sorted(maps.Keys(unread)) {
		l.addGap(folder, 0, "this folder may hold C or CUDA files, but was not read: "+disk.Cause(unread[folder]).Error())
	}
	for _, name := range names {
		if file, ok := l.readNative(name); ok {
			files = append(files, file)
		}
	}
	for i := range files {
		files[i].PerThread = native.PerThread(files[i].Name)
	}
	headers := map[string]cshim.File{}
	c.Result = cshim.Read(files, cshim.Config{
		Prefix: c.prefix, Defines: native.Defines, FileIndex: l.fileIndex,
		Include: func(from, name string) (cshim.File, bool) {
			path, found := native.Find(from, name)
			if _, tried := headers[path]; found && !tried {
				headers[path], _ = l.readNative(path)
			}
			return headers[path], headers[path].Name != ""
		},
	})
	c.shims, c.funcs, c.globals = c.Funcs, map[string]*ir.Func{}, map[string]bool{}
	for _, fn := range c.shims {
		c.funcs[fn.Name] = fn
		fn.Body.Walk(func(n *ir.Node) {
			if n.Op == ir.Global {
				c.globals[n.Str] = true
			}
		})
	}
	for _, gap := range c.Gaps {
		l.addGap(gap.File, gap.Line, gap.Reason)
	}
	l.exportConstants()
}

// exportToC gives C its name for a function that is marked with //export.
func (l *lowerer) exportToC(d *ast.FuncDecl, fn *ir.Func) {
	if !l.c.used || d.Doc == nil || !slices.ContainsFunc(d.Doc.List, func(c *ast.Comment) bool { return strings.HasPrefix(c.Text, "//export ") }) {
		return
	}
	shim := &ir.Func{Name: l.c.prefix + d.Name.Name, Short: "C." + d.Name.Name, Pos: fn.Pos, Params: fn.Params, Results: fn.Results, Flags: ir.Foreign}
	var args, results []*ir.Node
	for i := range fn.Params {
		args = append(args, load(ir.Var(i)))
	}
	for i := range fn.Results {
		results = append(results, ir.Var(len(args)+i))
	}
	shim.Locals = len(args) + len(results)
	shim.Body = ir.Expr(ir.Block, ir.NewCall(fn.Pos, ir.Named(ir.FuncRef, fn.Name), args, results))
	if l.c.funcs[shim.Name] == nil {
		l.c.shims = append(l.c.shims, shim)
	}
}

func (l *lowerer) addGap(file string, line int, reason string) {
	l.Gaps = append(l.Gaps, Note{ir.Pos{File: l.fileIndex(file), Line: int32(line)}, reason})
}

// readNative reads a source or a header. One that cannot be read is a gap.
func (l *lowerer) readNative(name string) (cshim.File, bool) {
	text, err := disk.ReadText(driverFS{l.Source}, name)
	if err != nil {
		l.addGap(name, 1, "this file was not read: "+disk.Cause(err).Error())
		return cshim.File{}, false
	}
	return cshim.File{Name: name, Line: 1, Text: text}, true
}

// driverFS is the files as the driver has them. An editor may not have saved one.
type driverFS struct{ src Source }

func (d driverFS) ReadFile(name string) ([]byte, error) {
	if d.src.ReadFile != nil {
		// The drivers of go/analysis refuse the files that the go command does not compile.
		text, err := d.src.ReadFile(name)
		if _, tried := errors.AsType[*fs.PathError](err); err == nil || tried {
			return text, err
		}
	}
	return disk.Overlay(nil).ReadFile(name)
}

func (d driverFS) ReadDir(dir string) ([]string, error) {
	if d.src.ReadDir != nil {
		return d.src.ReadDir(dir)
	}
	return disk.Overlay(nil).ReadDir(dir)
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

// surveyCUses notes how the Go code uses C names, which stands in for their declarations.
func (l *lowerer) surveyCUses() {
	c := &l.c
	c.called, c.types = map[string]bool{}, map[string]bool{}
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
		l.c.types[name] = true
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

var cTypeName = regexp.MustCompile(`^(u?(char|short|int|long|longlong)|schar|float|double|bool|_Bool|\w+_t|(struct|enum|union)_\w+|CU[a-z]\w*|(cuda|hip)\w+(Mode|Kind|Status)|(cu|hip)fft(Handle|Type|Result))$`)

func (c *cSide) isType(name string) bool {
	return !isSymbol(name) && c.funcs[c.prefix+name] == nil && (c.types[name] || c.Typedefs[name] || cTypeName.MatchString(name))
}

func (c *cSide) constant(name string) (int64, bool) {
	if v, ok := c.Constants[name]; ok {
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
	for _, target := range c.Aliases {
		if isSymbol(target) {
			return true
		}
	}
	return slices.ContainsFunc(c.shims, func(shim *ir.Func) bool { return len(c.callsOf(shim)) > 0 })
}

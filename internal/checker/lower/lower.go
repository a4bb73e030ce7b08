// Package lower turns a type-checked Go package, with its C shims, into an
// ir.Unit. It works on syntax, so a type error or a missing C header costs
// only the expressions that it touches. The quirks of cgo and of the ways in
// which programs bind CUDA end here.
package lower

import (
	"fmt"
	"go/ast"
	"go/token"
	"go/types"
	"slices"
	"strings"

	"github.com/graphvet/graphvet/internal/checker/ir"
)

// Source is one parsed and type-checked package.
type Source struct {
	Fset     *token.FileSet
	Files    []*ast.File
	Pkg      *types.Package
	Info     *types.Info
	ReadFile func(name string) ([]byte, error)
	// ReadDir returns the names in a folder, with a slash after each folder's. If it is nil, the disk is read.
	ReadDir func(dir string) ([]string, error)
}

// Note is a remark about a place in the package.
type Note struct {
	Pos  ir.Pos
	Text string
}

// Binding is an inferred way in which Go reaches CUDA.
type Binding struct {
	Pos       ir.Pos
	Name, Via string
	Calls     []string
}

// Ignore is a well-formed //graphvet:ignore directive.
type Ignore struct {
	Pos      ir.Pos
	Rules    []string
	From, To int32 // the lines that it covers
}

// Result is a lowered package, and what was seen on the way.
type Result struct {
	Unit          *ir.Unit
	Bindings      []Binding
	Ignores       []Ignore
	BadDirectives []Note
	Named         []Note // see noteNamed
	Gaps          []Note
}

// lowerer holds what the functions of one package share.
type lowerer struct {
	Source
	Result
	local       map[string]bool // import paths that are not the standard library, whatever they look like
	files       map[string]int32
	c           cSide
	slots       map[string]*ir.Node
	slotOrder   []string
	procs       map[types.Object]string   // variables and enumerators that stand for an entry point
	resolved    map[types.Object][]string // variables that hold a list of names, or of their entry points
	escaped     map[string]bool           // globals and fields of a function type whose address is taken
	changed     map[string]bool           // globals that are assigned after their declaration
	held        map[*ir.Node]string       // locals that hold an entry point
	declared    []declaredProc
	described   map[*ast.FuncDecl][]description
	bound       map[string]bool
	bareNames   bool   // the package spells CUDA calls without their prefix
	fieldPrefix string // that it puts before the names of fields, to make those of CUDA calls
	ifaces      map[types.Type]*ir.Node
	names       map[*types.Func]string
	lastUses    map[types.Object]token.Pos
	mainPins    int
	constrained bool // the file being lowered is built only for some platforms or tags
	inits       int
}

// Package lowers src. The deps are the units of its imports. It returns nil
// if the package has nothing of use to the checker.
func Package(src Source, deps []*ir.Unit) *Result {
	l := &lowerer{
		Source: src,
		Result: Result{Unit: &ir.Unit{Path: src.Pkg.Path()}},
		local:  map[string]bool{src.Pkg.Path(): true},
		files:  map[string]int32{}, slots: map[string]*ir.Node{}, procs: map[types.Object]string{},
		resolved: map[types.Object][]string{}, held: map[*ir.Node]string{}, bound: map[string]bool{}, described: map[*ast.FuncDecl][]description{},
		changed: map[string]bool{}, escaped: map[string]bool{}, ifaces: map[types.Type]*ir.Node{}, names: map[*types.Func]string{},
	}
	for _, d := range deps {
		l.local[d.Path] = true
		l.Unit.Imports = append(l.Unit.Imports, d.Path)
		l.Unit.CUDA = l.Unit.CUDA || d.CUDA
	}
	slices.Sort(l.Unit.Imports)
	seen := l.survey()
	l.readC()
	l.Unit.CUDA = l.Unit.CUDA || seen.cuda || l.c.reachesCUDA()
	l.readDirectives()
	if !l.Unit.CUDA && !seen.coordinates && len(l.Ignores)+len(l.BadDirectives)+len(l.Gaps) == 0 {
		return nil
	}
	if seen.cuda {
		l.bindDeclarations()
	}
	for _, file := range l.Files {
		if !l.isCgoSupport(file) {
			l.file(file)
		}
	}
	l.pinMain()
	l.types()
	l.finishSlots()
	for _, shim := range l.c.shims {
		l.Unit.Add(shim)
	}
	l.Unit.Finish()
	if !l.loadsLibraries() {
		l.Named = nil
	}
	result := l.Result // a copy, which lets go of the syntax
	return &result
}

func (l *lowerer) file(file *ast.File) {
	l.constrained = isConstrained(file, l.Fset.Position(file.Package).Filename)
	for _, decl := range file.Decls {
		switch d := decl.(type) {
		case *ast.FuncDecl:
			l.funcDecl(d)
		case *ast.GenDecl:
			if d.Tok == token.VAR {
				l.globals(d)
			}
		}
	}
}

func (l *lowerer) funcDecl(d *ast.FuncDecl) {
	obj, ok := l.Info.Defs[d.Name].(*types.Func)
	if !ok || d.Name.Name == "_" {
		return
	}
	f := l.newFunc(l.funcName(obj), d.Name.Name, d.Name.Pos(), obj.Signature(), nil)
	switch recv := obj.Signature().Recv(); {
	case recv != nil:
		f.Receiver = typeName(deref(recv.Type()))
		f.Short = f.Receiver[strings.LastIndexByte(f.Receiver, '.')+1:] + "." + f.Short
	case d.Name.Name == "init":
		f.Name, f.Flags = l.initName(), f.Flags|ir.OnMainThread
	case d.Name.Name == "main" && l.Pkg.Name() == "main":
		f.Flags |= ir.Main
	}
	if obj.Exported() {
		f.Flags |= ir.Exported
	}
	l.exportToC(d, f.Func)
	switch {
	case f.describe(d):
	case d.Body != nil && (!l.constrained || !l.isStub(d.Body)):
		f.stmts(d.Body.List)
	default:
		return
	}
	f.finish()
}

// globals lowers the initialisers of package variables as a function, which
// finds their bindings and their function literals.
func (l *lowerer) globals(d *ast.GenDecl) {
	f := l.newFunc(l.initName(), "init", d.Pos(), types.NewSignatureType(nil, nil, nil, nil, nil, false), nil)
	f.Flags |= ir.OnMainThread
	f.initialises = true
	f.declare(d)
	f.finish()
}

func (l *lowerer) initName() string {
	l.inits++
	return fmt.Sprintf("%s.init#%d", l.Pkg.Path(), l.inits)
}

// pins counts how often the code pins its goroutine, less how often it unpins it.
func pins(code *ir.Node) (count int) {
	code.Walk(func(n *ir.Node) {
		switch {
		case n.Op == ir.FuncRef && n.Str == "runtime.LockOSThread":
			count++
		case n.Op == ir.FuncRef && n.Str == "runtime.UnlockOSThread":
			count--
		}
	})
	return count
}

// pinMain marks main as pinned if an init function pins the main goroutine.
func (l *lowerer) pinMain() {
	for _, f := range l.Unit.Funcs {
		if l.mainPins > 0 && f.Flags&ir.Main != 0 {
			f.Flags |= ir.OnMainThread
		}
	}
}

// pos follows //line directives, so that cgo's output is named as the user's file.
func (l *lowerer) pos(p token.Pos) ir.Pos {
	at := l.Fset.Position(p)
	if !strings.HasSuffix(at.Filename, ".go") {
		at = l.Fset.PositionFor(p, false)
	}
	return ir.Pos{File: l.fileIndex(at.Filename), Line: int32(at.Line), Col: int32(at.Column)}
}

func (l *lowerer) fileIndex(name string) int32 {
	i, ok := l.files[name]
	if !ok {
		l.Unit.Files = append(l.Unit.Files, name)
		i = int32(len(l.Unit.Files))
		l.files[name] = i
	}
	return i
}

func (l *lowerer) fileName(p ir.Pos) string { return l.Unit.Files[p.File-1] }

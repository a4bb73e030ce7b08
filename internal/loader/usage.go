package loader

import (
	"go/ast"
	"go/types"
	"slices"
	"strings"

	"github.com/graphvet/graphvet/internal/checker"
	"github.com/graphvet/graphvet/internal/cudaapi"
	"github.com/graphvet/graphvet/internal/loader/gotext"
	"github.com/graphvet/graphvet/internal/module"
)

// A symbol names a function, method, variable or field, in any build.
type symbol struct {
	Pkg   string
	Owner string // a method's type; for an interface, its methods' names; anyStruct for a field
	Name  string
}

const anyStruct = "."

// usage is a rough picture of one package: which declarations mention which.
// It only serves to choose what else to load, so it may err towards too much.
type usage struct {
	Seeds      []symbol            // they name CUDA, call C or are bindings
	Controls   []symbol            // they use a binding that controls a capture, a graph or the life of a handle
	Users      map[symbol][]symbol // the package's declarations that mention a symbol
	Methods    map[symbol][]string // the methods of each of its concrete types
	Interfaces map[symbol][]string // for an interface method that it calls, all that interface's methods
}

type tracer struct {
	*usage
	checker.Source
	graph   *graph
	symbols map[types.Object]symbol
	bound   map[string]bool // the names of the package's bindings, and whether each controls
}

func newTracer(src checker.Source, g *graph) *tracer {
	return &tracer{
		usage:   &usage{Users: map[symbol][]symbol{}, Methods: map[symbol][]string{}, Interfaces: map[symbol][]string{}},
		Source:  src,
		graph:   g,
		symbols: map[types.Object]symbol{},
	}
}

// traceUsage reads the files of src, whose texts are given in the same order. The
// unit is that of the package, if it has one.
func traceUsage(src checker.Source, texts [][]byte, u *checker.Unit, g *graph) *usage {
	t := newTracer(src, g)
	if u != nil {
		t.bound = map[string]bool{}
		for _, b := range u.Bindings {
			name := b.Name[strings.LastIndexByte(b.Name, '.')+1:]
			t.bound[name] = t.bound[name] || slices.ContainsFunc(b.Calls, controls)
		}
	}
	for i, file := range src.Files {
		tf, fileNames := src.Fset.File(file.FileStart), checker.NamesCUDA(texts[i])
		text := texts[i]
		if fileNames {
			text = gotext.Uncommented(text)
		}
		names := func(from, to ast.Node) bool {
			return fileNames && checker.NamesCUDA(text[tf.Offset(from.Pos()):max(tf.Offset(from.Pos()), tf.Offset(to.End()))])
		}
		for _, decl := range file.Decls {
			switch decl := decl.(type) {
			case *ast.FuncDecl:
				directive := decl.Doc != nil && slices.ContainsFunc(decl.Doc.List, func(c *ast.Comment) bool { return strings.Contains(c.Text, "graphvet:") })
				t.declaration(decl.Name, decl, directive || names(decl, decl))
			case *ast.GenDecl:
				for _, spec := range decl.Specs {
					if spec, ok := spec.(*ast.ValueSpec); ok && len(spec.Values) > 0 {
						for k, name := range spec.Names {
							value := spec.Values[min(k, len(spec.Values)-1)]
							t.declaration(name, value, names(value, value))
						}
					}
				}
			}
		}
	}
	t.methodSets()
	return t.usage
}

func (t *tracer) declaration(name *ast.Ident, body ast.Node, namesCUDA bool) {
	self := t.symbol(t.Info.Defs[name])
	if self == (symbol{}) {
		self = symbol{Pkg: t.Pkg.Path(), Name: "_"}
	}
	seed, control := namesCUDA, t.bound[name.Name]
	ast.Inspect(body, func(n ast.Node) bool {
		id, ok := n.(*ast.Ident)
		if !ok {
			return true
		}
		obj := t.Info.Uses[id]
		control = control || t.bound[id.Name]
		if pkg, ok := obj.(*types.PkgName); ok {
			seed = seed || pkg.Imported().Path() == "C"
		}
		used := t.symbol(obj)
		if used == (symbol{}) {
			return true
		}
		control = control || module.IsRuntime(used.Pkg)
		if users := t.Users[used]; len(users) == 0 || users[len(users)-1] != self {
			t.Users[used] = append(users, self)
		}
		// Other packages may call an exported binding directly.
		if controls, ok := t.bound[used.Name]; ok && used.Pkg == self.Pkg {
			if t.Seeds = append(t.Seeds, used); controls {
				t.Controls = append(t.Controls, used)
			}
		}
		return true
	})
	if seed {
		t.Seeds = append(t.Seeds, self)
	}
	if control {
		t.Controls = append(t.Controls, self)
	}
}

// controls reports whether a CUDA call acts on a capture, a graph or the life of a handle.
func controls(name string) bool {
	call, _ := cudaapi.Lookup(name)
	return call.Arg(cudaapi.Graph) >= 0 || call.Arg(cudaapi.Exec) >= 0 ||
		slices.Contains([]cudaapi.Op{cudaapi.BeginCapture, cudaapi.EndCapture, cudaapi.StreamDestroy}, call.Op)
}

// symbol returns the zero symbol for an object through which no call can lead to CUDA.
func (t *tracer) symbol(obj types.Object) symbol {
	if obj == nil || obj.Pkg() == nil {
		return symbol{}
	}
	switch obj := obj.(type) {
	case *types.Func, *types.Const:
	case *types.Var:
		if !obj.IsField() && obj.Parent() != obj.Pkg().Scope() {
			return symbol{}
		}
	default:
		return symbol{}
	}
	s, ok := t.symbols[obj]
	if !ok {
		s = t.newSymbol(obj)
		t.symbols[obj] = s
	}
	return s
}

func (t *tracer) newSymbol(obj types.Object) symbol {
	s := symbol{Pkg: obj.Pkg().Path(), Name: obj.Name()}
	if p := t.graph.packages[s.Pkg]; p != nil && p.Standard {
		return symbol{}
	}
	switch obj := obj.(type) {
	case *types.Var:
		if _, bound := t.bound[s.Name]; !bound && obj.IsField() && !holdsEntryPoint(obj.Type()) {
			return symbol{}
		}
		if obj.IsField() {
			s.Owner = anyStruct
		}
	case *types.Func:
		recv := obj.Signature().Recv()
		if recv == nil {
			break
		}
		s.Owner = receiverName(recv.Type())
		if iface, ok := recv.Type().Underlying().(*types.Interface); ok {
			var names []string
			for m := range iface.Methods() {
				names = append(names, m.Name())
			}
			s.Owner = "{" + strings.Join(names, " ")
			t.Interfaces[s] = names
		}
	}
	return s
}

// holdsEntryPoint reports whether a variable could hold a function or its address.
func holdsEntryPoint(typ types.Type) bool {
	switch typ := typ.Underlying().(type) {
	case *types.Signature:
		return true
	case *types.Basic:
		return typ.Kind() == types.Uintptr || typ.Kind() == types.UnsafePointer
	case *types.Map:
		_, nested := typ.Elem().Underlying().(*types.Map)
		return !nested && holdsEntryPoint(typ.Elem())
	}
	return false
}

func (t *tracer) methodSets() {
	scope := t.Pkg.Scope()
	for _, name := range scope.Names() {
		obj, ok := scope.Lookup(name).(*types.TypeName)
		if !ok || obj.IsAlias() || types.IsInterface(obj.Type()) {
			continue
		}
		typ := symbol{Pkg: t.Pkg.Path(), Owner: name}
		for sel := range types.NewMethodSet(types.NewPointer(obj.Type())).Methods() {
			t.Methods[typ] = append(t.Methods[typ], sel.Obj().Name())
			if promoted := t.symbol(sel.Obj()); len(sel.Index()) > 1 && promoted != (symbol{}) {
				t.Users[promoted] = append(t.Users[promoted], symbol{typ.Pkg, name, promoted.Name})
			}
		}
	}
}

package lower

import (
	"bytes"
	"go/ast"
	"go/token"
	"go/types"
	"slices"
	"strings"

	"github.com/graphvet/graphvet/internal/checker/effect"
	"github.com/graphvet/graphvet/internal/checker/limits"
	"github.com/graphvet/graphvet/internal/checker/models"
	"github.com/graphvet/graphvet/internal/cudaapi"
	"github.com/graphvet/graphvet/internal/module"
)

// LooksStandard reports whether an import path could be the standard library's.
func LooksStandard(path string) bool {
	top, _, _ := strings.Cut(path, "/")
	_, found := slices.BinarySearch(standardRoots, top)
	return found
}

var standardRoots = strings.Fields(`archive bufio bytes cmp compress container context crypto database debug
	embed encoding errors expvar flag fmt go hash html image index internal io iter log maps math mime net os
	path plugin reflect regexp runtime simd slices sort strconv strings structs sync syscall testing text time
	unicode unique unsafe vendor weak`)

func (l *lowerer) standard(path string) bool { return !l.local[path] && LooksStandard(path) }

// bareMarks are enough to tell that a binding adds "cuda" or "hip" to names itself.
var bareMarks = []string{`"StreamBeginCapture`, `"GraphLaunch"`}

// bareField is that for a binding that takes the names of its fields, by reflection.
const bareField = "StreamBeginCapture"

// builtNameMarks are those, and the ways in which a C macro pastes a name together.
var builtNameMarks = func() []string {
	marks := append(slices.Clone(bareMarks), "\t"+bareField+" ")
	for _, prefix := range []string{"cuda", "hip", "cu"} {
		marks = append(marks, `"`+prefix+`" #`, `"`+prefix+`"#`, prefix+"##", " "+prefix+" ##")
	}
	return marks
}()

// NamesCUDA reports whether source text in any language names a CUDA call or
// holds a directive.
func NamesCUDA(src []byte) bool {
	if bytes.Contains(src, []byte("graphvet:")) || bytes.Contains(src, []byte("<<<")) && bytes.Contains(src, []byte("__global__")) {
		return true
	}
	for _, mark := range builtNameMarks {
		if bytes.Contains(src, []byte(mark)) {
			return true
		}
	}
	for _, prefix := range cudaapi.Prefixes {
		for at := 0; ; {
			i := bytes.Index(src[at:], []byte(prefix))
			if i < 0 {
				break
			}
			start := at + i
			for at = start; at < len(src) && isWordByte(src[at]); {
				at++
			}
			if start > 0 && isWordByte(src[start-1]) {
				continue
			}
			if isSymbol(string(src[start:at])) {
				return true
			}
		}
	}
	return false
}

func isWordByte(b byte) bool {
	return b == '_' || b >= '0' && b <= '9' || b|0x20 >= 'a' && b|0x20 <= 'z'
}

// Coordinates reports whether Go source text may hold a pool, a lock or pin
// helper, or a call through an interface.
func Coordinates(src []byte) bool {
	for _, mark := range []string{`"sync`, "x/sync/", "LockOSThread", "chan ", "\tgo ", " go ", "interface {", "interface{ ", "func(", "panic("} {
		if bytes.Contains(src, []byte(mark)) {
			return true
		}
	}
	return false
}

type traits struct{ cuda, coordinates bool }

// survey is the gate: one walk over the syntax that builds nothing.
func (l *lowerer) survey() (seen traits) {
	for _, imp := range l.Pkg.Imports() {
		path := imp.Path()
		l.Unit.CUDA = l.Unit.CUDA || module.IsRuntime(path)
		seen.coordinates = seen.coordinates || strings.HasPrefix(path, "sync") || models.IsModelled(path)
	}
	labels, prefix, hasBareField := map[ast.Expr]bool{}, "", false
	for _, file := range l.Files {
		ast.Inspect(file, func(n ast.Node) bool {
			switch n := n.(type) {
			case *ast.Ident:
				name, _ := cgoName(n.Name)
				seen.cuda = seen.cuda || isSymbol(name)
				seen.coordinates = seen.coordinates || n.Name == "LockOSThread" || n.Name == "panic"
			case *ast.BinaryExpr:
				if lit, ok := n.X.(*ast.BasicLit); ok && n.Op == token.ADD && isSymbol(strings.Trim(lit.Value, `"`)+bareField) {
					prefix = strings.Trim(lit.Value, `"`)
				}
			case *ast.CallExpr:
				l.noteLabels(n, labels)
			case *ast.BasicLit:
				if n.Kind == token.STRING && len(n.Value) < 200 && NamesCUDA([]byte(n.Value)) {
					seen.cuda = true
					if !labels[n] {
						l.noteNamed(n)
					}
					l.bareNames = l.bareNames || slices.ContainsFunc(bareMarks, func(m string) bool { return strings.HasPrefix(n.Value, m) })
				}
			case *ast.GoStmt, *ast.ChanType:
				seen.coordinates = true
			case *ast.InterfaceType:
				seen.coordinates = seen.coordinates || n.Methods.NumFields() > 0
			case *ast.Field:
				_, callback := n.Type.(*ast.FuncType)
				seen.coordinates = seen.coordinates || callback
				hasBareField = hasBareField || len(n.Names) == 1 && n.Names[0].Name == bareField
			}
			return true
		})
	}
	if prefix != "" && hasBareField {
		seen.cuda, l.fieldPrefix = true, prefix
	}
	return seen
}

// noteLabels marks the strings that a call only prints, or that name a gated call in the guard's reports.
func (l *lowerer) noteLabels(call *ast.CallExpr, labels map[ast.Expr]bool) {
	sel, ok := call.Fun.(*ast.SelectorExpr)
	if !ok {
		return
	}
	for _, a := range call.Args {
		if lit, ok := a.(*ast.BasicLit); ok && lit.Kind == token.STRING && len(lit.Value) <= limits.Text {
			if fn := l.Info.Uses[sel.Sel]; fn != nil && fn.Pkg() != nil && (models.IsPure(fn.Pkg().Path()) || module.IsRuntime(fn.Pkg().Path())) {
				labels[a] = true
			}
		}
	}
}

// noteNamed remembers where the package first names each call that a rule hangs on.
func (l *lowerer) noteNamed(lit *ast.BasicLit) {
	call, ok := cudaapi.Lookup(strings.Trim(lit.Value, "\"`"))
	if !ok || !effect.Of(call).Has(effect.Begins|effect.Ends|effect.Harms|effect.Graphs) || strings.HasSuffix(l.Fset.Position(lit.Pos()).Filename, "_test.go") ||
		slices.ContainsFunc(l.Named, func(old Note) bool { return old.Text == call.Name }) {
		return
	}
	l.Named = append(l.Named, Note{l.pos(lit.Pos()), call.Name})
}

// loadsLibraries reports whether a name in the package could be looked up, and is not just text.
func (l *lowerer) loadsLibraries() bool {
	return len(l.Bindings) > 0 || slices.ContainsFunc(l.Pkg.Imports(), func(imp *types.Package) bool {
		return imp.Path() == "C" || imp.Path() == "unsafe" || imp.Path() == "syscall" || strings.HasSuffix(imp.Path(), "/purego")
	})
}

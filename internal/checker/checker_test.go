package checker

import (
	"go/ast"
	"go/importer"
	"go/parser"
	"go/token"
	"go/types"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func checkText(t *testing.T, text string) Result {
	t.Helper()
	fset := token.NewFileSet()
	file, err := parser.ParseFile(fset, "p.go", text, parser.ParseComments)
	require.NoError(t, err)
	info := &types.Info{
		Types: map[ast.Expr]types.TypeAndValue{}, Defs: map[*ast.Ident]types.Object{}, Uses: map[*ast.Ident]types.Object{},
		Implicits: map[ast.Node]types.Object{}, Selections: map[*ast.SelectorExpr]*types.Selection{},
	}
	pkg, err := (&types.Config{Importer: importer.Default()}).Check("example.com/p", fset, []*ast.File{file}, info)
	require.NoError(t, err)
	unit, err := Lower(Source{Fset: fset, Files: []*ast.File{file}, Pkg: pkg, Info: info}, nil)
	require.NoError(t, err)
	require.NotNil(t, unit)
	result, err := NewProgram([]*Unit{unit}, Options{}).Check(unit)
	require.NoError(t, err)
	return result
}

func TestABindingThatIsNotRecognisedIsAGap(t *testing.T) {
	const binding = `package p

import "unsafe"

var names = []string{"cudaStreamBeginCapture", "cudaStreamEndCapture"}

var dispatch func(index int, stream unsafe.Pointer) error
`
	const begin = "func Begin(stream unsafe.Pointer) error { return dispatch(0, stream) }\nfunc Run(s unsafe.Pointer) error { return Begin(s) }\n"

	gaps := checkText(t, binding+begin).Gaps
	require.Len(t, gaps, 2)
	assert.Equal(t, 5, gaps[0].Pos.Line)
	assert.Contains(t, gaps[0].Reason, "//graphvet:cuda")

	described := checkText(t, binding+"//graphvet:cuda cudaStreamBeginCapture(stream, 2)\n"+begin)
	require.Len(t, described.Gaps, 2, "the end is still not recognised, so the capture cannot be paired")
	assert.Contains(t, described.Gaps[0].Reason, "no call that ends one")
	assert.Contains(t, described.Gaps[1].Reason, "cudaStreamEndCapture is named")

	described = checkText(t, binding+"//graphvet:cuda cudaStreamBeginCapture(stream, 2)\n"+begin+
		"//graphvet:cuda cudaStreamEndCapture(stream, _)\nfunc End(stream unsafe.Pointer) error { return dispatch(1, stream) }\n")
	assert.Empty(t, described.Gaps)
	require.Len(t, described.Captures, 1)
	assert.Equal(t, "relaxed", described.Captures[0].Mode)
}

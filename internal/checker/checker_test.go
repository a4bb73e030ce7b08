package checker

import (
	"fmt"
	"go/ast"
	"go/importer"
	"go/parser"
	"go/token"
	"go/types"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/graphvet/graphvet/internal/checker/limits"
)

func checkText(t *testing.T, text string) Result {
	t.Helper()
	return checkWith(t, text, Options{})
}

func checkWith(t *testing.T, text string, opts Options) Result {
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
	result, err := NewProgram([]*Unit{unit}, opts).Check(unit)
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

const declarations = `package p

import ("fmt"; "unsafe")

var _, _ = fmt.Sprint, unsafe.Pointer(nil)
var cudaStreamBeginCapture func(uintptr, int32) int32
var cudaStreamEndCapture func(uintptr, *uintptr) int32
var cudaStreamSynchronize func(uintptr) int32
var cudaLaunchKernel func(f, grid, block, args, shared, stream uintptr) int32
var cudaMemcpy func(to, from, size, kind uintptr) int32
`

// lines lists the findings as "line rule", counting from the end of the declarations.
func lines(r Result) (list []string) {
	for _, f := range r.Findings {
		if f.Possible {
			f.Rule = "possible " + f.Rule
		}
		list = append(list, fmt.Sprintf("%d %s", f.Pos.Line-strings.Count(declarations, "\n"), f.Rule))
	}
	return list
}

func TestANameInAMessageIsNoGap(t *testing.T) {
	assert.Empty(t, checkText(t, declarations+`var err = fmt.Errorf("%s failed", "cudaMalloc")`).Gaps)
	assert.Len(t, checkText(t, declarations+`var name = "cudaMalloc"`).Gaps, 1)
}

func TestACaptureWhoseEndIsLostIsAGap(t *testing.T) {
	const program = `func finish(s uintptr, n int) { if n > 0 { finish(s, n-1); return }; cudaStreamEndCapture(s, nil) }
func Run(s uintptr) { cudaStreamBeginCapture(s, 2); finish(s, %d) }`
	gaps := checkText(t, declarations+fmt.Sprintf(program, 1)).Gaps
	require.Len(t, gaps, 1)
	assert.Contains(t, gaps[0].Reason, "whose end was not found")
	assert.Empty(t, checkText(t, declarations+fmt.Sprintf(program, 0)).Gaps)
}

// The first release put this finding at the owner's call, and directives are still found there.
func TestADirectiveCountsAnywhereOnEachRoute(t *testing.T) {
	const program = `func op(s uintptr) { cudaLaunchKernel(0, 1, 1, 0, 0, s); cudaStreamSynchronize(s) }
func A(s uintptr) { cudaStreamBeginCapture(s, 2); op(s); cudaStreamEndCapture(s, nil) } %s
func B(s uintptr) { cudaStreamBeginCapture(s, 2); op(s); cudaStreamEndCapture(s, nil) } %s`
	const ignore = "//graphvet:ignore capture-probe it is meant to fail"
	assert.Equal(t, []string{"1 capture-probe"}, lines(checkText(t, declarations+fmt.Sprintf(program, "", ""))))
	assert.Equal(t, []string{"1 capture-probe"}, lines(checkText(t, declarations+fmt.Sprintf(program, ignore, ""))))
	assert.Empty(t, lines(checkText(t, declarations+fmt.Sprintf(program, ignore, ignore))))
}

// manyNodes has too many implementations of one method to follow, so only the call graph sees into them.
func manyNodes(last string) string {
	text := declarations + `type Tensor struct{ device uintptr }
func (t *Tensor) host() { if t.device != 0 { cudaMemcpy(0, t.device, 4, 2) } }
type Node interface{ Run(t *Tensor, s uintptr) }
func Record(n Node, t *Tensor, s uintptr) { cudaStreamBeginCapture(s, 2); n.Run(t, s); cudaStreamEndCapture(s, nil) }
type first struct{}; func (first) Run(t *Tensor, s uintptr) { t.host(); cudaLaunchKernel(0, 1, 1, 0, 0, s) }
type last struct{}; func (last) Run(t *Tensor, s uintptr) { cudaLaunchKernel(0, 1, 1, 0, 0, s); ` + last + "\n}\n"
	for i := range 2 * limits.Candidates {
		text += fmt.Sprintf("type n%[1]d struct{}; func (n%[1]d) Run(_ *Tensor, s uintptr) { cudaLaunchKernel(0, 1, 1, 0, 0, s) }\n", i)
	}
	return text
}

func TestANewCallOfAnOldHelperIsANewPossibleFinding(t *testing.T) {
	before := checkText(t, manyNodes(""))
	require.Equal(t, []string{"5 possible capture-unsafe"}, lines(before))
	assert.Contains(t, before.Findings[0].Message, "It depends on t.device != 0")
	assert.Equal(t, "cudaMemcpy", before.Findings[0].Call)
	assert.Equal(t, []string{"5 possible capture-unsafe", "6 possible capture-unsafe"}, lines(checkText(t, manyNodes("t.host()"))))
	assert.Equal(t, []string{"5 possible capture-unsafe"}, lines(checkText(t, manyNodes("t.host() //graphvet:ignore capture-unsafe it is on the host"))))
}

func TestTheInventorySaysWhatWasNotFollowed(t *testing.T) {
	captures := checkWith(t, declarations+`type Plan struct{ Hook func() }
func op(s uintptr) { cudaLaunchKernel(0, 1, 1, 0, 0, s) }
func Run(p *Plan, s uintptr) {
	cudaStreamBeginCapture(s, 2)
	defer cudaStreamEndCapture(s, nil)
	op(s)
	p.Hook()
}`, Options{Inventory: true}).Captures
	require.Len(t, captures, 1)
	assert.Len(t, captures[0].Ends, 1)
	assert.Equal(t, 1, captures[0].Followed)
	require.Len(t, captures[0].Unfollowed, 1)
	assert.Contains(t, captures[0].Unfollowed[0].Reason, "p.Hook")
}

package ir

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func sample() (*Unit, string) {
	body := Expr(Block,
		Expr(Store, Named(Global, "p.begin"), Named(Proc, "cuStreamBeginCapture")),
		NewCall(Pos{1, 7, 2}, Named(FuncRef, "p.g"), []*Node{Int(-5), Named(Text, "größe")}, []*Node{Var(1)}),
		NewCall(Pos{1, 8, 2}, Named(FuncRef, "p.g"), nil, nil),
		Expr(Go, NewCall(Pos{1, 9, 5}, Named(Proc, "cudaGraphLaunch"), nil, nil)))
	u := &Unit{
		Path: "p", CUDA: true, Imports: []string{"q"}, Files: []string{"p.go"},
		Slots: []Slot{{"p.begin", Named(Proc, "cuStreamBeginCapture")}},
		Types: []Type{{Name: "p.T", Pointer: true, Methods: []Impl{{"M/0/0", Named(FuncRef, "(*p.T).M", Expr(Load, Var(0)))}}}},
	}
	text := body.String()
	u.Add(&Func{Name: "p.f", Short: "f", Params: []string{"s"}, Results: 1, Locals: 2, Flags: Exported | ReturnsError, Body: body})
	u.Finish()
	return u, text
}

func TestAUnitSurvivesEncoding(t *testing.T) {
	u, body := sample()
	got, err := Decode(u.Encode())
	require.NoError(t, err)
	assert.Equal(t, u.Funcs, got.Funcs)
	assert.Equal(t, body, got.Code(got.Func("p.f")).String())
	assert.Equal(t, Pos{1, 7, 2}, got.Code(got.Func("p.f")).Kids[1].Pos)
	assert.Equal(t, u.Encode(), got.Encode())
	assert.Equal(t, []*Type{got.Type("p.T")}, got.WithMethod("M/0/0"))
}

func TestEveryTruncationIsAnError(t *testing.T) {
	u, _ := sample()
	data := u.Encode()
	for n := range len(data) {
		_, err := Decode(data[:n])
		require.Error(t, err, "%d of %d bytes", n, len(data))
	}
}

func TestADigestCountsCallsButNotBindings(t *testing.T) {
	u, _ := sample()
	assert.Equal(t, `(block 3 (func "p.g" 2) (go 1) (proc "cudaGraphLaunch" 1))`, u.Digest(u.Funcs[0]).String())
}

package loader

import (
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestImportersSeeTheSameAfterKeepExported(t *testing.T) {
	const src = `package p

const (
	first = iota * step
	Second
)
const step, Size = 2, len(table)

var (
	table         = [...]int{1, 2, 3}
	Made, Made2   = build()
	Typed   int   = unusedFunc()
	Pointer       = &hidden[int]{unusedFunc()}
	unusedVar     = unusedType{}
)

type (
	hidden[T any] struct{ Field T }
	Outer         struct{ inner }
	inner         struct{}
	other         = inner
	unusedType    struct{}
	result        int
)

var unusedAlone int

func build() (hidden[string], error) { return hidden[string]{}, nil }
func (*hidden[T]) Get() (t T)        { return t }
func (other) ViaAlias() result       { return 0 }
func (unusedType) Exported()         {}
func unusedFunc() int                { return 0 }
func init()                          {}
`
	check := func(prepare func([]*ast.File)) (seen, names []string) {
		fset := token.NewFileSet()
		file, err := parser.ParseFile(fset, "p.go", src, 0)
		require.NoError(t, err)
		prepare([]*ast.File{file})
		pkg, err := (&types.Config{IgnoreFuncBodies: true}).Check("p", fset, []*ast.File{file}, nil)
		require.NoError(t, err)
		for _, name := range pkg.Scope().Names() {
			if obj := pkg.Scope().Lookup(name); obj.Exported() {
				seen = append(seen, describe(fset, obj).Meaning, types.NewMethodSet(obj.Type()).String())
			}
		}
		return seen, pkg.Scope().Names()
	}
	want, _ := check(func([]*ast.File) {})
	got, names := check(keepExported)
	assert.Equal(t, want, got)
	for _, name := range names {
		assert.NotContains(t, name, "unused")
	}
}

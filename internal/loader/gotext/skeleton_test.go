package gotext

import (
	"bytes"
	"go/ast"
	"go/build"
	"go/parser"
	"go/token"
	"go/types"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

var skeletons = map[string]string{
	"func f() { g() }":                                  "func f() {}",
	"func f() {\n\tg()\n}":                              "func f() {\n\n}",
	"func f() {\r\n\tg()\r\n}\r\n":                      "func f() {\n\n}\r\n",
	"func f() struct{ a int } { g() }":                  "func f() struct{ a int } {}",
	"func f() interface /**/ { M() } { g() }":           "func f() interface /**/ { M() } {}",
	"func (t T[P]) f(\n\ta interface{},\n) { g() }":     "func (t T[P]) f(\n\ta interface{},\n) {}",
	"func f[T interface{ ~int }]() { g() }":             "func f[T interface{ ~int }]() {}",
	"func f() { _ = `}` + \"\\\"}\"; _ = '}' /* } */ }": "func f() {}",
	"func f() { // }\n}":                                "func f() {\n}",
	"func asm()\nvar v = T{1}":                          "func asm()\nvar v = T{1}",
	"func asm(); var v = T{1}":                          "func asm(); var v = T{1}",
	"var v =\nfunc() int { return 1 }()":                "var v =\nfunc() int { return 1 }()",
	"const s = `\nfunc f() { g() }`":                    "const s = `\nfunc f() { g() }`",
	"/*\nfunc f() { g() }\n*/":                          "/*\nfunc f() { g() }\n*/",
	"func f() { g(":                                     "func f() { g(",
}

func TestSkeleton(t *testing.T) {
	for src, want := range skeletons {
		assert.Equal(t, "package p\n"+want, string(Skeleton([]byte("package p\n"+src), "")))
	}
}

// outline lists what an importer can see of a file, with line numbers.
func outline(src []byte) ([]string, error) {
	fset := token.NewFileSet()
	file, err := parser.ParseFile(fset, "", src, parser.SkipObjectResolution)
	if err != nil {
		return nil, err
	}
	var items []string
	ast.Inspect(file, func(n ast.Node) bool {
		if decl, ok := n.(*ast.FuncDecl); ok {
			decl.Body = nil
		}
		if e, ok := n.(ast.Expr); ok {
			items = append(items, strconv.Itoa(fset.PositionFor(e.Pos(), false).Line), types.ExprString(e))
		}
		return true
	})
	return items, nil
}

func requireSameOutline(t *testing.T, src []byte) {
	short := Skeleton(src, "")
	require.Equal(t, bytes.Count(src, []byte("\n")), bytes.Count(short, []byte("\n")))
	if want, err := outline(src); err == nil {
		got, err := outline(short)
		require.NoError(t, err)
		require.Equal(t, want, got)
	}
}

func TestSkeletonKeepsTheDeclarationsOfRealCode(t *testing.T) {
	var before, after int
	for _, pkg := range []string{"go/types", "reflect", "slices"} {
		names, err := filepath.Glob(filepath.Join(build.Default.GOROOT, "src", pkg, "*.go"))
		require.NoError(t, err)
		for _, name := range names {
			src, err := os.ReadFile(name)
			require.NoError(t, err)
			requireSameOutline(t, src)
			before, after = before+len(src), after+len(Skeleton(src, ""))
		}
	}
	assert.Less(t, after, before/2)
}

func FuzzSkeleton(f *testing.F) {
	for src := range skeletons {
		f.Add([]byte("package p\n" + src))
	}
	f.Fuzz(func(t *testing.T, src []byte) {
		requireSameOutline(t, src)
		require.Len(t, Uncommented(src), len(src))
		Interfaces(src)
		Outline(src)
	})
}

func TestUncommented(t *testing.T) {
	assert.Equal(t, "a     \n\"//\"     \n   b", string(Uncommented([]byte("a // x\n\"//\" /* y\n*/ b"))))
}

func TestInterfaceMethods(t *testing.T) {
	for src, want := range map[string][]string{
		"interface{}":                                       nil,
		"interfaces are nice":                               nil,
		"interface{ A(); B (x int) error } C()":             {"A", "B"},
		"interface {\r\n\tio.Closer\r\n\tA()\r\n}":          {"A"},
		"interface {\n// B() }\nA(\nf func(),\n) func()\n}": {"A"},
		"interface { A(":                                    nil,
	} {
		assert.Equal(t, want, interfaceMethods([]byte(src)), src)
	}
}

func TestWords(t *testing.T) {
	got := map[string]bool{}
	for word, selected := range Words([]byte("a.\n\tb(c /* d */, `e`). /**/ f")) {
		got[word] = selected
	}
	assert.Equal(t, map[string]bool{"a": false, "b": true, "c": false, "f": true}, got)
}

func TestWithoutTests(t *testing.T) {
	const rest = "func helper() { a() }\nfunc (s S) TestB() { b() }\n"
	assert.Equal(t, "package p\nfunc TestA(t *T) {\n}\n"+rest, string(WithoutTests([]byte("package p\nfunc TestA(t *T) {\n\thelper() }\n"+rest))))
}

func TestOutline(t *testing.T) {
	const src = "package p\n\n// F does it.\nfunc F() int { return 1 }\n\nconst S = `a\n\n// b`\n\n//line x.go:1\nvar V = func() int { return 1 }\n"
	for edit, same := range map[[2]string]bool{
		{"return 1 }\n\nconst", "\n\treturn 2\n}\nconst"}: true,
		{"// F does it.", "//\n\t// More."}:               true,
		{"F() int", "F() uint"}:                           false,
		{"a\n\n", "a\n"}:                                  false,
		{"// b", "// c"}:                                  false,
		{"x.go", "y.go"}:                                  false,
		{"does it", "does \xe9"}:                          false,
		{"\n\nconst", " const"}:                           false,
	} {
		edited := strings.Replace(src, edit[0], edit[1], 1)
		require.NotEqual(t, src, edited)
		assert.Equal(t, same, string(Outline([]byte(src))) == string(Outline([]byte(edited))), edited)
	}
}

package fix_test

import (
	"go/ast"
	"go/format"
	"go/importer"
	"go/parser"
	"go/token"
	"go/types"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/tools/txtar"

	"github.com/graphvet/graphvet/internal/checker/finding"
	"github.com/graphvet/graphvet/internal/checker/fix"
)

// support is the second file of each case's package.
const support = `package p

type Stream struct{ n int }
type Graph uintptr
type Engine struct {
	s       Stream
	graph   Graph
	streams []Stream
	count   int
}

func (Stream) Begin() error         { return nil }
func (Stream) End() (Graph, error)  { return 0, nil }
func (Stream) Work() error          { return nil }
func (e *Engine) Stream() Stream    { return e.s }
func endCapture(uintptr, *Graph) int { return 0 }
func next() uintptr                 { return 0 }
func wrap(err error) error          { return err }
`

// A case is a file in which lines that start with "-" are only before the fix
// and those with "+" only after it. With no such line there must be no fix.
// The marks «, » and ^ precede the begin, the end and each open return.
func split(text string) (before, after string) {
	for line := range strings.Lines(text) {
		switch line[0] {
		case '-':
			before += line[1:]
		case '+':
			after += line[1:]
		default:
			before, after = before+line, after+line
		}
	}
	return before, strings.NewReplacer("«", "", "»", "", "^", "").Replace(after)
}

func marked(name, text string, kind finding.RemedyKind) (finding.Finding, string) {
	remedy := &finding.Remedy{Kind: kind}
	var src strings.Builder
	at := finding.Position{File: name, Line: 1, Column: 1}
	for _, r := range text {
		switch r {
		case '«':
			remedy.Begin = at
		case '»':
			remedy.End = at
		case '^':
			remedy.Returns = append(remedy.Returns, at)
		case '\n':
			src.WriteRune(r)
			at.Line, at.Column = at.Line+1, 1
		default:
			n, _ := src.WriteRune(r)
			at.Column += n
		}
	}
	return finding.Finding{Pos: remedy.Begin, Remedy: remedy}, src.String()
}

var standard = importer.Default()

// lenient stands in for the packages outside the standard library.
type lenient struct{}

func (lenient) Import(path string) (*types.Package, error) {
	if !strings.Contains(path, ".") {
		return standard.Import(path)
	}
	pkg := types.NewPackage(path, filepath.Base(path))
	pkg.Scope().Insert(types.NewVar(token.NoPos, pkg, "X", types.Typ[types.Int]))
	pkg.MarkComplete()
	return pkg, nil
}

func requireCompiles(t *testing.T, sources ...string) {
	t.Helper()
	fset := token.NewFileSet()
	var files []*ast.File
	for _, src := range append(sources, support) {
		file, err := parser.ParseFile(fset, "", src, 0)
		require.NoError(t, err)
		files = append(files, file)
	}
	_, err := (&types.Config{Importer: lenient{}, FakeImportC: true}).Check("p", fset, files, nil)
	require.NoError(t, err)
}

func isFormatted(src string) bool {
	formatted, err := format.Source([]byte(src))
	return err == nil && string(formatted) == src
}

func TestSuggest(t *testing.T) {
	savedAs := map[string]func(string) string{
		"LF":          func(s string) string { return s },
		"BOMAndCRLF":  func(s string) string { return "\uFEFF" + strings.ReplaceAll(s, "\n", "\r\n") },
		"NoFinalLine": func(s string) string { return strings.TrimSuffix(s, "\n") },
	}
	for archive, kind := range map[string]finding.RemedyKind{"pin": finding.PinThread, "end": finding.EndBeforeReturn} {
		cases, err := txtar.ParseFile(filepath.Join("testdata", archive+".txt"))
		require.NoError(t, err)
		for _, c := range cases.Files {
			t.Run(archive+"/"+c.Name, func(t *testing.T) {
				name := filepath.Join(t.TempDir(), "a.go")
				before, want := split("package p\n\n" + string(c.Data))
				_, src := marked(name, before, kind)
				requireCompiles(t, src)
				requireCompiles(t, want)
				require.Equal(t, !strings.HasPrefix(c.Name, "unformatted"), isFormatted(src) && isFormatted(want))
				for form, save := range savedAs {
					f, src := marked(name, save(before), kind)
					got, ok := fix.Suggest(f, []byte(src))
					require.Equal(t, src != save(want), ok, form)
					fixed := string(fix.Apply([]byte(src), got.Edits))
					if form == "NoFinalLine" { // so not gofmt-clean, and not reformatted
						requireCompiles(t, fixed)
					} else {
						require.Equal(t, save(want), fixed, form)
					}
				}
			})
		}
	}
}

const unpinned = "package p\n\nfunc f(s Stream) {\n\t«s.Begin()\n\t»s.End()\n}\n"

func TestAnotherFileDeclaresRuntime(t *testing.T) {
	dir := t.TempDir()
	sibling := "package p\n\ntype runtime struct{}\n"
	require.NoError(t, os.WriteFile(filepath.Join(dir, "b.go"), []byte(sibling), 0o666))
	f, src := marked(filepath.Join(dir, "a.go"), unpinned, finding.PinThread)
	got, ok := fix.Suggest(f, []byte(src))
	require.True(t, ok)
	requireCompiles(t, string(fix.Apply([]byte(src), got.Edits)), sibling)
}

func TestPositionsThatDoNotFit(t *testing.T) {
	f, src := marked("a.go", unpinned, finding.PinThread)
	for _, other := range []string{"", "package p\nfunc {", "\n" + src, "//line a.y:1\n" + strings.Replace(src, "\n\n", "\n", 1)} {
		_, ok := fix.Suggest(f, []byte(other))
		require.False(t, ok, other)
	}
	f.Remedy.Begin.Column, f.Remedy.End.Column = 0, 0
	_, ok := fix.Suggest(f, []byte(src))
	require.True(t, ok, "a line with one call needs no column")
	_, ok = fix.Suggest(f, []byte(strings.Replace(src, "s.Begin()", "wrap(s.Begin())", 1)))
	require.False(t, ok)
	_, ok = fix.Suggest(finding.Finding{}, []byte(src))
	require.False(t, ok)
}

// FuzzSuggest checks that any fix of any text parses, and keeps it gofmt-clean.
func FuzzSuggest(f *testing.F) {
	for _, archive := range []string{"pin", "end"} {
		cases, err := txtar.ParseFile(filepath.Join("testdata", archive+".txt"))
		require.NoError(f, err)
		for _, c := range cases.Files {
			before, _ := split("package p\n\n" + string(c.Data))
			f.Add(before, archive == "pin")
		}
	}
	name := filepath.Join(f.TempDir(), "a.go")
	f.Fuzz(func(t *testing.T, text string, pin bool) {
		kind := finding.EndBeforeReturn
		if pin {
			kind = finding.PinThread
		}
		found, src := marked(name, text, kind)
		if got, ok := fix.Suggest(found, []byte(src)); ok {
			fixed := fix.Apply([]byte(src), got.Edits)
			_, err := format.Source(fixed)
			require.NoError(t, err)
			require.True(t, !isFormatted(src) || isFormatted(string(fixed)), "%s", fixed)
		}
	})
}

package loader

import (
	"bytes"
	"os"
	"regexp"
	"slices"
	"strings"

	"github.com/graphvet/graphvet/internal/checker"
	"github.com/graphvet/graphvet/internal/loader/golist"
	"github.com/graphvet/graphvet/internal/loader/gotext"
	"github.com/graphvet/graphvet/internal/module"
)

// text is what the bytes of a file tell without parsing.
type text struct {
	names       bool     // it names CUDA; also set if it cannot be read, so that the error is met later
	coordinates bool     // it may hold a pool, lock or pin helper
	imports     bool     // it may import "C" or a modelled library
	includes    []string // the headers that it includes
}

var (
	includeLine = regexp.MustCompile(`^#[ \t]*include[ \t]*["<]([^">\n]+)[">]`)
	importC     = regexp.MustCompile(`(?m)^\s*(import\s*\(?\s*)?"C"`)
)

func (l *Loader) scan(file string) text {
	return l.texts.get(file, func() text {
		defer l.work()()
		src, err := os.ReadFile(file)
		if err != nil {
			return text{names: true}
		}
		t := text{names: checker.NamesCUDA(src)}
		isGo := strings.HasSuffix(file, ".go")
		cgo := isGo && bytes.Contains(src, []byte(`"C"`)) && importC.Match(src)
		if isGo {
			t.coordinates = checker.Coordinates(src)
			t.imports = cgo || bytes.Contains(src, []byte(module.Prefix))
		}
		if !isGo || cgo {
			t.includes = includes(src)
		}
		if t.names && !bytes.Contains(src, []byte("graphvet:")) {
			// Outside a preamble or a directive, a comment binds nothing.
			t.names = checker.NamesCUDA(gotext.Uncommented(src)) || cgo && checker.NamesCUDA(gotext.Uncommented(preamble(src)))
		}
		return t
	})
}

func includes(src []byte) []string {
	var names []string
	for {
		i := bytes.IndexByte(src, '#')
		if i < 0 {
			return names
		}
		if m := includeLine.FindSubmatch(src[i:]); m != nil {
			names = append(names, string(m[1]))
		}
		src = src[i+1:]
	}
}

func (l *Loader) anyNames(files []string) bool {
	return slices.ContainsFunc(files, func(file string) bool { return l.scan(file).names })
}

func (l *Loader) anyCoordinates(files []string) bool {
	return slices.ContainsFunc(files, func(file string) bool { return l.scan(file).coordinates })
}

// Opaque reports whether the code of a package is never read: the checker has
// its own model of the standard library and of this module's libraries.
func Opaque(p *golist.Package) bool {
	return p.Standard || p.DepOnly && (module.IsRuntime(p.ImportPath) || strings.HasPrefix(p.ImportPath, module.Prefix+"internal/"))
}

// NamesCUDA reports whether a Go file of the package names CUDA by itself, or
// through the C code that it can call. The imports are the file's own.
func (l *Loader) NamesCUDA(p *golist.Package, file string, imports []string) bool {
	return l.scan(file).names || slices.ContainsFunc(imports, module.IsRuntime) ||
		slices.Contains(imports, "C") && l.callsShim(p, file)
}

// Suspect reports whether NamesCUDA could hold for a file, whatever it imports.
func (l *Loader) Suspect(file string) bool {
	t := l.scan(file)
	return t.names || t.imports
}

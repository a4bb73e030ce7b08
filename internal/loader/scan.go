package loader

import (
	"bytes"
	"regexp"
	"slices"
	"strings"

	"github.com/graphvet/graphvet/internal/checker"
	"github.com/graphvet/graphvet/internal/checker/csource"
	"github.com/graphvet/graphvet/internal/checker/directive"
	"github.com/graphvet/graphvet/internal/checker/disk"
	"github.com/graphvet/graphvet/internal/loader/golist"
	"github.com/graphvet/graphvet/internal/loader/gotext"
	"github.com/graphvet/graphvet/internal/module"
)

// text is what the bytes of a file tell without parsing.
type text struct {
	names       bool     // it names CUDA, or is unread
	unread      bool     // it cannot be read, which lowering will report
	coordinates bool     // it may hold a pool, lock or pin helper
	imports     bool     // it may import "C" or a modelled library
	preamble    []byte   // of a cgo file
	includes    []string // the headers that it includes
}

var (
	includeLine = regexp.MustCompile(`^#[ \t]*(?:include|import)[ \t]*["<]([^">\n]+)[">]`)
	launchMark  = regexp.MustCompile(`^<<\s*<`)
)

func (l *Loader) scan(file string) text {
	return l.texts.get(file, func() text {
		defer l.work()()
		src, err := l.files.ReadFile(file)
		if err == nil && strings.HasSuffix(file, ".go") {
			return scanGo(src)
		}
		if err == nil {
			src, err = disk.Text(src)
		}
		if err != nil {
			return text{names: true, unread: true}
		}
		return text{names: nativeNames(src), includes: includes(src)}
	})
}

func scanGo(src []byte) text {
	t := text{coordinates: checker.Coordinates(src), imports: bytes.Contains(src, []byte(module.Prefix))}
	if csource.ImportsC(src) {
		t.imports, t.preamble = true, preamble(src)
		t.includes = includes(t.preamble)
	}
	// Outside a preamble or a directive, a comment binds nothing.
	t.names = directive.Mentioned(src) || checker.NamesCUDA(src) && checker.NamesCUDA(gotext.Uncommented(src)) || nativeNames(t.preamble)
	return t
}

// nativeNames reports whether C code names CUDA, or launches a kernel, outside its comments.
func nativeNames(src []byte) bool {
	names := func(src []byte) bool {
		for rest := src; ; rest = rest[2:] {
			i := bytes.Index(rest, []byte("<<"))
			if i < 0 {
				return checker.NamesCUDA(src)
			}
			if rest = rest[i:]; launchMark.Match(rest) {
				return true
			}
		}
	}
	return names(src) && names(gotext.Uncommented(src))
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

// Package csource finds the C, C++, CUDA and HIP files of a cgo package, and
// works out how they are compiled. Package cshim reads what it finds. The loader
// uses it too, so that it passes over nothing that lowering would read.
package csource

import (
	"bytes"
	"errors"
	"io/fs"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/graphvet/graphvet/internal/checker/disk"
)

// Language is what a file is written in.
type Language uint8

// The languages.
const (
	None Language = iota
	C
	CPlusPlus
	CUDA
	HIP
)

// LanguageOf tells the language of a translation unit by its name. That of a header is None.
func LanguageOf(name string) Language {
	if filepath.Ext(name) == ".C" {
		return CPlusPlus
	}
	switch strings.ToLower(filepath.Ext(name)) {
	case ".c":
		return C
	case ".cc", ".cp", ".cpp", ".cxx", ".c++":
		return CPlusPlus
	case ".cu":
		return CUDA
	case ".hip":
		return HIP
	}
	return None
}

// IsHeader reports whether a file is named as one that is included.
func IsHeader(name string) bool {
	return slices.Contains([]string{".h", ".hh", ".hpp", ".hxx", ".h++", ".cuh", ".inl"}, strings.ToLower(filepath.Ext(name)))
}

// Package is the native side of one Go package. It is not safe for concurrent use.
type Package struct {
	// Defines are the macros that #cgo lines set for every platform.
	Defines map[string]string

	files       disk.FS
	dir         string
	includeDirs []string
	perThread   bool // a #cgo line asks for the per-thread default stream
	listings    map[string]listing
	recipes     map[string][]command // by folder
}

type listing struct {
	names []string
	err   error
}

// New returns the native side of the package in dir, given the preambles of its cgo files.
func New(files disk.FS, dir string, preambles [][]byte) *Package {
	p := &Package{Defines: map[string]string{}, files: files, dir: dir, listings: map[string]listing{}, recipes: map[string][]command{}}
	for _, text := range preambles {
		p.readFlags(string(text))
	}
	return p
}

func (p *Package) list(dir string) ([]string, error) {
	l, ok := p.listings[dir]
	if !ok {
		l.names, l.err = p.files.ReadDir(dir)
		p.listings[dir] = l
	}
	return l.names, l.err
}

// Sources lists the translation units, and the folders that may hold more but
// cannot be read. Go never compiles .cu files, so projects build them apart, and
// often keep them one folder down.
func (p *Package) Sources() (names []string, unread map[string]error) {
	unread = map[string]error{}
	sourcesIn := func(dir string) (sources []string) {
		entries, err := p.list(dir)
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			unread[dir] = err
		}
		for _, name := range entries {
			// Editors and macOS leave files whose names start with a dot.
			if LanguageOf(name) != None && name[0] != '.' {
				sources = append(sources, filepath.Join(dir, name))
			}
		}
		return sources
	}
	names = sourcesIn(p.dir)
	entries, _ := p.list(p.dir)
	for _, name := range entries {
		if strings.HasSuffix(name, "/") && name != "testdata/" && name != "vendor/" && name[0] != '.' {
			if below := sourcesIn(filepath.Join(p.dir, name)); len(below) > 0 && !p.usesCgo(filepath.Join(p.dir, name)) {
				names = append(names, below...)
			}
		}
	}
	return names, unread
}

var importC = regexp.MustCompile(`(?m)^\s*(import\s*\(?\s*)?"C"`)

// ImportsC reports whether the text of a Go file seems to import "C".
func ImportsC(src []byte) bool { return bytes.Contains(src, []byte(`"C"`)) && importC.Match(src) }

// usesCgo reports whether a folder is a cgo package, whose sources are its own.
func (p *Package) usesCgo(dir string) bool {
	entries, _ := p.list(dir)
	return slices.ContainsFunc(entries, func(name string) bool {
		if !strings.HasSuffix(name, ".go") {
			return false
		}
		src, _ := p.files.ReadFile(filepath.Join(dir, name))
		return ImportsC(src)
	})
}

// Find returns the project's file that an #include in the file from names. The
// system's headers are never found.
func (p *Package) Find(from, name string) (path string, ok bool) {
	parts := strings.FieldsFunc(name, func(r rune) bool { return r == '/' || r == '\\' })
	if len(parts) == 0 || filepath.IsAbs(name) {
		return "", false
	}
	// Windows and macOS forgive a name in the wrong case.
	for _, same := range []func(a, b string) bool{func(a, b string) bool { return a == b }, strings.EqualFold} {
		for _, dir := range slices.Concat([]string{filepath.Dir(from), p.dir}, p.includeDirs) {
			if path, ok := p.descend(dir, parts, same); ok {
				return path, true
			}
		}
	}
	return "", false
}

// descend finds the file that lies at the end of a relative path from dir.
func (p *Package) descend(dir string, parts []string, same func(a, b string) bool) (string, bool) {
	for i, part := range parts {
		if i < len(parts)-1 {
			part += "/"
		}
		if part != "./" && part != "../" {
			entries, err := p.list(dir)
			if found := slices.IndexFunc(entries, func(name string) bool { return same(name, part) }); found >= 0 {
				part = entries[found]
			} else if !errors.Is(err, fs.ErrPermission) { // in which case reading it will tell
				return "", false
			}
		}
		dir = filepath.Join(dir, part)
	}
	return dir, true
}

// Package builds finds the builds that bring in files which the user's own
// build leaves out.
package builds

import (
	"bytes"
	"go/build/constraint"
	"go/parser"
	"go/token"
	"slices"
	"strconv"
	"strings"

	"github.com/graphvet/graphvet/internal/loader/gotext"
)

// File is the head of a Go file.
type File struct {
	Path    string
	Imports []string

	header []byte   // its constraints and a package clause
	tags   []string // those that its constraints mention
}

// Generator reports whether the file needs the tag "ignore" or "tools",
// which by convention mark a file that belongs to no build.
func (f *File) Generator() bool {
	return slices.Contains(f.tags, "ignore") || f.Constraint() == "//go:build tools"
}

// Constraint returns the file's build constraint, if it has one.
func (f *File) Constraint() string {
	line, _, _ := bytes.Cut(f.header, []byte("\n"))
	return string(line)
}

// File reads the head of a file, once. What cannot be read counts as empty.
func (s *Solver) File(path string) *File {
	if f := s.heads[path]; f != nil {
		return f
	}
	f := &File{Path: path}
	s.heads[path] = f
	src, _ := s.Files.ReadFile(path)
	syntax, _ := parser.ParseFile(token.NewFileSet(), path, append(src, '\n'), parser.ImportsOnly|parser.ParseComments|parser.SkipObjectResolution)
	for _, spec := range syntax.Imports {
		imported, _ := strconv.Unquote(spec.Path.Value)
		f.Imports = append(f.Imports, imported)
	}
	for _, group := range syntax.Comments {
		for _, c := range group.List {
			if expr, err := constraint.Parse(c.Text); err == nil && c.Pos() < syntax.Package {
				f.header = append(f.header, strings.TrimSpace(c.Text)+"\n"...)
				expr.Eval(func(tag string) bool { // visits every tag
					if !slices.Contains(f.tags, tag) {
						f.tags = append(f.tags, tag)
					}
					return false
				})
			}
		}
	}
	f.header = append(f.header, "\npackage p\n"...)
	return f
}

// declared returns the names that a file declares at top level, once.
func (s *Solver) declared(f *File) []string {
	if names, ok := s.names[f]; ok {
		return names
	}
	var names []string
	src, _ := s.Files.ReadFile(f.Path)
	syntax, _ := parser.ParseFile(token.NewFileSet(), f.Path, append(gotext.Skeleton(src, ""), '\n'), parser.SkipObjectResolution)
	for _, decl := range syntax.Decls {
		for _, d := range gotext.Declared(decl) {
			if d.Name != "_" && d.Name != "init" {
				names = append(names, syntax.Name.Name+"."+d.Receiver+"."+d.Name)
			}
		}
	}
	s.names[f] = names
	return names
}

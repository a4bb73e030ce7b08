// Package golist asks the go command which packages and files make up a build.
// It never has anything compiled, so it needs neither cgo nor a build cache.
package golist

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"os/exec"
	"path/filepath"
	"reflect"
	"slices"
	"strings"

	"golang.org/x/mod/module"

	"github.com/graphvet/graphvet/internal/checker/disk"
)

// Package is the part of the output of go list that the checker needs.
type Package struct {
	ImportPath, Name, Dir string
	Standard, DepOnly     bool
	Module                *Module
	Error                 *PackageError

	GoFiles, CgoFiles, TestGoFiles, XTestGoFiles []string
	IgnoredGoFiles, InvalidGoFiles               []string

	Imports, TestImports, XTestImports []string
	ImportMap                          map[string]string
}

// Module is the module that holds a package.
type Module struct {
	Path, Dir, GoVersion string
	Main                 bool
}

// PackageError is the reason why a package could not be listed in full.
type PackageError struct {
	Pos string // file:line:column, or empty
	Err string
}

// Excluded reports whether build constraints leave out all of the package's files.
func (p *Package) Excluded() bool {
	return len(p.IgnoredGoFiles) > 0 &&
		len(p.GoFiles)+len(p.CgoFiles)+len(p.TestGoFiles)+len(p.XTestGoFiles)+len(p.InvalidGoFiles) == 0
}

// Paths returns the absolute names of files of the package.
func (p *Package) Paths(lists ...[]string) []string {
	names := slices.Concat(lists...)
	for i, name := range names {
		names[i] = filepath.Join(p.Dir, name)
	}
	return names
}

// Listing is the packages of one build.
type Listing struct {
	Build    Build
	Packages map[string]*Package // by import path; DepOnly is false for those that the patterns match
}

// Sorted returns the packages in the order of their import paths.
func (l *Listing) Sorted() []*Package {
	return slices.SortedFunc(maps.Values(l.Packages), func(a, b *Package) int {
		return strings.Compare(a.ImportPath, b.ImportPath)
	})
}

// Lister lists one set of patterns under any number of builds. It is not safe for concurrent use.
type Lister struct {
	// Overlay is the files as the go command sees them.
	Overlay disk.Overlay

	dir      string
	patterns []string
	env      env
	folders  []string // the folders with Go files that wildcards cover
	queries  []Query
}

// New prepares to list the patterns in dir, which must be absolute. Its errors
// are short and name the remedy.
func New(ctx context.Context, dir string, patterns []string) (*Lister, error) {
	l := &Lister{dir: dir, patterns: patterns}
	if err := l.readEnv(ctx); err != nil {
		return nil, err
	}
	return l, l.expand(ctx)
}

// List returns the packages that match, and all that they import. Unlike go
// list, it includes packages that a wildcard covers but whose files are all
// left out of the build.
func (l *Lister) List(ctx context.Context, b Build) (*Listing, error) {
	pkgs, err := l.list(ctx, b, "-deps", l.patterns)
	if err != nil {
		return nil, err
	}
	out := &Listing{Build: b, Packages: make(map[string]*Package, len(pkgs))}
	listed := map[string]*Package{}
	for _, p := range pkgs {
		out.Packages[p.ImportPath], listed[p.Dir] = p, p
	}
	var hidden []string
	for _, dir := range l.folders {
		if p := listed[dir]; p == nil {
			hidden = append(hidden, dir)
		} else if p.Excluded() {
			p.DepOnly = false
		}
	}
	if pkgs, err = l.listAll(ctx, b, "-find", hidden); err != nil {
		return nil, err
	}
	for _, p := range pkgs {
		if p.Excluded() {
			out.Packages[p.ImportPath] = p
		}
	}
	return out, nil
}

// Extend adds the packages with the given import paths to a listing, as
// dependencies, with all that they import.
func (l *Lister) Extend(ctx context.Context, to *Listing, paths []string) error {
	paths = slices.DeleteFunc(slices.Clone(paths), func(path string) bool {
		return to.Packages[path] != nil || path == "C" || isMeta(path) || module.CheckImportPath(path) != nil
	})
	slices.Sort(paths)
	pkgs, err := l.listAll(ctx, to.Build, "-deps", slices.Compact(paths))
	for _, p := range pkgs {
		if to.Packages[p.ImportPath] == nil {
			p.DepOnly = true
			to.Packages[p.ImportPath] = p
		}
	}
	return err
}

// listAll lists any number of arguments, in batches that fit a command line.
func (l *Lister) listAll(ctx context.Context, b Build, mode string, args []string) ([]*Package, error) {
	var all []*Package
	for batch := range slices.Chunk(args, 200) {
		pkgs, err := l.list(ctx, b, mode, batch)
		if err != nil {
			return nil, err
		}
		all = append(all, pkgs...)
	}
	return all, nil
}

func (l *Lister) list(ctx context.Context, b Build, mode string, args []string) ([]*Package, error) {
	var fields []string
	for field := range reflect.TypeFor[Package]().Fields() {
		fields = append(fields, field.Name)
	}
	flags := []string{"list", "-e", mode, "-pgo=off", "-buildvcs=false", "-json=" + strings.Join(fields, ",")}
	out, err := l.query(ctx, b.environ(), slices.Concat(flags, b.flags(), []string{"--"}, args)...)
	if err != nil {
		return nil, err
	}
	return decodeAll[Package](out)
}

func decodeAll[T any](data []byte) ([]*T, error) {
	var all []*T
	for dec := json.NewDecoder(bytes.NewReader(data)); ; {
		v := new(T)
		if err := dec.Decode(v); errors.Is(err, io.EOF) {
			return all, nil
		} else if err != nil {
			return nil, fmt.Errorf("reading the output of go list: %w", err)
		}
		all = append(all, v)
	}
}

func (l *Lister) goCommand(ctx context.Context, environ []string, args ...string) ([]byte, error) {
	cmd := exec.CommandContext(ctx, "go", args...)
	cmd.Dir = l.dir
	// go list keeps most of what it allocates, so collecting often is a quarter of its time for nothing.
	cmd.Env = slices.Concat([]string{"GOGC=400"}, cmd.Environ(), environ)
	var stderr strings.Builder
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	switch {
	case err == nil:
		return out, nil
	case ctx.Err() != nil:
		return nil, ctx.Err()
	case errors.Is(err, exec.ErrNotFound):
		return nil, errors.New("the go command is not on PATH; install Go from https://go.dev/dl")
	case stderr.Len() == 0:
		return nil, fmt.Errorf("go %s: %w", args[0], err)
	}
	return nil, explain(stderr.String())
}

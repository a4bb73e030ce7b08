package builds

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/graphvet/graphvet/internal/checker/disk"
	"github.com/graphvet/graphvet/internal/loader/golist"
)

var host = golist.Build{GOOS: "linux", GOARCH: "amd64", Tags: []string{"mine"}}

func newSolver() *Solver {
	return NewSolver(Config{Files: disk.Overlay(nil), Base: host, Implicit: func() []string { return []string{"go1.26", "goexperiment.always", "amd64.v1"} }})
}

func file(t *testing.T, s *Solver, dir, name, text string) *File {
	path := filepath.Join(dir, name)
	require.NoError(t, os.WriteFile(path, []byte(text), 0o666))
	return s.File(path)
}

func TestNearest(t *testing.T) {
	const none = "none"
	for _, c := range []struct{ name, text, want string }{
		{"a.go", "package p", ""},
		{"a.go", "//go:build cuda\npackage p", "-tags=cuda,mine"},
		{"a.go", "\ufeff// Copyright.\r\n\r\n//go:build cuda\r\n\r\npackage p", "-tags=cuda,mine"},
		{"a.go", "// +build cuda,!cpu\n\npackage p", "-tags=cuda,mine"},
		{"a.go", "//go:build (a && b) || c\npackage p", "-tags=c,mine"},
		{"a.go", "//go:build !mine\npackage p", "-tags="},
		{"a.go", "//go:build windows || cuda\npackage p", "-tags=cuda,mine"},
		{"a.go", "//go:build !unix\npackage p", "GOOS=windows"},
		{"a.go", "//go:build goexperiment.simd && go1.26\npackage p", "GOEXPERIMENT=simd"},
		{"a.go", "package p\nimport \"C\"", "CGO_ENABLED=1"},
		{"a.go", "package p\n//go:build late", ""},
		{"a_arm64.go", "package p", "GOARCH=arm64"},
		{"a_darwin_arm64_test.go", "//go:build cgo\npackage p", "GOOS=darwin GOARCH=arm64 CGO_ENABLED=1"},
		{"a_windows.go", "//go:build linux\npackage p", none},
		{"a.go", "//go:build go1.999\npackage p", none},
		{"a.go", "//go:build gccgo\npackage p", none},
		{"a.go", "//go:build ignore\npackage p", none},
		{"a.go", "//go:build !goexperiment.always\npackage p", none},
		{"a.go", "//go:build a && !a\npackage p", none},
	} {
		s, got := newSolver(), none
		if b, ok := s.Own(file(t, s, t.TempDir(), c.name, c.text)); ok {
			got = b.Settings(host)
		}
		assert.Equal(t, c.want, got, "%s: %s", c.name, c.text)
	}
}

func TestWiden(t *testing.T) {
	s, dir := newSolver(), t.TempDir()
	cuda := file(t, s, dir, "cuda.go", "//go:build cuda && !cpu\npackage p\nfunc Open()\nfunc (*T[P]) M()\nfunc init() {}")
	listing := &golist.Listing{Packages: map[string]*golist.Package{"p": {Dir: dir, IgnoredGoFiles: []string{"cuda.go", "other.go"}}}}
	from, _ := s.Own(cuda)
	for text, want := range map[string]bool{
		"//go:build nccl\npackage p\nfunc M()\nfunc init() {}": true,
		"//go:build cpu\npackage p":                            false,
		"//go:build rocm\npackage p\nvar Open int":             false,
		"//go:build rocm\npackage p\nfunc (T[Q]) M()":          false,
	} {
		s := newSolver()
		other := file(t, s, dir, "other.go", text)
		b, ok := s.Widen(listing, from, []*File{cuda}, []*File{other})
		assert.Equal(t, want, ok, text)
		assert.Equal(t, want, ok && s.Includes(b, cuda) && s.Includes(b, other), text)
	}
}

func TestNearestDropsAnAlternative(t *testing.T) {
	s, dir := newSolver(), t.TempDir()
	file(t, s, dir, "mine.go", "//go:build mine\npackage p\ntype Back int")
	web := file(t, s, dir, "web.go", "//go:build web\npackage p\ntype Back string")
	more := file(t, s, dir, "more.go", "//go:build more\npackage p\nvar Default Back")
	listing := &golist.Listing{Build: host, Packages: map[string]*golist.Package{
		"p": {Dir: dir, GoFiles: []string{"mine.go"}, IgnoredGoFiles: []string{"web.go", "more.go"}},
	}}
	for f, want := range map[*File]string{web: "-tags=web", more: "-tags=mine,more"} {
		b, _ := s.Nearest(listing, f)
		assert.Equal(t, want, b.Settings(host))
	}
}

func TestExcludedTags(t *testing.T) {
	for text, want := range map[string]string{
		"//go:build rocm":          "excluded",
		"//go:build windows":       "excluded",
		"//go:build rocm || cuda":  "-tags=cuda,mine",
		"//go:build mine && cuda":  "-tags=cuda,mine",
		"//go:build rocm && gccgo": "no build",
	} {
		s, got := newSolver(), "no build"
		s.Excluded = []string{"rocm", "windows", "mine"}
		f := file(t, s, t.TempDir(), "a.go", text+"\npackage p")
		if b, ok := s.Own(f); ok {
			got = b.Settings(host)
		}
		if s.IsExcluded(f) {
			got = "excluded"
		}
		assert.Equal(t, want, got, text)
	}
}

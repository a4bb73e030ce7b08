package csource_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/graphvet/graphvet/internal/checker/csource"
	"github.com/graphvet/graphvet/internal/checker/disk"
)

// newPackage writes a module in a folder m, and returns the native side of m/p.
func newPackage(t *testing.T, preamble string, files map[string]string) (p *csource.Package, at func(string) string) {
	root := t.TempDir()
	at = func(name string) string { return filepath.Join(root, "m", "p", filepath.FromSlash(name)) }
	files["../go.mod"] = "module m"
	for name, text := range files {
		require.NoError(t, os.MkdirAll(filepath.Dir(at(name)), 0o777))
		require.NoError(t, os.WriteFile(at(name), []byte(text), 0o666))
	}
	return csource.New(disk.Overlay(nil), at("."), [][]byte{[]byte(preamble)}), at
}

func TestSources(t *testing.T) {
	p, at := newPackage(t, "", map[string]string{
		"a.CU": "", "a.h": "", "._a.cu": "", "kernels/b.hip": "", "kernels/doc.go": "package kernels",
		"own/c.c": "", "own/c.go": "package own\nimport \"C\"", "testdata/d.cu": "",
	})
	names, unread := p.Sources()
	assert.Equal(t, []string{at("a.CU"), at("kernels/b.hip")}, names)
	assert.Empty(t, unread)
}

func TestFlagsAndIncludes(t *testing.T) {
	p, at := newPackage(t, `
		#cgo CFLAGS: -DA -D B=2 -I ${SRCDIR}/../include "-Imy headers" -I/usr/include
		#cgo windows CXXFLAGS: -DC -Iwin
		#cgo LDFLAGS: -DD`,
		map[string]string{"../include/a.h": "", "my headers/b.h": "", "win/c.h": "", "k/D.h": "", "d.h": ""})
	assert.Equal(t, map[string]string{"A": "", "B": "2"}, p.Defines)
	for name, want := range map[string]string{
		"a.h": "../include/a.h", "b.h": "my headers/b.h", "C.H": "win/c.h", "d.h": "d.h", `..\k\\D.h`: "k/D.h", "stdio.h": "", "win": "",
	} {
		got, ok := p.Find(at("k/k.cu"), name)
		if assert.Equal(t, want != "", ok, name) && ok {
			assert.Equal(t, at(want), got)
		}
	}
}

func TestPerThread(t *testing.T) {
	const macro = "#cgo CFLAGS: -DCUDA_API_PER_THREAD_DEFAULT_STREAM"
	for _, c := range []struct {
		preamble, recipe, text string
		kernel, cgo            bool // whether it holds for k.cu, and for the files that cgo compiles
	}{
		{"", "p.go", "//go:generate nvcc --default-stream per-thread -c k.cu", true, false},
		{"", "p.go", "//go:generate nvcc --default-stream per-thread -c other.cu", false, false},
		{"", "p.go", "// nvcc --default-stream per-thread\n//go:generate make", false, false},
		{"", "../gen.go", "//go:generate nvcc -default-stream=per-thread -c p/k.cu", true, false},
		{"", "Makefile", "FLAGS = -O3 \\\r\n --default-stream per-thread\r\nk.o: k.cu\r\n\tnvcc $(FLAGS) -c k.cu", true, false},
		{"", "Makefile", "FLAGS = -O3 # --default-stream per-thread", false, false},
		{"", "Makefile", "FLAGS = --default-stream legacy", false, false},
		{"", "../rules.mk", "%.o: %.cu\n\t$(NVCC) -DCUDA_API_PER_THREAD_DEFAULT_STREAM -c $<", true, false},
		{"", "../Makefile", "export CGO_CFLAGS += -DCUDA_API_PER_THREAD_DEFAULT_STREAM", false, true},
		{"", "../scripts/build.sh", `hipcc -fgpu-default-stream=per-thread "${dir}/$name.cu"`, true, false},
		{"", "build.bat", "rem nvcc --default-stream per-thread", false, false},
		{"", "build.bat", "nvcc --default-stream ^\r\n per-thread p\\k.cu", true, false},
		{"", "../CMakeLists.txt", `target_compile_options(k PRIVATE "--default-stream;per-thread")`, true, false},
		{"", "../../Makefile", "FLAGS = --default-stream per-thread", false, false},
		{"", "README.md", "nvcc --default-stream per-thread", false, false},
		{macro, "Makefile", "", true, true},
		{macro, "Makefile", "k.o: k.cu\n\tnvcc -c $<", false, true},
	} {
		p, at := newPackage(t, c.preamble, map[string]string{c.recipe: c.text, "k.cu": ""})
		assert.Equal(t, c.kernel, p.PerThread(at("k.cu")), "%s: %s", c.recipe, c.text)
		assert.Equal(t, c.cgo, p.PerThread(at("p.go")), "%s: %s", c.recipe, c.text)
		assert.Equal(t, c.cgo, p.PerThread(at("shim.c")), "%s: %s", c.recipe, c.text)
	}
}

package main

import (
	"cmp"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// TestCases runs both twins of each fixture in testdata/cases. Its comment may have these lines:
//
//	args: ARGS    instead of ./...
//	env: K=V
//	dir: FOLDER   where to run
//	status: N     of the fixed twin, instead of 0; that of the faulty one is 3
//	stderr: TEXT  standard error has the text; it has no line that is not expected so
//	fixed stderr: TEXT  the same, for the fixed twin alone
//	vet: same     go vet finds the same
//	needs: cgo    go vet needs a C compiler for it
func TestCases(t *testing.T) {
	names, err := filepath.Glob("testdata/cases/*.txtar")
	require.NoError(t, err)
	require.NotEmpty(t, names)
	for _, name := range names {
		name = strings.TrimSuffix(filepath.Base(name), ".txtar")
		for _, keep := range twins() {
			t.Run(name+"/"+map[twin]string{faulty: "faulty", fixed: "fixed"}[keep], func(t *testing.T) {
				t.Parallel()
				runCase(t, "cases/"+name, keep)
			})
		}
	}
}

func runCase(t *testing.T, name string, keep twin) {
	head := map[string][]string{}
	for line := range strings.Lines(string(parse(t, name).Comment)) {
		if key, value, ok := strings.Cut(strings.TrimSpace(line), ": "); ok {
			head[key] = append(head[key], value)
		}
	}
	one := func(key, fallback string) string { return cmp.Or(strings.Join(head[key], ""), fallback) }

	m := newModule(t, name, keep)
	m.env, m.dir = append(m.env, head["env"]...), filepath.Join(m.root, one("dir", "."))
	if head["needs"] != nil && strings.TrimSpace(m.run("go", "env", "CGO_ENABLED").stdout) != "1" {
		t.Skip("there is no C compiler")
	}
	args, status := strings.Fields(one("args", "./...")), one("status", "0")
	if keep == faulty {
		require.NotEmpty(t, m.want)
		status = "3"
	} else {
		head["stderr"] = append(head["stderr"], head["fixed stderr"]...)
	}

	r := m.graphvet(args...)
	assert.ElementsMatch(t, m.want, m.findings(r.stdout), r)
	assert.Equal(t, status, strconv.Itoa(r.status), r)
	for _, text := range head["stderr"] {
		assert.Contains(t, r.stderr, text)
	}
	for line := range strings.Lines(r.stderr) {
		assert.True(t, slices.ContainsFunc(head["stderr"], func(text string) bool { return strings.Contains(line, text) }), "unexpected: %s", line)
	}
	if testing.Short() {
		return
	}
	assert.Equal(t, r, m.graphvet(args...), "a rerun, from the cache")
	if head["vet"] != nil {
		r := m.vet(args...)
		assert.ElementsMatch(t, m.want, m.findings(r.stderr), r)
		assert.Equal(t, keep == faulty, r.status != 0, r)
	}
}

func TestCRLFAndBOM(t *testing.T) {
	t.Parallel()
	for _, name := range []string{"tag", "cgo-off", "tests"} {
		m := newModule(t, "cases/"+name, faulty)
		require.NoError(t, fs.WalkDir(os.DirFS(m.root), ".", func(path string, _ fs.DirEntry, err error) error {
			if strings.HasSuffix(path, ".go") {
				m.write(path, "\ufeff"+strings.ReplaceAll(m.read(path), "\n", "\r\n"))
			}
			return err
		}))
		m.env = append(m.env, "CGO_ENABLED=0")
		r := m.graphvet("./...")
		assert.ElementsMatch(t, m.want, m.findings(r.stdout), r)
		assert.NotContains(t, r.stderr, "incomplete")
	}
}

func TestLeftOutFilesAreNamedWhenNotAnalysed(t *testing.T) {
	t.Parallel()
	for name, settings := range map[string]string{"tag": "-tags=cuda", "goos": "GOOS=windows", "cgo-off": "CGO_ENABLED=1"} {
		m := newModule(t, "cases/"+name, faulty)
		m.env = append(m.env, "GOOS=linux", "CGO_ENABLED=0")
		for _, format := range []string{"text", "json", "sarif", "github"} {
			r := m.graphvet("-all-builds=false", "-format="+format, "./...")
			assert.Equal(t, 4, r.status, r)
			assert.Regexp(t, `gpu.gpu\w*\.go:1: this file may use CUDA, but was not analysed: .*; `+settings+` brings it in`, r.stderr)
			assert.Equal(t, format == "sarif" || format == "github", strings.Contains(r.stdout, "brings it in"), r)
		}
		r := m.graphvet("-all-builds=false", "-allow-incomplete", "./...")
		assert.Equal(t, 0, r.status, r)
		assert.Contains(t, r.stderr, "brings it in")
	}
}

func TestLimitOfBuildsIsSaid(t *testing.T) {
	t.Parallel()
	m := newModule(t, "cases/plain", fixed)
	for i := range 9 {
		m.write(fmt.Sprintf("app/v%d.go", i), fmt.Sprintf("//go:build v%d\n\npackage app\n\nconst symbol = \"cudaGraphLaunch\"\n", i))
	}
	r := m.graphvet("./...")
	assert.Equal(t, 4, r.status, r)
	assert.Equal(t, 8, strings.Count(r.stderr, "also analysed"), r)
	assert.Contains(t, r.stderr, "the limit of 8 further builds was reached; -tags=v8 brings it in")
}

func TestUnreadableFileIsAnError(t *testing.T) {
	t.Parallel()
	m := newModule(t, "cases/plain", fixed)
	if err := os.Symlink("nowhere", filepath.Join(m.root, "app", "lost.go")); err != nil {
		t.Skip("no symbolic links:", err)
	}
	r := m.graphvet("./...")
	assert.Contains(t, []int{1, 4}, r.status, r)
	assert.Contains(t, r.stderr, "lost.go")
}

func TestInventoryNamesRemoteUsers(t *testing.T) {
	t.Parallel()
	m := newModule(t, "cases/tag-on-goroutines", fixed)
	m.write("app/app.go", strings.NewReplacer("go lib", "lib", "lib.Around(s)", "").Replace(m.read("app/app.go")))
	assert.Equal(t, result{}, m.graphvet("./..."))
	assert.Regexp(t, `app.go:1: .* some layers above CUDA; -tags=fast brings it in`, m.graphvet("inventory", "./...").stdout)
}

func TestABrokenTagIsSummedUpAndNamed(t *testing.T) {
	t.Parallel()
	m := newModule(t, "cases/tag-excluded", fixed)
	var broken strings.Builder
	for i := range 300 {
		fmt.Fprintf(&broken, "func F%d() { missing%d() }\n", i, i%50)
	}
	m.write("app/rocm.go", m.read("app/rocm.go")+broken.String())
	for _, args := range []string{"-format=github ./...", "inventory ./..."} {
		r := m.graphvet(strings.Fields(args)...)
		assert.Contains(t, r.stdout, "the build with -tags=rocm has errors in 301 places")
		assert.Less(t, strings.Count(r.stdout+r.stderr, "\n"), 30, r)
	}
	assert.Contains(t, m.graphvet("./...").stderr, "-exclude-tags")
}

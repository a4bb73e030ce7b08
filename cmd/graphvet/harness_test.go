package main

import (
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/tools/txtar"
)

// tool is the built command.
var tool string

func TestMain(m *testing.M) {
	flag.Parse()
	os.Exit(withTool(m))
}

func withTool(m *testing.M) int {
	dir, err := os.MkdirTemp("", "graphvet")
	if err != nil {
		fmt.Println(err)
		return 1
	}
	defer os.RemoveAll(dir)
	os.Setenv("GRAPHVET_CACHE", filepath.Join(dir, "cache"))
	tool = filepath.Join(dir, "graphvet.exe")
	if out, err := exec.Command("go", "build", "-o", tool, ".").CombinedOutput(); err != nil {
		fmt.Printf("go build: %v\n%s", err, out)
		return 1
	}
	return m.Run()
}

// A twin is the mark of the lines that only one of a fixture's two programs has.
type twin byte

const (
	faulty twin = '-'
	fixed  twin = '+'
)

// twins leaves the fixed one out of a short run.
func twins() []twin {
	if testing.Short() {
		return []twin{faulty}
	}
	return []twin{faulty, fixed}
}

// A module is a fixture on disk.
type module struct {
	t    *testing.T
	root string
	dir  string // where commands run
	env  []string
	want []string // file:line rule, for each "// want rule"
}

func parse(t *testing.T, name string) *txtar.Archive {
	archive, err := txtar.ParseFile(filepath.Join("testdata", name+".txtar"))
	require.NoError(t, err)
	return archive
}

// newModule writes one twin of a fixture, into a folder with a space in its name.
func newModule(t *testing.T, name string, keep twin) *module {
	m := emptyModule(t)
	files := map[string]string{}
	own := parse(t, name).Files
	if !slices.ContainsFunc(own, func(f txtar.File) bool { return strings.HasSuffix(f.Name, "go.mod") }) {
		own = append(parse(t, "common").Files, own...)
	}
	for _, f := range own {
		files[f.Name] = string(f.Data)
	}
	for name, text := range files {
		var lines []string
		for line := range strings.Lines(text) {
			if mark := twin(line[0]); mark == keep {
				line = line[1:]
			} else if mark == faulty || mark == fixed {
				continue
			}
			lines = append(lines, line)
			if _, rule, ok := strings.Cut(line, "// want "); ok {
				m.want = append(m.want, fmt.Sprintf("%s:%d %s", name, len(lines), strings.TrimSpace(rule)))
			}
		}
		m.write(name, strings.Join(lines, ""))
	}
	return m
}

func emptyModule(t *testing.T) *module {
	temp, err := filepath.EvalSymlinks(t.TempDir())
	require.NoError(t, err)
	root := filepath.Join(temp, "my code")
	require.NoError(t, os.Mkdir(root, 0o777))
	return &module{t: t, root: root, dir: root, env: []string{"GOFLAGS=", "GOPROXY=off", "GOTOOLCHAIN=local", "GOWORK="}}
}

func (m *module) path(name string) string { return filepath.Join(m.root, filepath.FromSlash(name)) }

func (m *module) write(name, text string) {
	path := m.path(name)
	require.NoError(m.t, os.MkdirAll(filepath.Dir(path), 0o777))
	require.NoError(m.t, os.WriteFile(path, []byte(text), 0o666))
}

func (m *module) read(name string) string {
	data, err := os.ReadFile(m.path(name))
	require.NoError(m.t, err)
	return string(data)
}

type result struct {
	stdout, stderr string
	status         int
}

func (r result) String() string {
	return fmt.Sprintf("exit status %d\nstdout:\n%s\nstderr:\n%s", r.status, r.stdout, r.stderr)
}

func (m *module) run(name string, args ...string) result {
	cmd := exec.CommandContext(m.t.Context(), name, args...)
	cmd.Dir = m.dir
	cmd.Env = append(cmd.Environ(), m.env...)
	var stdout, stderr strings.Builder
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	if err := cmd.Run(); !errors.As(err, new(*exec.ExitError)) {
		require.NoError(m.t, err)
	}
	return result{stdout.String(), stderr.String(), cmd.ProcessState.ExitCode()}
}

func (m *module) graphvet(args ...string) result { return m.run(tool, args...) }

func (m *module) vet(args ...string) result {
	return m.run("go", append([]string{"vet", "-vettool=" + tool}, args...)...)
}

var findingLine = regexp.MustCompile(`(?m)^(.+\.go):(\d+)(?::\d+)?: .* \[([a-z-]+)\]$`)

// findings returns the findings in some output, in the form of m.want.
func (m *module) findings(output string) []string {
	var found []string
	for _, match := range findingLine.FindAllStringSubmatch(output, -1) {
		path := match[1]
		if !filepath.IsAbs(path) {
			path = filepath.Join(m.dir, path)
		}
		name, err := filepath.Rel(m.root, path)
		require.NoError(m.t, err)
		found = append(found, fmt.Sprintf("%s:%s %s", filepath.ToSlash(name), match[2], match[3]))
	}
	return found
}

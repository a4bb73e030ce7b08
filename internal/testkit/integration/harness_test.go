//go:build linux

package integration

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/tools/txtar"
)

const module = "github.com/graphvet/graphvet"

var (
	root    string // of this module
	scratch string // lasts for all tests
	bin     string // the programs that tests build; first in PATH
)

func TestMain(m *testing.M) {
	if err := setUp(); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	defer os.RemoveAll(scratch)
	m.Run()
}

func setUp() (err error) {
	if root, err = filepath.Abs("../../.."); err != nil {
		return err
	}
	if scratch, err = os.MkdirTemp("", "graphvet-integration-"); err != nil {
		return err
	}
	bin = filepath.Join(scratch, "bin")
	for _, name := range []string{"GIT_DIR", "GIT_INDEX_FILE", "GIT_WORK_TREE"} {
		err = errors.Join(err, os.Unsetenv(name))
	}
	for name, value := range map[string]string{
		"PATH":    bin + string(filepath.ListSeparator) + os.Getenv("PATH"),
		"GOBIN":   bin,
		"GOFLAGS": "-buildvcs=false", "GOWORK": "off",
		"GRAPHVET_CACHE": filepath.Join(scratch, "graphvet-cache"),
		"GOPLSCACHE":     filepath.Join(scratch, "gopls-cache"), "GOLANGCI_LINT_CACHE": filepath.Join(scratch, "lint-cache"),
		"GIT_CONFIG_GLOBAL": os.DevNull, "GIT_AUTHOR_NAME": "test", "GIT_AUTHOR_EMAIL": "test@example.com",
		"GIT_COMMITTER_NAME": "test", "GIT_COMMITTER_EMAIL": "test@example.com",
	} {
		err = errors.Join(err, os.Setenv(name, value))
	}
	return err
}

// cached lets the build cache serve every temporary copy of the same code. It is
// not for findings in cgo files, which would then name the first copy.
const cached = "GOFLAGS=-trimpath -buildvcs=false"

func heavy(t *testing.T) {
	t.Helper()
	if testing.Short() {
		t.Skip("builds large programs, and needs the network once")
	}
}

// folder is a place to run commands in, with additions to the environment.
type folder struct {
	t   *testing.T
	dir string
	env []string
}

// try runs a shell script, and returns all that it prints and its exit status.
func (f folder) try(script string) (string, int) {
	f.t.Helper()
	cmd := exec.CommandContext(f.t.Context(), "sh", "-ec", script)
	cmd.Dir = f.dir
	cmd.Env = append(cmd.Environ(), f.env...)
	out, err := cmd.CombinedOutput()
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		return string(out), exit.ExitCode()
	}
	require.NoError(f.t, err)
	return string(out), 0
}

func (f folder) expect(status int, script string) string {
	f.t.Helper()
	out, got := f.try(script)
	require.Equal(f.t, status, got, "%s\n%s", script, out)
	return out
}

func (f folder) run(script string) string {
	f.t.Helper()
	return f.expect(0, script)
}

func (f folder) with(env ...string) folder {
	f.env = slices.Concat(f.env, env)
	return f
}

func (f folder) path(name string) string { return filepath.Join(f.dir, name) }

func (f folder) read(name string) string {
	f.t.Helper()
	data, err := os.ReadFile(f.path(name))
	require.NoError(f.t, err)
	return string(data)
}

func (f folder) write(name, text string) {
	f.t.Helper()
	require.NoError(f.t, os.MkdirAll(filepath.Dir(f.path(name)), 0o777))
	require.NoError(f.t, os.WriteFile(f.path(name), []byte(text), 0o666))
}

func empty(t *testing.T) folder { return folder{t: t, dir: t.TempDir()} }

func checkout(t *testing.T) folder { return folder{t: t, dir: root} }

// once returns a function that builds something for the first test that needs it.
func once(build func(*testing.T)) func(*testing.T) {
	var o sync.Once
	var built bool
	return func(t *testing.T) {
		t.Helper()
		o.Do(func() { build(t); built = true })
		require.True(t, built, "the build failed in an earlier test")
	}
}

var needGraphvet = once(func(t *testing.T) { checkout(t).run("go install ./cmd/graphvet") })

var wantComment = regexp.MustCompile(`// want ([a-z-]+)`)

// project unpacks the faulty module, and lists its findings as "file:line rule".
func project(t *testing.T) (p folder, files, want []string) {
	t.Helper()
	needGraphvet(t)
	archive, err := txtar.ParseFile("testdata/project.txt")
	require.NoError(t, err)
	p = empty(t)
	p.dir = p.path("my project")
	for _, file := range archive.Files {
		p.write(file.Name, string(file.Data))
		files = append(files, file.Name)
		for i, line := range strings.Split(string(file.Data), "\n") {
			if m := wantComment.FindStringSubmatch(line); m != nil {
				want = append(want, fmt.Sprintf("%s:%d %s", file.Name, i+1, m[1]))
			}
		}
	}
	return p, files, want
}

// cleanProject is the project without the files that have findings.
func cleanProject(t *testing.T) folder {
	t.Helper()
	p, _, _ := project(t)
	p.run("rm -r native shim engine/probe.go engine/race.go engine/fixable.go")
	return p
}

var findingLine = regexp.MustCompile(`(?m)^(\S.*?\.go):(\d+)(?::\d+)?: .* \[([a-z-]+)\](?: \(graphvet\))?$`)

// findings reads vet-style lines as "file:line rule".
func (f folder) findings(output string) []string {
	var found []string
	for _, m := range findingLine.FindAllStringSubmatch(output, -1) {
		found = append(found, filepath.Clean(strings.TrimPrefix(m[1], f.dir+"/"))+":"+m[2]+" "+m[3])
	}
	return found
}

func without(list []string, parts ...string) []string {
	return slices.DeleteFunc(slices.Clone(list), func(s string) bool {
		return slices.ContainsFunc(parts, func(part string) bool { return strings.Contains(s, part) })
	})
}

// blocks returns the fenced code of one language in a text in Markdown.
func blocks(markdown, language string) []string {
	var found []string
	for _, m := range regexp.MustCompile("(?ms)^```"+language+"\n(.*?)^```$").FindAllStringSubmatch(markdown, -1) {
		found = append(found, m[1])
	}
	return found
}

package main

import (
	"encoding/json"
	"maps"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// The key of vet's cache does not tell a silent run on a dependency from a run
// for findings, so the first could stand in for the second.
func TestVetCacheHidesNothing(t *testing.T) {
	if testing.Short() {
		t.Skip("runs go vet twenty times")
	}
	const user = "package user\n\nimport _ \"example.com/m/app\"\n"
	for name, files := range map[string]map[string]string{
		"no tests":        {},
		"own tests":       {"app/app_test.go": "package app\n"},
		"external tests":  {"app/app_test.go": "package app_test\n"},
		"left-out tests":  {"app/app_test.go": "//go:build slow\n\npackage app\n"},
		"rebuilt by test": {"gpu/in_test.go": "package gpu\n\nconst InTest = 1\n", "gpu/out_test.go": "package gpu_test\n\nimport _ \"example.com/m/app\"\n"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			m := newModule(t, "cases/plain", faulty)
			m.write("user/user.go", user)
			for name, text := range files {
				m.write(name, text)
			}
			m.vet("./user")
			for _, pattern := range []string{"./app", "./app", "./..."} {
				r := m.vet(pattern)
				assert.Equal(t, m.want, m.findings(r.stderr), r)
				assert.NotZero(t, r.status)
			}
		})
	}
}

// vetTree decodes the objects that go vet -json prints, one for each package.
func vetTree(t *testing.T, output string) map[string]map[string][]map[string]any {
	tree := map[string]map[string][]map[string]any{}
	for dec := json.NewDecoder(strings.NewReader(output)); dec.More(); {
		var part map[string]map[string][]map[string]any
		require.NoError(t, dec.Decode(&part), output)
		maps.Copy(tree, part)
	}
	return tree
}

func TestJSONIsTheSameBothWays(t *testing.T) {
	t.Parallel()
	for _, name := range []string{"cases/tests", "fixable"} {
		m := newModule(t, name, faulty)
		own, vet := m.graphvet("-json", "./..."), m.vet("-json", "./...")
		require.Zero(t, own.status, own)
		require.Zero(t, vet.status, vet)
		got, want := vetTree(t, own.stdout), vetTree(t, vet.stdout)
		for _, tree := range []map[string]map[string][]map[string]any{got, want} {
			for _, analyzers := range tree {
				for _, d := range analyzers["graphvet"] {
					delete(d, "end") // the standalone command reports points
				}
			}
		}
		assert.Equal(t, want, got)

		first := got["example.com/m/app"]["graphvet"][0]
		if name == "fixable" {
			assert.Equal(t, "capture-thread", first["category"])
			assert.NotEmpty(t, first["suggested_fixes"])
		} else {
			assert.Equal(t, "capture-probe", first["category"])
			assert.NotEmpty(t, first["related"])
		}
	}
}

// ways are the two ways to run the command, which take the same flags.
var ways = map[string]func(*module, ...string) result{"standalone": (*module).graphvet, "vet": (*module).vet}

func TestRuleFlags(t *testing.T) {
	for way, run := range ways {
		t.Run(way, func(t *testing.T) {
			t.Parallel()
			m := newModule(t, "fixable", faulty)
			for flag, want := range map[string][]string{
				"-enable=capture-thread":  m.want,
				"-disable=capture-thread": nil,
			} {
				r := run(m, flag, "./...")
				assert.Equal(t, want, m.findings(r.stdout+r.stderr), r)
				assert.Equal(t, want != nil, r.status != 0, r)
			}
			r := run(m, "-enable=capture-treat", "./...")
			assert.NotZero(t, r.status)
			assert.Contains(t, r.stderr, "capture-leak")
		})
	}
}

func TestFixAndDiff(t *testing.T) {
	for way, run := range ways {
		t.Run(way, func(t *testing.T) {
			t.Parallel()
			m := newModule(t, "fixable", faulty)
			before := m.read("app/app.go")

			// Nothing is fixed in a package that was not asked for, and that run hides nothing from the next.
			m.write("user/user.go", "package user\n\nimport _ \"example.com/m/app\"\n")
			run(m, "-fix", "./user")
			run(m, "-fix", "-diff", "./user")
			r := run(m, "-fix", "-diff", "./app")
			assert.Contains(t, r.stdout, "+\truntime.LockOSThread()")
			assert.NotZero(t, r.status)
			require.Equal(t, before, m.read("app/app.go"))

			r = run(m, "-fix", "./app")
			assert.Zero(t, r.status, r)
			assert.Equal(t, newModule(t, "fixable", fixed).read("app/app.go"), strings.ReplaceAll(m.read("app/app.go"), " // want capture-thread", ""))
			assert.Equal(t, result{}, run(m, "./..."))
		})
	}
}

func TestVetWithANewerGo(t *testing.T) {
	t.Parallel()
	m := emptyModule(t)
	m.env = append(m.env, "GOVERSION=go1.999.0") // as the go command sets it for its tools
	r := m.graphvet("-V=full")
	assert.Equal(t, 1, r.status)
	assert.Regexp(t, `^graphvet: the go command is go1.999, .*; install graphvet again with go1.999 or later\n$`, r.stderr)
}

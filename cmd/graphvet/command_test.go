package main

import (
	"encoding/json"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestShortMessages(t *testing.T) {
	const goMod = "module example.com/m\n\ngo 1.26\n"
	for name, c := range map[string]struct {
		goMod, args, env, want string
	}{
		"no go.mod":         {"", "./...", "", `no go.mod in .*my code or above it; .*go mod init`},
		"no match":          {goMod, "./empty/...", "", `"./empty/..." matches no packages; check the pattern`},
		"one has no match":  {goMod, "./app example.com/m/ap/...", "", `"example.com/m/ap/..." matches no packages`},
		"no folder":         {goMod, "./absent", "", `absent.*; check the pattern`},
		"no files":          {goMod, ".", "", `no Go files in .*; check the pattern, or use \./\.\.\.`},
		"mistyped command":  {goMod, "invetory ./...", "", `invetory.*; check the pattern`},
		"newer go.mod":      {"module example.com/m\n\ngo 1.999\n", "./...", "", `go.mod requires Go 1.999, but the go command is .*install graphvet again`},
		"no go command":     {goMod, "./...", "PATH=", `the go command is not on PATH`},
		"no folder for -C":  {goMod, "-C absent ./...", "", `-C: .*absent is not a folder`},
		"no baseline there": {goMod, "-baseline absent.json ./...", "", `absent.json`},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			m := emptyModule(t)
			m.write("app/app.go", "package app\n")
			m.write("empty/README", "")
			if c.goMod != "" {
				m.write("go.mod", c.goMod)
			}
			m.env = append(m.env, strings.Fields(c.env)...)
			r := m.graphvet(strings.Fields(c.args)...)
			assert.Equal(t, 1, r.status, r)
			assert.Empty(t, r.stdout)
			assert.Regexp(t, `^graphvet: .*`+c.want+`.*\n$`, r.stderr)
		})
	}
}

func TestBadUsage(t *testing.T) {
	t.Parallel()
	m := emptyModule(t)
	for args, want := range map[string]string{
		"":                                "Usage:",
		"-bogus ./...":                    "not defined: -bogus",
		"./... -json":                     "flag -json must come before the packages",
		"-format=xml ./...":               "text, json, sarif and github",
		"-json -format=sarif ./...":       "different formats",
		"-fix -json ./...":                "cannot be used with -json",
		"-baseline=a -write-baseline=b .": "cannot be used with -baseline",
		"-debug=all ./...":                "ir, trace and why",
		"-debug=why -json ./...":          "instead of findings",
		"inventory -fix ./...":            "not defined: -fix",
		"explain bogus":                   "capture-leak",
		"explain a b":                     "one rule",
		"help bogus":                      `no help on "bogus"`,
		"version 2":                       "no arguments",
		"gopls bogus":                     "install",
	} {
		r := m.graphvet(strings.Fields(args)...)
		assert.Equal(t, 2, r.status, args)
		assert.Contains(t, r.stderr, want, args)
	}
}

func TestHelpAndVersion(t *testing.T) {
	t.Parallel()
	m := emptyModule(t)
	for args, want := range map[string]string{
		"help":                 "-allow-incomplete",
		"-h":                   "Exit status:",
		"-json -h":             "Exit status:",
		"help inventory":       "Usage: graphvet inventory",
		"inventory -h":         "Usage: graphvet inventory",
		"help explain":         "Usage: graphvet explain",
		"help version":         "Usage: graphvet version",
		"help gopls":           "gopls install",
		"help test":            "graphvet test",
		"help run":             "graphvet run",
		"help capture-leak":    "capture-leak",
		"explain":              "graph-race",
		"explain capture-leak": "capture-leak",
		"version":              runtime.Version(),
		"-V=full":              "buildID=",
	} {
		r := m.graphvet(strings.Fields(args)...)
		assert.Zero(t, r.status, args)
		assert.Contains(t, r.stdout, want, args)
		assert.Empty(t, r.stderr, args)
	}
}

func TestFormats(t *testing.T) {
	t.Parallel()
	m := newModule(t, "cases/plain", faulty)
	m.dir = t.TempDir()
	for format, want := range map[string]string{
		"text":   `^app.app\.go:7:2: [^\n]* \[capture-probe\]\n$`,
		"github": `^::error file=app/app\.go,line=7`,
		"sarif":  `"ruleId": "capture-probe"`,
	} {
		r := m.graphvet("-C", m.root, "-format", format, "./...")
		assert.Equal(t, 3, r.status, r)
		assert.Regexp(t, want, r.stdout)
	}
}

func TestBaseline(t *testing.T) {
	t.Parallel()
	m := newModule(t, "cases/plain", faulty)
	source := m.read("app/app.go")
	r := m.graphvet("-write-baseline", "known.json", "./...")
	require.Equal(t, result{stderr: "graphvet: recorded 1 finding in known.json\n"}, r)
	assert.Equal(t, result{}, m.graphvet("-baseline", "known.json", "./..."))

	// A run on other packages neither drops the entry nor calls it stale.
	m.graphvet("-write-baseline", "known.json", "./gpu")
	assert.Equal(t, result{}, m.graphvet("-baseline", "known.json", "./gpu"))

	m.write("app/more.go", strings.ReplaceAll(source, "Record", "Again"))
	r = m.graphvet("-baseline", "known.json", "./...")
	assert.Equal(t, []string{"app/more.go:7 capture-probe"}, m.findings(r.stdout))
	assert.Equal(t, 3, r.status)

	m.write("app/app.go", "package app\n")
	assert.Contains(t, m.graphvet("-baseline", "known.json", "./...").stderr, "1 finding in known.json no longer found")
}

func TestInventory(t *testing.T) {
	t.Parallel()
	m := newModule(t, "fixable", fixed)
	m.write("app/fast.go", "//go:build fast\n\npackage app\n\nimport \"example.com/m/gpu\"\n\nfunc Fast(s gpu.Stream) { s.Begin(); s.End() }\n")
	m.write("app/next.go", "//go:build go1.999\n\npackage app\n\nconst symbol = \"cudaGraphLaunch\"\n")

	// The binding is listed though it is outside the pattern.
	r := m.graphvet("inventory", "./app")
	require.Zero(t, r.status, r)
	assert.Regexp(t, `Bindings: 3\n  gpu.gpu\.go:\d+:\d+ +begin +symbol +cudaStreamBeginCapture\n`, r.stdout)
	assert.Regexp(t, `app.app\.go:12:2 +Record +global mode +pinned\n`, r.stdout)
	assert.Regexp(t, `app.fast\.go:7:27 +Fast +relaxed mode +not pinned\n`, r.stdout)
	assert.Regexp(t, `Further builds analysed: 1\n  -tags=fast\n\nSkipped: 1\n  app.next\.go:1: `, r.stdout)

	r = m.graphvet("inventory", "-json", "./app")
	require.Zero(t, r.status, r)
	var got struct {
		Version                     int
		Builds                      []string
		Bindings, Captures, Skipped []map[string]any
	}
	require.NoError(t, json.Unmarshal([]byte(r.stdout), &got))
	assert.Equal(t, 1, got.Version)
	assert.Equal(t, []string{"-tags=fast"}, got.Builds)
	require.Len(t, got.Bindings, 3)
	assert.Equal(t, []any{"cudaStreamBeginCapture"}, got.Bindings[0]["calls"])
	fast := slices.IndexFunc(got.Captures, func(c map[string]any) bool { return c["function"] == "Fast" })
	require.GreaterOrEqual(t, fast, 0)
	assert.Subset(t, got.Captures[fast], map[string]any{
		"package": "example.com/m/app", "file": filepath.Join(m.root, "app", "fast.go"), "line": 7.0, "column": 27.0,
		"build": "-tags=fast", "function": "Fast", "mode": "relaxed", "pinned": false,
	})
	require.Len(t, got.Skipped, 1)
	assert.Equal(t, "left-out", got.Skipped[0]["kind"])
}

func TestInventoryOfNothingHasEmptyLists(t *testing.T) {
	t.Parallel()
	m := newModule(t, "cases/plain", fixed)
	m.write("other/other.go", "package other\n")
	assert.JSONEq(t, `{"version": 1, "bindings": [], "captures": [], "builds": [], "skipped": []}`, m.graphvet("inventory", "-json", "./other").stdout)
}

func TestALineDirectiveStopsNoOtherFix(t *testing.T) {
	t.Parallel()
	m := newModule(t, "fixable", faulty)
	generated := strings.Replace(m.read("app/app.go"), "func Record", "//line template.go:100\nfunc Generated", 1)
	m.write("app/generated.go", generated)
	r := m.graphvet("-fix", "./...")
	assert.Equal(t, 3, r.status, r)
	assert.Equal(t, []string{"app/template.go:101 capture-thread"}, m.findings(r.stdout), r)
	assert.Contains(t, m.read("app/app.go"), "runtime.LockOSThread()")
	assert.Equal(t, generated, m.read("app/generated.go"))
}

func TestWhatFixLeavesIsReportedAtItsNewLine(t *testing.T) {
	t.Parallel()
	m := newModule(t, "fixable", faulty)
	m.write("app/app.go", strings.Replace(m.read("app/app.go"), "s.End()", "s.Sync()\n\ts.End()", 1))
	r := m.graphvet("-fix", "./...")
	assert.Equal(t, 3, r.status, r)
	assert.Equal(t, []string{"app/app.go:14 capture-probe"}, m.findings(r.stdout), r)
}

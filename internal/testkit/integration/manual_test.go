//go:build linux

package integration

import (
	"fmt"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/graphvet/graphvet/internal/command/report/explain"
	"github.com/graphvet/graphvet/internal/ruleid"
)

// Each faulty example in docs/rules.md has findings of its rule and no other,
// and each fixed one has none.
func TestRuleExamples(t *testing.T) {
	p := cleanProject(t)
	p.write("go.mod", checkout(t).read("go.mod"))
	p.write("go.sum", checkout(t).read("go.sum"))
	p.with("ROOT=" + root).run(`go mod edit -module example.com/infer -require ` + module + `@v0.0.0 -replace "` + module + `=$ROOT"`)
	want := map[string]bool{}
	for _, id := range ruleid.All() {
		if id == ruleid.BufferRace {
			continue // only the watcher reports it
		}
		rule, _ := explain.Lookup(id)
		examples := blocks(rule.Markdown, "go")
		require.Len(t, examples, 2, id)
		for i, twin := range []string{"faulty", "fixed"} {
			src := "package example\n\n"
			for _, path := range []string{"runtime", "sync", "example.com/infer/gpu", module + "/lockedgraph"} {
				if regexp.MustCompile(`\b` + path[strings.LastIndex(path, "/")+1:] + `\.[A-Z]`).MatchString(examples[i]) {
					src += fmt.Sprintf("import %q\n\n", path)
				}
			}
			p.write(twin+"/"+id+"/example.go", src+examples[i])
		}
		if id != ruleid.BufferRace { // the watcher's alone
			want["faulty/"+id+" "+id] = true
		}
	}
	require.Empty(t, p.run("gofmt -l faulty fixed && go build ./faulty/... ./fixed/..."))
	out := p.expect(3, "graphvet ./...")
	got := map[string]bool{}
	for _, f := range p.findings(out) {
		got[regexp.MustCompile(`/example.go:\d+`).ReplaceAllString(f, "")] = true
	}
	require.Equal(t, want, got, out)
}

func TestCommandsOfTheEditorsPage(t *testing.T) {
	heavy(t)
	p := cleanProject(t)
	page := checkout(t).read("docs/editors.md")
	var out string
	for _, script := range blocks(page, "sh") {
		out += p.run(script)
	}
	// The installer prints the page's settings, with the full path.
	for _, language := range []string{"json", "lua", "toml"} {
		for line := range strings.Lines(blocks(page, language)[0]) {
			require.Contains(t, out, strings.ReplaceAll(line, "graphvet-gopls", bin+"/graphvet-gopls"))
		}
	}
}

// followCIPage runs the commands of docs/ci.md on a project without findings.
func followCIPage(t *testing.T) folder {
	heavy(t)
	p := cleanProject(t).with(cached)
	clone(t, p.path("third_party/graphvet"))
	p.run("git init -q && git add . && git commit -qm start")
	for _, script := range blocks(checkout(t).read("docs/ci.md"), "sh") {
		// "golangci-lint custom" clones from GitHub. needLinter builds the same program.
		if !strings.Contains(script, "./custom-gcl") {
			p.run(script)
		}
	}
	return p
}

// addFault returns a file with one finding, and adds a clean version of it.
func addFault(p folder) string {
	clean := strings.Replace(p.read("engine/warm.go"), "Warm", "Other", 1)
	p.write("engine/other.go", clean)
	return strings.Replace(clean, "s.Zero(m)", "s.Sync()", 1)
}

func TestHook(t *testing.T) {
	p := followCIPage(t)
	faulty := addFault(p)
	clean := p.read("engine/other.go")
	p.run("git add .")
	p.write("engine/other.go", faulty)
	p.run("git commit -qm 'the fault is not staged'")

	require.Contains(t, p.expect(1, "git commit -qam faulty"), "engine/other.go:7:2: ")
	p.run("git add .")
	p.write("engine/other.go", clean)
	require.Contains(t, p.expect(1, "git commit -qm 'the fix is not staged'"), "engine/other.go:7:2: ")

	p.write("engine/other.go", faulty)
	p.run("go tool graphvet -write-baseline graphvet-baseline.json ./... && git commit -qam 'a known fault'")

	p.run("go mod edit -droptool " + module + "/cmd/graphvet && git rm -q graphvet-baseline.json")
	require.Contains(t, p.expect(1, "git commit -qam 'with the graphvet in PATH'"), "[capture-probe]")
}

func TestHookRunsForEverySourceFile(t *testing.T) {
	p := empty(t)
	p.write(".git-bin/graphvet", "#!/bin/sh\necho checked in $PWD; exit 3\n")
	p = p.with("PATH="+p.path(".git-bin")+":"+os.Getenv("PATH"), "XDG_CACHE_HOME="+t.TempDir(), "HOOK="+checkout(t).path("examples/ci/pre-commit"))
	p.run(`git init -q && chmod +x .git-bin/graphvet && cp "$HOOK" .git/hooks/ && chmod +x .git/hooks/pre-commit`)
	for _, name := range strings.Fields("a.go k.hip k.hh k.hxx K.CU k.c++ table.inc sub/CMakeLists.txt Makefile go.sum") {
		p.write(name, "text")
		require.Contains(t, p.expect(1, "git add "+name+" && git commit -qm source"), "checked in "+p.dir, name)
		p.run("git commit -qm source --no-verify")
	}
	p.write("docs/README.md", "text")
	require.Empty(t, p.run("git add docs && git commit -qm prose"))

	p.run("echo staged > a.go && git add a.go && echo unstaged > k.hip")
	first := p.expect(1, "git commit -qm copy")
	require.Contains(t, first, "graphvet-staged-")
	require.Equal(t, first, p.expect(1, "git commit -qm copy"), "the copy is in the same place")
	require.Empty(t, p.run(`ls -d "$XDG_CACHE_HOME"/graphvet-staged-* 2>/dev/null || true`))
}

// Uploading SARIF from a private repository takes all three.
func TestWorkflowPermissions(t *testing.T) {
	workflow := checkout(t).read("examples/ci/graphvet.yml")
	for _, permission := range []string{"contents: read", "actions: read", "security-events: write"} {
		require.Regexp(t, `(?m)^permissions:\n(  .*\n)*  `+permission, workflow)
	}
}

func TestWorkflow(t *testing.T) {
	p := followCIPage(t)
	steps := regexp.MustCompile(`run: \|\n((?: {10}.*\n)+)`).FindAllStringSubmatch(p.read(".github/workflows/graphvet.yml"), -1)
	require.Len(t, steps, 2)
	check, sarif := steps[0][1], steps[1][1]
	require.Empty(t, p.run(check))

	faulty := addFault(p)
	p.write("engine/other.go", faulty)
	require.Contains(t, p.expect(3, check), "::error file=engine/other.go,line=7,col=2,title=graphvet%3A capture-probe::")
	p.run(sarif)
	require.Contains(t, p.read("graphvet.sarif"), `"uri": "engine/other.go"`)

	p.run("go tool graphvet -write-baseline graphvet-baseline.json ./... && rm engine/other.go")
	p.write("engine/moved.go", "// Lines move.\n\n"+faulty)
	require.NotContains(t, p.run(check), "::error")

	p.write("go.mod", "broken")
	p.expect(1, sarif)
}

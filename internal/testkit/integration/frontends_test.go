//go:build linux

package integration

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

const vet = `go vet -vettool="$(command -v graphvet)"`

// needLinter builds what "golangci-lint custom" does, from the module proxy instead of GitHub.
var needLinter = once(func(t *testing.T) {
	f := empty(t)
	release, _, _ := strings.Cut(strings.TrimPrefix(blocks(checkout(t).read("docs/ci.md"), "yaml")[0], "version: "), "\n")
	f.write("go.mod", fmt.Sprintf(`module custom-gcl

go 1.26.0

require (
	github.com/golangci/golangci-lint/v2 %s
	%s v0.0.0
)

replace %[2]s => %q
`, release, module, root))
	f.write("main.go", `package main

import (
	"log"

	"github.com/golangci/golangci-lint/v2/pkg/commands"
	_ "`+module+`/analyzer/golangci"
)

func main() {
	if err := commands.Execute(commands.BuildInfo{}); err != nil {
		log.Fatal(err)
	}
}
`)
	f.with(cached).run("go install -mod=mod -ldflags='-s -w' .")
})

const lint = "custom-gcl run --allow-parallel-runners --enable-only graphvet"

// configureLinter writes the manual's configuration, with other settings for the plugin.
func configureLinter(p folder, settings string) {
	config := blocks(checkout(p.t).read("docs/ci.md"), "yaml")[1]
	require.Contains(p.t, config, "disable: [capture-gomem]")
	p.write(".golangci.yml", strings.Replace(config, "disable: [capture-gomem]", settings, 1))
}

func TestEveryFrontEndGivesTheSameFindings(t *testing.T) {
	t.Run("standalone", func(t *testing.T) {
		p, _, want := project(t)
		require.ElementsMatch(t, want, p.findings(p.expect(3, "graphvet ./...")))
	})
	t.Run("vet", func(t *testing.T) {
		heavy(t)
		p, _, want := project(t)
		require.ElementsMatch(t, want, p.findings(p.expect(1, vet+" ./...")))
	})
	t.Run("gopls", func(t *testing.T) {
		heavy(t)
		needGopls(t)
		p, files, want := project(t)
		e := startEditor(p, "graphvet-gopls", object{"pullDiagnostics": true})
		var got []string
		for _, name := range files {
			if strings.HasSuffix(name, ".go") {
				e.open(name)
				for _, d := range e.await(name) {
					got = append(got, fmt.Sprintf("%s:%d %s", name, d.Range.Start.Line+1, d.Code))
				}
			}
		}
		require.ElementsMatch(t, want, got)
	})
	t.Run("golangci-lint", func(t *testing.T) {
		heavy(t)
		needLinter(t)
		p, _, want := project(t)
		configureLinter(p, "{}")
		// The second run takes the imported packages from the linter's cache.
		p.run(lint + " ./plan")
		out := p.expect(1, lint+" ./...")
		require.ElementsMatch(t, want, p.findings(out))
		require.Contains(t, out, fmt.Sprintf("graphvet: %d\n", len(want)), "related locations are no issues")
	})
}

func TestLinterSettings(t *testing.T) {
	heavy(t)
	needLinter(t)
	p, _, want := project(t)
	configureLinter(p, "disable: [capture-thread]")
	require.ElementsMatch(t, without(want, "capture-thread"), p.findings(p.expect(1, lint)))
	configureLinter(p, "enable: [graph-race]")
	require.ElementsMatch(t, without(want, "capture-"), p.findings(p.expect(1, lint)))
	configureLinter(p, "enable: [graph-rase]")
	require.Contains(t, p.expect(1, lint), "the rules are graph-race, capture-probe")
	configureLinter(p, "rules: [graph-race]")
	require.Contains(t, p.expect(1, lint), "each a list of rule ids")
}

func TestFixes(t *testing.T) {
	for _, c := range []struct {
		name, fix, diff string
		fixed           []string
	}{
		{"standalone", "graphvet -fix ./...", "graphvet -diff ./...", []string{"engine/fixable.go", "native/macro.go"}},
		{"vet", vet + " -fix ./...", vet + " -fix -diff ./...", []string{"engine/fixable.go"}},
		{"golangci-lint", lint + " --fix ./...", "", []string{"engine/fixable.go"}},
	} {
		t.Run(c.name, func(t *testing.T) {
			heavy(t)
			p, _, want := project(t)
			if c.name == "golangci-lint" {
				needLinter(t)
				configureLinter(p, "{}")
			}
			p.run("git init -q && git add . && git commit -qm faulty")
			if c.diff != "" {
				diff, _ := p.try(c.diff)
				require.Contains(t, diff, "\n+\truntime.LockOSThread()\n")
				require.Contains(t, diff, "\n+\t\t_, _ = s.End()\n")
				require.Empty(t, p.run("git status --porcelain"))
			}
			out, _ := p.try(c.fix)
			require.Equal(t, c.fixed, strings.Fields(p.run("git diff --name-only")), out)
			require.Empty(t, p.run("gofmt -l . && go build ./engine ./native"))
			require.ElementsMatch(t, without(want, c.fixed...), p.findings(p.expect(3, "graphvet ./...")))
		})
	}
}

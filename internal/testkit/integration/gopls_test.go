//go:build linux

package integration

import (
	"bufio"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	gomodule "golang.org/x/mod/module"
	"golang.org/x/mod/zip"
)

var needGopls = once(func(t *testing.T) {
	needGraphvet(t)
	empty(t).run("graphvet gopls install")
})

func TestEditor(t *testing.T) {
	heavy(t)
	needGopls(t)
	editWith(t, "graphvet-gopls")
}

func TestEditorWithOtherReleases(t *testing.T) {
	heavy(t)
	needGraphvet(t)
	for release, toolchain := range map[string]string{"0.22.0": "local", "0.24.0": "go1.27.3"} {
		t.Run(release, func(t *testing.T) {
			f := empty(t).with("GOTOOLCHAIN=" + toolchain)
			if out, status := f.try("go version"); status != 0 {
				t.Skip("the Go that this gopls needs cannot be had:", out)
			}
			f.run("graphvet gopls install -version " + release + " -o new/folder/")
			require.Contains(t, f.run("new/folder/graphvet-gopls version"), "v"+release+"+graphvet")
			editWith(t, f.path("new/folder/graphvet-gopls"))
		})
	}
}

// These releases are made up, and served from a folder. None can take the analyzer.
func TestInstallerChoosesAReleaseAndSaysWhyItFails(t *testing.T) {
	needGraphvet(t)
	const gopls = "golang.org/x/tools/gopls"
	proxy := empty(t)
	for release, goVersion := range map[string]string{"v0.97.0": "1.21", "v0.98.0": "1.21", "v0.98.1-pre.1": "1.21", "v0.99.0": "1.99.0"} {
		src, at := empty(t), gopls+"/@v/"+release
		src.write("go.mod", "module "+gopls+"\n\ngo "+goVersion+"\n")
		src.write("main.go", "package main\n\nfunc main() {}\n")
		if release == "v0.98.0" {
			src.write("internal/settings/unused.go", "package settings\n")
		}
		var data strings.Builder
		require.NoError(t, zip.CreateFromDir(&data, gomodule.Version{Path: gopls, Version: release}, src.dir))
		proxy.write(at+".zip", data.String())
		proxy.write(at+".mod", src.read("go.mod"))
		proxy.write(at+".info", `{"Version":"`+release+`"}`)
		proxy.run("echo " + release + " >> " + gopls + "/@v/list")
	}
	f := empty(t)
	f.run(`mkdir bin && ln -s "$(command -v go)" "$(command -v graphvet)" bin`)
	f = f.with("PATH="+f.path("bin"), "GOBIN="+f.path("bin"), "GOMODCACHE="+f.path("cache"), "GOPROXY=file://"+proxy.dir, "GOSUMDB=off", "GOTOOLCHAIN=local")
	defer f.run("go clean -modcache")

	require.Regexp(t, `into gopls v0.98.0; name another release .*\n.*does not run the analyzer`, f.expect(1, "graphvet gopls install"))
	require.Contains(t, f.expect(1, "graphvet gopls install -version latest"), "gopls v0.99.0 needs Go 1.99.0, but the go command is 1.")
	require.Contains(t, f.expect(1, "graphvet gopls install -version 0.96.0"), "cannot download gopls v0.96.0; check the version")
	f.run("go install " + gopls + "@v0.97.0")
	require.Regexp(t, `into gopls v0.97.0; .*\n.*no package internal/settings`, f.expect(1, "graphvet gopls install"))
	require.NoFileExists(t, f.path("bin/graphvet-gopls"))
}

func editWith(t *testing.T, gopls string) {
	p, _, _ := project(t)
	p.write("engine/fixable.go", strings.ReplaceAll(p.read("engine/fixable.go"), "\n", "\r\n"))
	e := startEditor(p, gopls, object{"pullDiagnostics": true})
	only := func(name, rule string) diagnostic {
		t.Helper()
		found := e.await(name)
		require.Len(t, found, 1, name)
		require.Equal(t, rule, found[0].Code)
		require.NotEqual(t, found[0].Range.Start, found[0].Range.End, "nothing to underline")
		return found[0]
	}

	t.Log("a race with a goroutine that another package starts")
	e.open("engine/race.go")
	require.Subset(t, e.relatedLines(only("engine/race.go", "graph-race")), []string{"engine/race.go: p.Grow()", "plan/plan.go: go func() {"})

	t.Log("an unsaved edit brings a finding, and another removes it")
	e.open("engine/warm.go")
	require.Empty(t, e.await("engine/warm.go"))
	e.change("engine/warm.go", strings.Replace(p.read("engine/warm.go"), "s.Zero(m)", "\n\ts.Query()", 1))
	require.Equal(t, position{Line: 7, Character: 1}, only("engine/warm.go", "capture-probe").Range.Start)
	e.change("engine/warm.go", p.read("engine/warm.go"))
	require.Empty(t, e.await("engine/warm.go"))

	t.Log("a cgo file that uses a macro, with a quick fix on unsaved text")
	e.open("native/macro.go")
	only("native/macro.go", "capture-thread")
	e.change("native/macro.go", strings.Replace(p.read("native/macro.go"), "func Record", "// Récord 😀.\nfunc Record", 1))
	e.quickFix("native/macro.go", only("native/macro.go", "capture-thread"))
	require.Contains(t, e.text["native/macro.go"], "func Record() {\n\truntime.LockOSThread()\n\tdefer runtime.UnlockOSThread()\n")
	require.Empty(t, e.await("native/macro.go"))

	t.Log("each quick fix in a file with CRLF removes one finding")
	e.open("engine/fixable.go")
	for left := 3; left > 0; left-- {
		found := e.await("engine/fixable.go")
		require.Len(t, found, left)
		e.quickFix("engine/fixable.go", found[0])
	}
	require.Empty(t, e.await("engine/fixable.go"))
	p.write("engine/fixable.go", strings.ReplaceAll(e.text["engine/fixable.go"], "\r\n", "\n"))
	p.write("native/macro.go", e.text["native/macro.go"])
	require.Empty(t, p.run("gofmt -l . && go build ./engine ./native"))
}

func TestEditorSettings(t *testing.T) {
	heavy(t)
	needGopls(t)
	p, _, _ := project(t)
	p.write("engine/race.go", "//go:build cuda\n\n"+p.read("engine/race.go"))
	for want, on := range []bool{false, true} {
		e := startEditor(p, "graphvet-gopls", object{"pullDiagnostics": true, "buildFlags": []string{"-tags=cuda"}, "analyses": object{"graphvet": on}})
		e.open("engine/race.go")
		require.Len(t, e.pull("engine/race.go"), want)
	}
}

func TestInstallerLeavesNothingWhenItFails(t *testing.T) {
	needGraphvet(t)
	f := empty(t)
	f.write("gopls", "the user's own")
	f.run("mkdir tmp cache")
	f = f.with("TMPDIR="+f.path("tmp"), "GOBIN="+f.path("bin"), "GOMODCACHE="+f.path("cache"), "GOPROXY=off")
	for _, c := range []struct {
		status       int
		script, want string
	}{
		{1, "graphvet gopls install", "check the version, the network and GOPROXY"},
		{1, "graphvet gopls install -o gopls", "is not a gopls that graphvet built"},
		{1, `PATH="$(dirname "$(command -v graphvet)")" graphvet gopls install`, "needs the go command"},
		{2, "graphvet gopls", "usage: graphvet gopls install"},
		{2, "graphvet gopls install now", `unexpected argument "now"`},
		{0, "graphvet gopls install -h", "-version VERSION"},
	} {
		require.Contains(t, f.expect(c.status, c.script), c.want)
		require.Equal(t, "./gopls\n./tmp\n", f.run("find . -mindepth 1 -path ./cache -prune -o -print | sort"))
		require.Equal(t, "the user's own", f.read("gopls"))
	}
}

func TestInstallerLeavesNothingWhenInterrupted(t *testing.T) {
	heavy(t)
	needGopls(t)
	f := empty(t)
	cmd := exec.Command("graphvet", "gopls", "install", "-o", f.path("bin/gopls"))
	cmd.Env = append(cmd.Environ(), "TMPDIR="+f.dir)
	stderr, err := cmd.StderrPipe()
	require.NoError(t, err)
	require.NoError(t, cmd.Start())
	var log strings.Builder
	for lines := bufio.NewScanner(stderr); lines.Scan(); {
		if log.WriteString(lines.Text()); strings.HasPrefix(lines.Text(), "[2/4]") {
			require.NoError(t, cmd.Process.Signal(os.Interrupt))
		}
	}
	require.Error(t, cmd.Wait())
	require.Contains(t, log.String(), "interrupted")
	require.Empty(t, f.run("ls -A"))
}

// The installer embeds Go files by pattern, and builds them with gopls's own requirements.
func TestTheAnalyzerCanBeBuiltIntoGopls(t *testing.T) {
	c := checkout(t)
	embedded := strings.Fields(c.run(`go list -f '{{join .EmbedFiles " "}}' .`))
	const files = `{{$p := .ImportPath}}{{if .Module}}{{range .GoFiles}}{{$p}}/{{.}} {{end}}{{range .EmbedFiles}}{{$p}}/{{.}} {{end}}{{end}}`
	for _, file := range strings.Fields(c.run(`go list -deps -f '` + files + `' ./analyzer`)) {
		if own, ok := strings.CutPrefix(file, module+"/"); ok {
			require.Contains(t, embedded, own, "add a pattern to source.go")
		} else {
			require.Regexp(t, `^golang.org/x/(tools|mod|sync)/`, filepath.Dir(file), "gopls does not require this")
		}
	}
}

//go:build linux

package watch

import (
	"archive/zip"
	"bufio"
	"bytes"
	"encoding/json"
	"io"
	"io/fs"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/graphvet/graphvet/internal/module"
	"github.com/graphvet/graphvet/internal/ruleid"
	"github.com/graphvet/graphvet/runtimeguard/watch/report"
	"github.com/graphvet/graphvet/runtimeguard/watch/testdata/fakecuda"
)

// The test binary stands in for graphvet, which has go test run it again.
func TestMain(m *testing.M) {
	if len(os.Args) > 1 && (os.Args[1] == "run" || os.Args[1] == "test") {
		os.Exit(Main(os.Args[1], os.Args[2:], os.Stdout, os.Stderr))
	}
	os.Exit(m.Run())
}

// project is a user's folder, on a machine with the stand-in for CUDA and no network.
type project struct {
	*testing.T
	dir string
	env []string
}

// newProject copies testdata/app, a module with a cgo binding, and adds files to it.
func newProject(t *testing.T, files map[string]string) *project {
	if testing.Short() {
		t.Skip("builds programs")
	}
	_, env := fakecuda.Build(t)
	p := &project{t, filepath.Join(t.TempDir(), "my app"), append(os.Environ(), env...)}
	p.env = append(p.env, "GOPROXY=off", "GOFLAGS=", "GOWORK=", "CGO_ENABLED=1")
	require.NoError(t, os.CopyFS(p.dir, os.DirFS("testdata/app")))
	if !strings.Contains(files["go.mod"], puregoModule) {
		require.NoError(t, os.Remove(filepath.Join(p.dir, "cuda", "purego.go")))
	}
	all := map[string]string{"go.mod": "module example.com/app\n\ngo 1.21\n"}
	maps.Copy(all, files)
	for name, text := range all {
		require.NoError(t, tree{name: []byte(text)}.writeTo(p.dir))
	}
	return p
}

func (p *project) command(name string, args ...string) *exec.Cmd {
	cmd := exec.Command(name, args...)
	cmd.Dir, cmd.Env = p.dir, p.env
	return cmd
}

func (p *project) goTool(args ...string) {
	out, err := p.command("go", args...).CombinedOutput()
	require.NoError(p, err, "%s", out)
}

func (p *project) snapshot() map[string]string {
	files := map[string]string{}
	require.NoError(p, filepath.WalkDir(p.dir, func(path string, e fs.DirEntry, err error) error {
		if err == nil && !e.IsDir() {
			data, readErr := os.ReadFile(path)
			files[path], err = string(data), readErr
		}
		return err
	}))
	return files
}

// graphvet requires the exit status, and that the user's files are as they were.
func (p *project) graphvet(status int, args ...string) string {
	p.Helper()
	self, err := os.Executable()
	require.NoError(p, err)
	before, cmd := p.snapshot(), p.command(self, args...)
	out, _ := cmd.CombinedOutput()
	require.Equal(p, status, cmd.ProcessState.ExitCode(), "graphvet %q\n%s", args, out)
	require.Equal(p, before, p.snapshot())
	return string(out)
}

// check requires both verbs to find the fault, at its lines.
func (p *project) check(flags ...string) {
	p.Helper()
	out := p.graphvet(66, append(append([]string{"run"}, flags...), ".", "probe")...)
	assert.Equal(p, 1, strings.Count(out, "WARNING: CUDA GRAPH FAULT (capture-probe)"), out)
	assert.Regexp(p, `(?s)cuStreamQuery by goroutine 1 .*step/step.go:11\n.*cuStreamBeginCapture_v2 by .*step/step.go:9\n`, out)

	out = p.graphvet(1, append(append([]string{"test"}, flags...), "./...")...)
	assert.Contains(p, out, "FAIL\texample.com/app/step")
	assert.Contains(p, out, "ok  \texample.com/app/cuda")
	assert.Contains(p, out, "graphvet watch: 1 finding\n")
}

func readFindings(t *testing.T, path string) (found []report.Finding) {
	data, err := os.ReadFile(path)
	require.NoError(t, err)
	for line := range bytes.Lines(data) {
		var f report.Finding
		require.NoError(t, json.Unmarshal(line, &f))
		found = append(found, f)
	}
	return found
}

func TestModuleWithoutGraphvet(t *testing.T) {
	p := newProject(t, nil)
	p.check()

	assert.Contains(t, p.graphvet(0, "test", "./step", "-run", "Fixed"), "no findings in 1 program that called CUDA")
	assert.Contains(t, p.graphvet(1, "test", "-cover", "./step"), "capture-probe")
	assert.Contains(t, p.graphvet(1, "test", "step/step.go", "step/step_test.go"), "capture-probe")
	assert.Contains(t, p.graphvet(66, "run", "main.go", "probe"), "capture-probe")
	assert.Contains(t, p.graphvet(66, "run", "-C", "step", "..", "probe"), "capture-probe")
	assert.Contains(t, p.graphvet(66, "run", "-exec", "env 'GREETING=two words'", ".", "probe", "greet"), "two words")
	assert.Contains(t, p.graphvet(0, "test", "-exec", "env 'GREETING=two words'", "-v", "./cuda"), "two words")

	assert.Contains(t, p.graphvet(1, "run", "./step"), "not a main package")
	assert.Contains(t, p.graphvet(1, "run", "./nothing"), "nothing")
	assert.Contains(t, p.graphvet(1, "run", "-cover", "."), "call watch.Start")
	assert.Contains(t, p.graphvet(1, "run", "example.com/x@latest"), "clone that module")
	assert.Contains(t, p.graphvet(1, "test", "fmt"), "not in your module")
	assert.Contains(t, p.graphvet(1, "test", "-C", t.TempDir()), "no go.mod")
}

func TestBuiltProgram(t *testing.T) {
	p := newProject(t, nil)
	program, plain, findings := filepath.Join(t.TempDir(), "app"), filepath.Join(t.TempDir(), "plain"), filepath.Join(t.TempDir(), "f.jsonl")
	assert.Contains(t, p.graphvet(0, "run", "-o", program, "."), "graphvet run ./PROGRAM")
	p.goTool("build", "-o", plain, ".")
	p.env = append(p.env, "PATH=") // from here on there is no go command
	t.Run("status", func(t *testing.T) {
		p := &project{t, p.dir, p.env}
		assert.Contains(t, p.graphvet(0, "run", program, "fixed"), "no findings in 1 program")
		assert.Contains(t, p.graphvet(3, "run", program, "probe", "fail"), "1 finding")
		assert.Contains(t, p.graphvet(0, "run", program), "no CUDA call was seen")
		assert.Contains(t, p.graphvet(1, "run", "-watch.require", program), "watching was required")
		assert.Contains(t, p.graphvet(0, "run", plain, "probe"), "nothing was watched in 1 program")
		assert.Contains(t, p.graphvet(2, "run", "-race", program), "already built")
	})
	t.Run("open at exit", func(t *testing.T) {
		p := &project{t, p.dir, p.env}
		out := p.graphvet(66, "run", "-watch.json", findings, program, "probe", "open", "exit")
		assert.Regexp(t, `(?s)still open at exit.*stream 0x100.*by goroutine 1 .*main.go:`, out)
		found := readFindings(t, findings)
		require.Len(t, found, 2)
		assert.Equal(t, []string{ruleid.CaptureProbe, ruleid.CaptureLeak}, []string{found[0].Rule, found[1].Rule})
		p.graphvet(0, "run", "-watch.json", findings, "-watch.ignore=capture-leak:main.main", program, "open", "exit")
		assert.Empty(t, readFindings(t, findings))
	})
	t.Run("halt", func(t *testing.T) {
		p := &project{t, p.dir, p.env}
		out := p.graphvet(66, "run", "-watch.halt", program, "probe", "greet")
		assert.NotContains(t, out, "greeting")
		assert.NotContains(t, out, "still open")
	})
	t.Run("crash", func(t *testing.T) {
		p := &project{t, p.dir, p.env}
		out := p.graphvet(128+int(syscall.SIGKILL), "run", program, "probe", "open", "kill")
		assert.Contains(t, out, "signal: killed")
		assert.Contains(t, out, "1 finding")

		out = p.graphvet(2, "run", program, "fixed", "segfault")
		assert.Contains(t, out, "SIGSEGV")
		assert.Contains(t, out, "the run is incomplete")
		assert.NotContains(t, out, "no findings")
	})
	t.Run("no context at exit", func(t *testing.T) {
		p := &project{t, p.dir, p.env}
		assert.Regexp(t, `(?s)thread-context.*cuEventQuery by goroutine 1 .*cuCtxSetCurrent by goroutine 1 `, p.graphvet(66, "run", program, "enter", "leave", "query", "exit"))
		assert.Contains(t, p.graphvet(0, "run", program, "leave", "query", "enter", "query", "exit"), "no findings")
	})
	t.Run("provoke", func(t *testing.T) {
		p := &project{t, p.dir, p.env}
		assert.Contains(t, p.graphvet(0, "run", program, "garbage", "fixed"), "no findings")
		assert.Contains(t, p.graphvet(66, "run", "-watch.provoke", program, "garbage", "fixed"), "capture-finalizer")
	})
	t.Run("trace", func(t *testing.T) {
		p := &project{t, p.dir, p.env}
		dir := t.TempDir()
		p.graphvet(0, "run", "-watch.trace", dir, program, "fixed")
		traces, _ := filepath.Glob(filepath.Join(dir, "app-*.jsonl"))
		assert.Len(t, traces, 1)
	})
	t.Run("signal", func(t *testing.T) {
		p := &project{t, p.dir, p.env}
		self, err := os.Executable()
		require.NoError(t, err)
		cmd := p.command(self, "run", program, "greet", "sleep")
		out, err := cmd.StdoutPipe()
		require.NoError(t, err)
		require.NoError(t, cmd.Start())
		require.True(t, bufio.NewScanner(out).Scan())
		require.NoError(t, cmd.Process.Signal(syscall.SIGTERM))
		require.Error(t, cmd.Wait())
		assert.Equal(t, 128+int(syscall.SIGTERM), cmd.ProcessState.ExitCode())
	})
}

// The go command is a script that waits, so the signal comes while the build is prepared.
func TestEarlySignalLeavesNothing(t *testing.T) {
	for _, signal := range []syscall.Signal{syscall.SIGINT, syscall.SIGTERM} {
		bin, temp := t.TempDir(), t.TempDir()
		ready := filepath.Join(bin, "ready")
		require.NoError(t, syscall.Mkfifo(ready, 0o600))
		require.NoError(t, os.WriteFile(filepath.Join(bin, "go"), []byte("#!/bin/sh\necho >'"+ready+"'\nexec sleep 60\n"), 0o700))
		self, err := os.Executable()
		require.NoError(t, err)
		var out bytes.Buffer
		cmd := exec.Command(self, "test")
		cmd.Env, cmd.Stderr = append(os.Environ(), "TMPDIR="+temp, "PATH="+bin+":"+os.Getenv("PATH")), &out
		require.NoError(t, cmd.Start())
		_, err = os.ReadFile(ready)
		require.NoError(t, err)
		require.NoError(t, cmd.Process.Signal(signal))
		require.Error(t, cmd.Wait())

		assert.Equal(t, 128+int(signal), cmd.ProcessState.ExitCode())
		assert.Empty(t, out.String())
		left, err := os.ReadDir(temp)
		require.NoError(t, err)
		assert.Empty(t, left)
	}
}

// trampolined is a binding that hands the address of a local variable to C as a uintptr.
var trampolined = map[string]string{
	"ffi/ffi.go": `package ffi

import "example.com/app/cuda"

type Library struct{}

// Call has a comment, and the line after it has a number that must not change.
func (Library) Call(name string, args ...uintptr) { cuda.Call(name, args[0], args[1]) }

func Twice(n uintptr) uintptr { return 2 * n }
`,
	"stream/stream.go": `package stream

import (
	"unsafe"

	"example.com/app/ffi"
)

func Probe() {
	var stream uintptr
	ffi.Library{}.Call("cuStreamCreate", uintptr(unsafe.Pointer(&stream)), ffi.Twice(uintptr(0)))
	for _, name := range []string{"cuStreamBeginCapture_v2", "cuStreamQuery", "cuStreamEndCapture"} {
		ffi.Library{}.Call(name, stream, 0)
	}
}

func Hidden() {
	var stream uintptr
	addr := uintptr(unsafe.Pointer(&stream))
	ffi.Library{}.Call("cuStreamCreate", addr, 0)
}
`,
	"stream/stream_test.go": `package stream

import "testing"

func TestProbe(*testing.T)  { Probe() }
func TestHidden(*testing.T) { Hidden() }
`,
}

func TestTrampolinesGetThePragma(t *testing.T) {
	p := newProject(t, trampolined)
	out := p.graphvet(1, "test", "./stream", "-run", "Probe")
	assert.Regexp(t, `(?s)capture-probe.*app/cuda/cgo.go:17\n.*app/ffi/ffi.go:8\n`, out)
	assert.NotContains(t, out, "safely")

	out = p.graphvet(1, "test", "./stream", "-run", "Hidden")
	assert.Regexp(t, `cannot be watched safely: cuStreamCreate .* example.com/app/ffi.Library.Call .* example.com/app/stream.Hidden`, out)
	assert.NotContains(t, out, "no findings")

	out = p.graphvet(1, "test", "-coverpkg=./...", "./stream")
	assert.Regexp(t, `example.com/app/ffi.Call \(.*ffi.go:8\) passes Go pointers .* -cover`, out)
	assert.NotContains(t, out, "Twice")
}

// The binding is a released module, which a proxy in a folder serves.
func TestTrampolineInTheModuleCache(t *testing.T) {
	binding, err := os.ReadFile("testdata/app/cuda/cgo.go")
	require.NoError(t, err)
	var archive bytes.Buffer
	w := zip.NewWriter(&archive)
	for name, text := range map[string]string{"ffi/ffi.go": trampolined["ffi/ffi.go"], "stream/stream.go": trampolined["stream/stream.go"], "cuda/cgo.go": string(binding)} {
		f, err := w.Create("example.com/lib@v1.0.0/" + name)
		require.NoError(t, err)
		_, err = io.WriteString(f, strings.ReplaceAll(text, "example.com/app", "example.com/lib"))
		require.NoError(t, err)
	}
	require.NoError(t, w.Close())
	proxy := t.TempDir()
	require.NoError(t, tree{
		"v1.0.0.zip": archive.Bytes(), "v1.0.0.mod": []byte("module example.com/lib\n"), "v1.0.0.info": []byte(`{"Version":"v1.0.0"}`),
	}.writeTo(filepath.Join(proxy, "example.com/lib/@v")))

	files := requiring(t, "")
	files["go.mod"] += "\nrequire example.com/lib v1.0.0\n"
	files["user/main.go"] = "package main\n\nimport \"example.com/lib/stream\"\n\nfunc main() { stream.Probe() }\n"
	p := newProject(t, files)
	cached, err := p.command("go", "env", "GOMODCACHE", "GOCACHE").Output()
	require.NoError(t, err)
	modules, builds, _ := strings.Cut(strings.TrimSpace(string(cached)), "\n")
	p.env = append(p.env, "GOMODCACHE="+t.TempDir(), "GOCACHE="+builds, "XDG_CACHE_HOME="+t.TempDir(), "GOFLAGS=-modcacherw", "GOSUMDB=off",
		"GOPROXY=file://"+proxy+",file://"+filepath.Join(modules, "cache", "download"))
	p.goTool("mod", "download", "example.com/lib")

	out := p.graphvet(66, "run", "./user")
	assert.Regexp(t, `(?s)capture-probe.*/cuda/cgo.go:17\n.*/ffi/ffi.go:8\n`, out)
	assert.NotContains(t, out, "safely")
}

func TestSaysWhenNothingIsWatched(t *testing.T) {
	p := newProject(t, nil)
	p.env = append(p.env, "FAKE_SUBSCRIBE=39")
	for _, args := range [][]string{{"test", "./..."}, {"run", ".", "probe"}} {
		out := p.graphvet(0, args...)
		assert.Equal(t, 1, strings.Count(out, "nothing is being watched: a profiler"), out)
		assert.NotContains(t, out, "no findings")
	}
	p.env = append(p.env, "GRAPHVET_REQUIRE_GPU=1")
	p.graphvet(1, "test", "./...")
}

// withLibrary has the app import a module whose loop shows its language version.
var withLibrary = map[string]string{
	"go.mod":         "module example.com/app\n\ngo 1.22\n\nrequire example.com/lib v1.0.0\n\nreplace example.com/lib => ./lib\n",
	"lib.go":         "package main\n\nimport _ \"example.com/lib\"\n",
	"lib/go.mod":     "module example.com/lib\n\ngo 1.22\n",
	"lib/library.go": "package lib\n\nfunc init() {\n\tfor range 2 {\n\t}\n}\n",
}

func TestVendorFolder(t *testing.T) {
	p := newProject(t, withLibrary)
	p.goTool("mod", "vendor")
	require.NoError(t, os.RemoveAll(filepath.Join(p.dir, "lib")))
	p.check()
	p.env = append(p.env, "GOFLAGS=-mod=vendor")
	p.check()
}

func TestWorkspace(t *testing.T) {
	p := newProject(t, withLibrary)
	require.NoError(t, tree{"go.work": []byte("go 1.22\n\nuse .\n")}.writeTo(p.dir))
	p.check()
	p.goTool("work", "vendor")
	require.NoError(t, os.RemoveAll(filepath.Join(p.dir, "lib")))
	p.check()
}

func TestUsersOwnOverlayAndModfile(t *testing.T) {
	p := newProject(t, map[string]string{
		"go.mod": "module example.com/wrong\n", "other.mod": "module example.com/app\n\ngo 1.16\n",
		"broken.go": "not Go", "overlay.json": `{"Replace": {"broken.go": ""}}`,
	})
	p.check("-modfile=other.mod", "-overlay", "overlay.json")
}

// requiring returns the files of a module that requires this one, and has a binding without cgo.
func requiring(t *testing.T, extra string) map[string]string {
	root, err := filepath.Abs("../../..")
	require.NoError(t, err)
	files := map[string]string{"extra.go": "package main\n\n" + extra}
	for _, name := range []string{"go.mod", "go.sum"} {
		data, err := os.ReadFile(filepath.Join(root, name))
		require.NoError(t, err)
		files[name] = strings.Replace(string(data), "module "+module.Path, "module example.com/app", 1)
	}
	files["go.mod"] += "\nrequire " + module.Path + " v0.0.0\n\nreplace " + module.Path + " => \"" + root + "\"\n"
	return files
}

func TestModuleWithPuregoAndGraphvet(t *testing.T) {
	p := newProject(t, requiring(t, `import _ "github.com/graphvet/graphvet/lockedgraph"`))
	p.env = append(p.env, "CGO_ENABLED=0")
	p.check()
}

// The watcher is a copy here, and shares no package with the program's guard.
func TestGuardsNoteReachesTheCopy(t *testing.T) {
	p := newProject(t, requiring(t, `import (
	"context"
	"time"

	"example.com/app/cuda"
	"github.com/graphvet/graphvet/runtimeguard"
)

func init() {
	ended := make(chan struct{})
	guard, err := runtimeguard.New(runtimeguard.Binding{
		BeginCapture: func(s uintptr, m runtimeguard.Mode) error {
			cuda.Call("cuStreamBeginCapture_v2", s, uintptr(m))
			return nil
		},
		EndCapture: func(s uintptr) (uintptr, error) {
			cuda.Call("cuStreamEndCapture", s, 0)
			close(ended)
			return 0, nil
		},
		IsCapturing:  func(uintptr) (runtimeguard.Status, error) { return runtimeguard.StatusActive, nil },
		DestroyGraph: func(uintptr) error { return nil },
	})
	if err != nil {
		panic(err)
	}
	_, _ = guard.Stream(0x100).Capture(context.Background(), func(*runtimeguard.Capture) error { <-ended; return nil },
		runtimeguard.WithWatchdog(runtimeguard.Watchdog{Timeout: time.Millisecond, ForceEnd: true}))
}`))
	p.env = append(p.env, "CGO_ENABLED=0")
	assert.Contains(t, p.graphvet(0, "run", "."), "no findings in 1 program")
}

func TestProgramThatWatchesItself(t *testing.T) {
	p := newProject(t, requiring(t, `import "github.com/graphvet/graphvet/runtimeguard/watch"

func init() {
	if _, err := watch.Start(watch.Options{}); err != nil {
		panic(err)
	}
}`))
	p.env = append(p.env, "CGO_ENABLED=0")
	p.check()
}

func TestWithoutCgoOrPurego(t *testing.T) {
	p := newProject(t, map[string]string{"plain/main.go": "package main\n\nfunc main() {}\n"})
	p.env = append(p.env, "CGO_ENABLED=0")
	assert.Contains(t, p.graphvet(0, "run", "./plain"), "no CUDA call was seen")
}

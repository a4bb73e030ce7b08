package gopls

import (
	"bytes"
	"cmp"
	"context"
	"debug/buildinfo"
	"encoding/json"
	"errors"
	"fmt"
	"go/version"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"slices"
	"strings"
	"time"

	_ "github.com/graphvet/graphvet" // sets module.Source
	"github.com/graphvet/graphvet/internal/atomicfile"
	"github.com/graphvet/graphvet/internal/module"
	"github.com/graphvet/graphvet/internal/ruleid"
)

const (
	goplsModule = "golang.org/x/tools/gopls"
	ownGo       = "1.26.0" // which the analyzer's source needs
	testedWith  = "v0.22.0 to v0.24.0"
)

// registration is the one file that is added to gopls.
const registration = `package settings

import graphvet "` + module.Path + `/analyzer"

func init() { AllAnalyzers = append(AllAnalyzers, &Analyzer{analyzer: graphvet.Analyzer}) }
`

// install builds gopls in a temporary folder, and only then puts it at target,
// or at the default place. It returns where that is.
func install(ctx context.Context, release, target string, log io.Writer) (string, error) {
	if _, err := exec.LookPath("go"); err != nil {
		return "", errors.New("building gopls needs the go command, which is not in PATH")
	}
	work, err := os.MkdirTemp("", "graphvet-gopls-")
	if err != nil {
		return "", err
	}
	defer os.RemoveAll(work)
	b := &builder{work: work, release: release}
	if target, err = b.destination(ctx, target); err != nil {
		return "", err
	}
	steps := []step{
		{strings.TrimSpace("downloading gopls " + release), b.download},
		{"adding graphvet", b.addAnalyzer},
		{"compiling, which can take some minutes the first time", b.compile},
		{"trying it on a small file", b.try},
	}
	if err := runSteps(ctx, log, steps); err != nil {
		return "", fmt.Errorf("%w\nnothing was installed", err)
	}
	fmt.Fprintf(log, "built gopls %s with graphvet\n", b.release)
	program, err := os.ReadFile(b.program())
	if err != nil {
		return "", err
	}
	if err := os.MkdirAll(filepath.Dir(target), 0o777); err != nil {
		return "", err
	}
	return target, atomicfile.Write(target, program, 0o777)
}

type builder struct {
	work    string // a temporary folder
	release string // as asked for, and once downloaded, as it is; "" asks for the newest
}

func (b *builder) module() string  { return filepath.Join(b.work, "gopls") }
func (b *builder) program() string { return filepath.Join(b.work, "graphvet-gopls") }

// destination returns the absolute path to install at, if nothing of the user's is there.
func (b *builder) destination(ctx context.Context, target string) (string, error) {
	name := "graphvet-gopls"
	if runtime.GOOS == "windows" {
		name += ".exe"
	}
	if target == "" {
		out, err := b.goCommand(ctx, b.work, "env", "-json", "GOBIN", "GOPATH")
		if err != nil {
			return "", err
		}
		var env struct{ GOBIN, GOPATH string }
		if err := json.Unmarshal(out, &env); err != nil {
			return "", fmt.Errorf("reading go env: %w", err)
		}
		if env.GOBIN == "" && env.GOPATH == "" {
			return "", errors.New("neither GOBIN nor GOPATH is set; name a file with -o")
		}
		first, _, _ := strings.Cut(env.GOPATH, string(filepath.ListSeparator))
		target = filepath.Join(cmp.Or(env.GOBIN, filepath.Join(first, "bin")), name)
	} else if info, err := os.Stat(target); err == nil && info.IsDir() || os.IsPathSeparator(target[len(target)-1]) {
		target = filepath.Join(target, name)
	}
	switch _, err := os.Lstat(target); {
	case err == nil && !isOurs(target):
		return "", fmt.Errorf("%s exists and is not a gopls that graphvet built, so it was left alone; name another file with -o", target)
	case err != nil && !errors.Is(err, fs.ErrNotExist):
		return "", err
	}
	return filepath.Abs(target)
}

func isOurs(file string) bool {
	info, err := buildinfo.ReadFile(file)
	return err == nil && info.Main.Path == goplsModule &&
		slices.ContainsFunc(info.Deps, func(m *debug.Module) bool { return m.Path == module.Path })
}

// download copies gopls out of the module cache, and fetches what it imports.
func (b *builder) download(ctx context.Context) error {
	var (
		src source
		err error
	)
	if b.release == "" {
		src, err = b.fetchNewest(ctx)
	} else {
		src, err = b.fetch(ctx, b.release)
	}
	if err != nil {
		return err
	}
	b.release = src.Version
	if err := os.CopyFS(b.module(), os.DirFS(src.Dir)); err != nil {
		return err
	}
	if _, err := b.goCommand(ctx, b.module(), "list", "-deps", "."); err != nil {
		return cannotDownload("what gopls "+b.release+" imports", err)
	}
	return nil
}

// addAnalyzer makes the embedded source a module that requires nothing. So it
// is compiled against the libraries that gopls pins, and gopls stays as it was released.
func (b *builder) addAnalyzer(ctx context.Context) error {
	own := filepath.Join(b.work, "graphvet")
	if err := os.CopyFS(own, module.Source); err != nil {
		return err
	}
	if err := os.WriteFile(filepath.Join(own, "go.mod"), []byte("module "+module.Path+"\n\ngo "+ownGo+"\n"), 0o666); err != nil {
		return err
	}
	if err := os.WriteFile(filepath.Join(b.module(), "internal", "settings", "graphvet.go"), []byte(registration), 0o666); err != nil {
		return b.doesNotFit(errors.New("it has no package internal/settings"))
	}
	edits := []string{"mod", "edit", "-require=" + module.Path + "@v0.0.0", "-replace=" + module.Path + "=../graphvet"}
	theirGo, err := b.goCommand(ctx, b.module(), "list", "-m", "-f", "go{{.GoVersion}}")
	if err != nil {
		return err
	}
	if version.Compare(strings.TrimSpace(string(theirGo)), "go"+ownGo) < 0 {
		edits = append(edits, "-go="+ownGo)
	}
	_, err = b.goCommand(ctx, b.module(), edits...)
	return err
}

func (b *builder) compile(ctx context.Context) error {
	// Without -trimpath the build cache would miss for every new temporary folder.
	_, err := b.goCommand(ctx, b.module(), "build", "-trimpath", "-ldflags=-X main.version="+b.release+"+graphvet", "-o", b.program(), ".")
	if err != nil {
		return b.doesNotFit(err)
	}
	return nil
}

// try has the new program check a file with a finding. The registration reaches
// into gopls's internals, so some release may compile it and never run the analyzer.
func (b *builder) try(ctx context.Context) error {
	dir := filepath.Join(b.work, "sample")
	if err := errors.Join(
		os.Mkdir(dir, 0o777),
		os.WriteFile(filepath.Join(dir, "go.mod"), []byte("module sample\n\ngo 1.21\n"), 0o666),
		os.WriteFile(filepath.Join(dir, "sample.go"), []byte("package sample\n\n//graphvet:ignore\nfunc F() {}\n"), 0o666),
	); err != nil {
		return err
	}
	out, err := b.run(ctx, dir, b.program(), "check", "sample.go")
	if err == nil && !bytes.Contains(out, []byte("["+ruleid.Directive+"]")) {
		err = errors.New("it compiles, but does not run the analyzer")
	}
	if err != nil {
		return b.doesNotFit(err)
	}
	return nil
}

func (b *builder) doesNotFit(cause error) error {
	return fmt.Errorf("cannot build graphvet into gopls %s; name another release with -version (%s are known to work):\n%w", b.release, testedWith, cause)
}

func (b *builder) goCommand(ctx context.Context, dir string, args ...string) ([]byte, error) {
	return b.run(ctx, dir, "go", args...)
}

// run runs go or gopls for this machine, whatever the user's project is set up to build.
func (b *builder) run(ctx context.Context, dir, program string, args ...string) ([]byte, error) {
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Dir = dir
	cmd.Env = append(cmd.Environ(),
		"GO111MODULE=on", "GOWORK=off", "GOFLAGS=-mod=readonly -buildvcs=false", "GOTMPDIR="+b.work,
		"GOOS="+runtime.GOOS, "GOARCH="+runtime.GOARCH, "CGO_ENABLED=0", "GOPLSCACHE="+filepath.Join(b.work, "cache"))
	cmd.WaitDelay = 5 * time.Second // a compiler may outlive a go command that was stopped
	var stderr bytes.Buffer
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		err = fmt.Errorf("%s %s: %s", filepath.Base(program), args[0], cmp.Or(strings.TrimSpace(stderr.String()), err.Error()))
	}
	return out, err
}

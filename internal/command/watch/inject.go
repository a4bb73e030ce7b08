package watch

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"go/version"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/graphvet/graphvet/internal/module"
)

const (
	watchPackage = "/runtimeguard/watch"
	puregoModule = "github.com/ebitengine/purego"
	addedFile    = "graphvet_watch_import"
)

// build is what the go command must be given to have the watcher built in.
type build struct {
	flags []string
	files []string // to follow the user's, if the packages are named by files
	exec  []string // the user's -exec
	name  string   // of the program, for run
}

type goEnv struct{ GOMOD, GOWORK, GOFLAGS, GOVERSION, GOMODCACHE, GOEXE string }

type listedPackage struct {
	ImportPath, Name, Dir, ForTest string
	Standard, DepOnly              bool
	Module                         *listedModule
	Error                          *struct{ Err string }

	GoFiles, CgoFiles, TestGoFiles, XTestGoFiles, Imports, Deps []string
}

type listedModule struct {
	Path, Version, Dir, GoMod string
	Main                      bool
}

func (c *command) goCommand(args ...string) *exec.Cmd {
	cmd := exec.CommandContext(c.preparing, "go", args...)
	cmd.WaitDelay = time.Second // a child of its own may hold its output open
	cmd.Dir = c.dir
	return cmd
}

// output runs the go command, and makes its complaint the error.
func output(cmd *exec.Cmd) ([]byte, error) {
	out, err := cmd.Output()
	if exit, ok := errors.AsType[*exec.ExitError](err); ok && len(exit.Stderr) > 0 {
		err = errors.New(strings.TrimSpace(string(exit.Stderr)))
	}
	return out, err
}

func (c *command) inject() (*build, error) {
	env, err := c.environment()
	if err != nil {
		return nil, err
	}
	packages, err := c.list()
	if err != nil {
		return nil, err
	}
	files, err := c.newOverlay()
	if err != nil {
		return nil, err
	}
	moved, err := c.addPragmas(env, files, packages)
	if err != nil {
		return nil, err
	}
	b := &build{flags: c.moduleFlags()}
	if b.exec, err = splitQuoted(c.taken["exec"]); err != nil {
		return nil, err
	}

	// A build that has the watcher or purego keeps its own: a process cannot have two.
	copied := ""
	watcher, below := module.Path+watchPackage, []string{module.Path + watchPackage}
	if p := find(packages, watcher); p != nil {
		below = append(below, p.Deps...)
	} else {
		if copied, err = c.extract(find(packages, puregoModule) == nil); err != nil {
			return nil, err
		}
		watcher = copyModule + watchPackage
	}
	if copied != "" || moved != nil {
		if b.flags, err = c.addModules(env, files, copied, moved); err != nil {
			return nil, err
		}
	}

	for _, p := range packages {
		name, err := c.addImports(env, files, p, watcher, slices.Contains(below, p.ImportPath))
		if err != nil {
			return nil, err
		}
		if !p.DepOnly && c.namesFiles() && name != "" {
			b.files = []string{filepath.Join(filepath.Dir(c.packages[0]), name)}
		}
		if !p.DepOnly {
			b.name = path.Base(p.ImportPath) + env.GOEXE
		}
	}
	if c.namesFiles() {
		b.name = strings.TrimSuffix(filepath.Base(c.packages[0]), ".go") + env.GOEXE
	}
	file, err := files.save()
	b.flags = append(b.flags, "-overlay="+file)
	return b, err
}

func (c *command) environment() (env goEnv, err error) {
	out, err := output(c.goCommand("env", "-json", "GOMOD", "GOWORK", "GOFLAGS", "GOVERSION", "GOMODCACHE", "GOEXE"))
	if err == nil {
		err = json.Unmarshal(out, &env)
	}
	if env.GOWORK == "off" {
		env.GOWORK = ""
	}
	release, _, _ := strings.Cut(env.GOVERSION, " ")
	switch {
	case err != nil:
		return env, err
	case env.GOWORK == "" && (env.GOMOD == "" || env.GOMOD == os.DevNull):
		return env, fmt.Errorf(`there is no go.mod in %s or above it: work inside a module, or make one with "go mod init"`, c.dir)
	case version.IsValid(release) && version.Compare(release, copyLanguage) < 0:
		return env, fmt.Errorf("the watcher needs %s or later, and the go command is %s: set GOTOOLCHAIN=%[1]s.0", copyLanguage, release)
	case len(c.packages) > 0 && strings.Contains(c.packages[0], "@") && !filepath.IsAbs(c.packages[0]) && c.packages[0][0] != '.':
		return env, fmt.Errorf("the watcher cannot be added to %s: clone that module and run graphvet in the clone", c.packages[0])
	}
	return env, c.inherit(env.GOFLAGS)
}

// moduleFlags gives back the user's own flags about go.mod.
func (c *command) moduleFlags() (flags []string) {
	for _, name := range []string{"mod", "modfile"} {
		if value := c.taken[name]; value != "" {
			flags = append(flags, "-"+name+"="+value)
		}
	}
	return flags
}

// list returns the packages of the build as it is without the watcher.
func (c *command) list() ([]*listedPackage, error) {
	args := append([]string{
		"list", "-e", "-deps", "-buildvcs=false", fmt.Sprint("-test=", c.verb == "test"),
		"-json=ImportPath,Name,Dir,ForTest,Standard,DepOnly,Module,Error,GoFiles,CgoFiles,TestGoFiles,XTestGoFiles,Imports,Deps",
	}, c.moduleFlags()...)
	for _, name := range []string{"tags", "race", "msan", "asan"} {
		if value, ok := c.seen[name]; ok {
			args = append(args, "-"+name+"="+value)
		}
	}
	if file := c.taken["overlay"]; file != "" {
		args = append(args, "-overlay="+file)
	}
	out, err := output(c.goCommand(slices.Concat(args, []string{"--"}, c.packages)...))
	if err != nil {
		return nil, err
	}
	var packages, roots []*listedPackage
	for in := json.NewDecoder(bytes.NewReader(out)); in.More(); {
		p := new(listedPackage)
		if err := in.Decode(p); err != nil {
			return nil, fmt.Errorf("reading the output of go list: %w", err)
		}
		if p.ForTest != "" && !p.DepOnly || p.Name == "main" && strings.HasSuffix(p.ImportPath, ".test") {
			continue // made up for a test
		}
		p.ImportPath, _, _ = strings.Cut(p.ImportPath, " [")
		packages = append(packages, p)
		if !p.DepOnly {
			roots = append(roots, p)
		}
	}
	switch {
	case c.verb != "run":
	case len(roots) != 1:
		return nil, fmt.Errorf("%s matches %s, and not one", c.packages[0], count(len(roots), "package"))
	case roots[0].Error != nil:
		return nil, errors.New(roots[0].Error.Err)
	case roots[0].Name != "main":
		return nil, fmt.Errorf("%s is not a main package", roots[0].ImportPath)
	}
	return packages, nil
}

func find(packages []*listedPackage, importPath string) *listedPackage {
	if i := slices.IndexFunc(packages, func(p *listedPackage) bool { return p.ImportPath == importPath }); i >= 0 {
		return packages[i]
	}
	return nil
}

// addImports makes a package import the watcher, and returns the name of the last file
// that it added. All of the user's packages do, so that it starts before their init
// functions. The cover tool cannot read an overlay, but leaves test files alone.
func (c *command) addImports(env goEnv, files *overlay, p *listedPackage, watcher string, belowWatcher bool) (name string, err error) {
	covered := c.covered()
	tested := c.verb == "test" && !p.DepOnly && len(p.TestGoFiles)+len(p.XTestGoFiles) > 0
	started := tested || c.verb == "run" && !p.DepOnly
	switch {
	case p.Name == "" || p.Dir == "":
		return "", nil // the go command will say what is wrong with it
	case started && (p.Standard || env.cached(p)):
		return "", fmt.Errorf("the watcher cannot be added to %s, which is not in your module or workspace: clone it and run graphvet in the clone", p.ImportPath)
	case started && covered && c.verb == "run":
		return "", errors.New("the watcher cannot be added to a program that is built with -cover: call watch.Start in it instead")
	}
	add := func(file, pkg string) {
		name = file
		err = errors.Join(err, files.add(filepath.Join(p.Dir, file), fmt.Appendf(nil, "package %s\n\nimport _ %q\n", pkg, watcher)))
	}
	own := started || p.Module != nil && p.Module.Main
	if own && !covered && !belowWatcher && len(p.GoFiles)+len(p.CgoFiles) > 0 {
		add(addedFile+".go", p.Name)
	}
	if tested {
		add(addedFile+"_test.go", strings.TrimSuffix(p.Name, "_test")+"_test")
	}
	return name, err
}

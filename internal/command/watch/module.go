package watch

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/mod/modfile"
)

// addModules puts the watcher's copy into the build, unless its dir is empty, and the
// replacements. It returns the flags for that.
//
// A vendor folder cannot take another module: an overlay could add the files, but the
// assembler must run in a folder that exists. So each vendored module is instead
// replaced by its own place in that folder, which builds the same files, offline too.
func (c *command) addModules(env goEnv, files *overlay, dir string, replaced []replacement) (flags []string, err error) {
	root := env.GOMOD
	if env.GOWORK != "" {
		root = env.GOWORK
	}
	vendored, err := c.vendored(filepath.Join(filepath.Dir(root), "vendor"), env.GOWORK != "")
	if err != nil {
		return nil, err
	}
	if mode := c.taken["mod"]; vendored != nil {
		flags = []string{"-mod=readonly"}
	} else if mode != "" {
		flags = []string{"-mod=" + mode}
	}
	replaced = append(replaced, vendored...)
	for _, m := range replaced {
		if err := files.add(filepath.Join(m.dir, "go.mod"), []byte(m.goMod)); err != nil {
			return nil, err
		}
	}
	if env.GOWORK != "" {
		return flags, editWorkspace(files, env.GOWORK, dir, replaced)
	}
	if file := c.taken["modfile"]; file != "" {
		root = c.abs(file)
	}
	edited := filepath.Join(c.temp, "go.mod")
	return append(flags, "-modfile="+edited), editModule(files, root, edited, dir, replaced)
}

func editWorkspace(files *overlay, path, dir string, replaced []replacement) error {
	data, err := files.read(path)
	if err != nil {
		return err
	}
	work, err := modfile.ParseWork(path, data, nil)
	if err != nil {
		return err
	}
	if dir != "" {
		work.AddNewUse(dir, "")
	}
	for _, m := range replaced {
		err = errors.Join(err, work.AddReplace(m.path, "", m.dir, ""))
	}
	work.Cleanup()
	return errors.Join(err, files.add(path, modfile.Format(work.Syntax)))
}

func editModule(files *overlay, path, edited, dir string, replaced []replacement) error {
	data, err := files.read(path)
	if err != nil {
		return err
	}
	mod, err := modfile.Parse(path, data, nil)
	if err != nil {
		return err
	}
	if dir != "" {
		replaced = append(replaced, replacement{path: copyModule, version: "v0.0.0", dir: dir})
	}
	for _, m := range replaced {
		err = errors.Join(err, mod.AddReplace(m.path, "", m.dir, ""))
		// Before Go 1.17, go.mod leaves out what its dependencies require.
		if !slices.ContainsFunc(mod.Require, func(r *modfile.Require) bool { return r.Mod.Path == m.path }) {
			mod.AddNewRequire(m.path, m.version, false)
		}
	}
	mod.Cleanup()
	sums, sumErr := files.read(strings.TrimSuffix(path, ".mod") + ".sum")
	if errors.Is(sumErr, fs.ErrNotExist) {
		sumErr = nil
	}
	return errors.Join(err, sumErr,
		os.WriteFile(edited, modfile.Format(mod.Syntax), 0o600),
		os.WriteFile(strings.TrimSuffix(edited, ".mod")+".sum", sums, 0o600))
}

// replacement is a module that the build takes from a folder.
type replacement struct{ path, version, dir, goMod string }

// outsideCache gives a module of the module cache, where the go command takes no overlay,
// a second name: a link, whose lasting path lets the build cache work.
func (c *command) outsideCache(m *listedModule) (replacement, error) {
	goMod, err := os.ReadFile(m.GoMod) // the folder need not have one
	if err != nil {
		return replacement{}, err
	}
	sum := sha256.Sum256([]byte(m.Dir))
	link, err := c.keep(fmt.Sprintf("%s-%x", filepath.Base(m.Dir), sum[:6]), func(link string) error {
		err := errors.Join(os.MkdirAll(filepath.Dir(link), 0o777), os.Symlink(m.Dir, link))
		if target, _ := os.Readlink(link); target == m.Dir {
			return nil
		}
		return err
	})
	return replacement{m.Path, m.Version, link, string(goMod)}, err
}

// vendored returns the modules in the folder, or nil if the go command would not use it.
func (c *command) vendored(dir string, workspace bool) ([]replacement, error) {
	if mode := c.taken["mod"]; mode != "" && mode != "vendor" {
		return nil, nil
	}
	if info, err := os.Stat(dir); err != nil || !info.IsDir() {
		return nil, nil
	}
	data, err := os.ReadFile(filepath.Join(dir, "modules.txt"))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	if strings.HasPrefix(string(data), "## workspace") != workspace {
		return nil, nil
	}
	modules := []replacement{}
	for line := range strings.Lines(string(data)) {
		switch words := strings.Fields(line); {
		case len(words) >= 3 && words[0] == "#" && words[2] != "=>":
			path := words[1]
			if !slices.ContainsFunc(modules, func(m replacement) bool { return m.path == path }) {
				modules = append(modules, replacement{path, words[2], filepath.Join(dir, path), "module " + path + "\n"})
			}
		case len(words) >= 3 && words[0] == "##" && words[len(words)-2] == "go" && len(modules) > 0:
			modules[len(modules)-1].goMod += "go " + words[len(words)-1] + "\n"
		}
	}
	return modules, nil
}

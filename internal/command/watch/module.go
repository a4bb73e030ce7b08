package watch

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/mod/modfile"
)

// addModule puts the module in dir into the build, and returns the flags for that.
//
// A vendor folder cannot take another module: an overlay could add the files, but the
// assembler must run in a folder that exists. So each vendored module is instead
// replaced by its own place in that folder, which builds the same files, offline too.
func (c *command) addModule(env goEnv, files *overlay, dir string) (flags []string, err error) {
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
	for _, m := range vendored {
		if err := files.add(filepath.Join(m.dir, "go.mod"), []byte(m.goMod)); err != nil {
			return nil, err
		}
	}
	if env.GOWORK != "" {
		return flags, editWorkspace(files, env.GOWORK, dir, vendored)
	}
	if file := c.taken["modfile"]; file != "" {
		root = c.abs(file)
	}
	edited := filepath.Join(c.temp, "go.mod")
	return append(flags, "-modfile="+edited), editModule(files, root, edited, dir, vendored)
}

func editWorkspace(files *overlay, path, dir string, vendored []vendoredModule) error {
	data, err := files.read(path)
	if err != nil {
		return err
	}
	work, err := modfile.ParseWork(path, data, nil)
	if err != nil {
		return err
	}
	work.AddNewUse(dir, "")
	for _, m := range vendored {
		err = errors.Join(err, work.AddReplace(m.path, "", m.dir, ""))
	}
	work.Cleanup()
	return errors.Join(err, files.add(path, modfile.Format(work.Syntax)))
}

func editModule(files *overlay, path, edited, dir string, vendored []vendoredModule) error {
	data, err := files.read(path)
	if err != nil {
		return err
	}
	mod, err := modfile.Parse(path, data, nil)
	if err != nil {
		return err
	}
	for _, m := range append(vendored, vendoredModule{path: copyModule, version: "v0.0.0", dir: dir}) {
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

type vendoredModule struct{ path, version, dir, goMod string }

// vendored returns the modules in the folder, or nil if the go command would not use it.
func (c *command) vendored(dir string, workspace bool) ([]vendoredModule, error) {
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
	modules := []vendoredModule{}
	for line := range strings.Lines(string(data)) {
		switch words := strings.Fields(line); {
		case len(words) >= 3 && words[0] == "#" && words[2] != "=>":
			path := words[1]
			if !slices.ContainsFunc(modules, func(m vendoredModule) bool { return m.path == path }) {
				modules = append(modules, vendoredModule{path, words[2], filepath.Join(dir, path), "module " + path + "\n"})
			}
		case len(words) >= 3 && words[0] == "##" && words[len(words)-2] == "go" && len(modules) > 0:
			modules[len(modules)-1].goMod += "go " + words[len(words)-1] + "\n"
		}
	}
	return modules, nil
}

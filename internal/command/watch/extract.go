package watch

import (
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"go/build/constraint"
	"go/parser"
	"go/token"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/mod/modfile"

	_ "github.com/graphvet/graphvet" // embeds the sources
	"github.com/graphvet/graphvet/internal/atomicfile"
	"github.com/graphvet/graphvet/internal/module"
)

const (
	// copyModule is the watcher's copy. Under its own path it would displace the
	// graphvet that the user's module may require, and upgrade its other dependencies.
	copyModule = "graphvet.invalid/watcher"
	// copyLanguage is asked for file by file. In go.mod it would force the user's
	// go.mod up to the same version, and so change the meaning of their code.
	copyLanguage = "go1.26"
	copyGoMod    = "module " + copyModule + "\n\ngo 1.20\n"
)

// copiedPackages are the watcher and all that it imports from this module.
var copiedPackages = []string{
	"runtimeguard/watch", "runtimeguard/watch/report", "runtimeguard/watch/internal/cupti",
	"runtimeguard/watch/internal/detect", "runtimeguard/watch/internal/event", "runtimeguard/watch/internal/trace",
	"runtimeguard/watch/internal/host", "runtimeguard/watch/internal/kernel",
	"internal/cudaapi", "internal/rt/goid", "internal/ruleid", "internal/rt/ledger", "internal/rt/notes",
}

// tree is a module's files, by slash-separated path.
type tree map[string][]byte

// extract writes the watcher out as a module that requires nothing, and returns its
// folder. The name follows from the contents, which lets the build cache work.
func (c *command) extract(withPurego bool) (string, error) {
	files := tree{"go.mod": []byte(copyGoMod)}
	renames := []string{`"` + module.Path + "/", `"` + copyModule + "/"}
	if withPurego {
		renames = append(renames, `"`+puregoModule, `"`+copyModule+"/purego")
		if err := c.addPurego(files, strings.NewReplacer(renames...)); err != nil {
			return "", err
		}
	}
	for _, pkg := range copiedPackages {
		if err := files.addPackage(module.Source, pkg, pkg, strings.NewReplacer(renames...)); err != nil {
			return "", fmt.Errorf("this graphvet was built without the watcher's source: %w", err)
		}
	}

	hash := sha256.New()
	for _, name := range slices.Sorted(maps.Keys(files)) {
		fmt.Fprintf(hash, "%s %d\n%s", name, len(files[name]), files[name])
	}
	return c.keep(fmt.Sprintf("%x", hash.Sum(nil)[:10]), files.writeTo)
}

// keep has write make something in the user's cache folder or, failing that, for this run
// alone, and returns its path.
func (c *command) keep(name string, write func(path string) error) (string, error) {
	if cache, err := os.UserCacheDir(); err == nil {
		if path := filepath.Join(cache, "graphvet", "watch", name); write(path) == nil {
			return path, nil
		}
	}
	path := filepath.Join(c.temp, "kept", name)
	return path, write(path)
}

// writeTo writes what is missing or different, each file in one step, so that it mends
// a half-cleaned cache and can run beside another graphvet.
func (t tree) writeTo(dir string) error {
	for name, content := range t {
		file := filepath.Join(dir, filepath.FromSlash(name))
		if old, err := os.ReadFile(file); err == nil && bytes.Equal(old, content) {
			continue
		}
		if err := os.MkdirAll(filepath.Dir(file), 0o777); err != nil {
			return err
		}
		if err := atomicfile.Write(file, content, 0o666); err != nil {
			return err
		}
	}
	return nil
}

func (t tree) addPackage(from fs.FS, dir, to string, imports *strings.Replacer) error {
	entries, err := fs.ReadDir(from, dir)
	for _, e := range entries {
		name, ext := e.Name(), path.Ext(e.Name())
		if e.IsDir() || strings.HasSuffix(name, "_test.go") || !slices.Contains([]string{".go", ".s", ".h"}, ext) && name != "LICENSE" {
			continue
		}
		content, err := fs.ReadFile(from, path.Join(dir, name))
		if err != nil {
			return err
		}
		if ext == ".go" {
			if content, err = rewrite(content, imports); err != nil {
				return fmt.Errorf("%s: %w", path.Join(dir, name), err)
			}
		}
		t[path.Join(to, name)] = content
	}
	return err
}

// rewrite renames a file's imports and sets its language version.
func rewrite(src []byte, imports *strings.Replacer) ([]byte, error) {
	fset := token.NewFileSet()
	file, err := parser.ParseFile(fset, "", src, parser.ImportsOnly|parser.ParseComments)
	if err != nil {
		return nil, err
	}
	end := fset.Position(file.Name.End()).Offset
	if n := len(file.Imports); n > 0 {
		end = fset.Position(file.Imports[n-1].End()).Offset
	}
	head, language := imports.Replace(string(src[:end])), "//go:build "+copyLanguage
	for line := range strings.Lines(string(src[:fset.Position(file.Package).Offset])) {
		if constraint.IsGoBuild(line) {
			old := strings.TrimSpace(strings.TrimPrefix(line, "//go:build"))
			return append([]byte(strings.Replace(head, line, language+" && ("+old+")\n", 1)), src[end:]...), nil
		}
	}
	return append([]byte(language+"\n\n"+head), src[end:]...), nil
}

// addPurego copies the release that graphvet itself requires, checked against its go.sum.
func (c *command) addPurego(files tree, imports *strings.Replacer) error {
	dir, err := c.download(puregoModule)
	if err != nil {
		return err
	}
	module := os.DirFS(dir)
	return fs.WalkDir(module, ".", func(name string, e fs.DirEntry, err error) error {
		switch {
		case err != nil || !e.IsDir():
			return err
		case slices.Contains([]string{"examples", "testdata", "objc", ".github"}, e.Name()):
			return fs.SkipDir
		}
		return files.addPackage(module, name, path.Join("purego", name), imports)
	})
}

func (c *command) download(dependency string) (dir string, err error) {
	goMod, err := fs.ReadFile(module.Source, "go.mod")
	goSum, sumErr := fs.ReadFile(module.Source, "go.sum")
	if err = errors.Join(err, sumErr); err != nil {
		return "", fmt.Errorf("this graphvet was built without the watcher's source: %w", err)
	}
	own, err := modfile.ParseLax("go.mod", goMod, nil)
	if err != nil {
		return "", err
	}
	i := slices.IndexFunc(own.Require, func(r *modfile.Require) bool { return r.Mod.Path == dependency })
	if i < 0 {
		return "", fmt.Errorf("graphvet's go.mod does not require %s", dependency)
	}
	release := own.Require[i].Mod.String()

	cmd := c.goCommand("mod", "download", "-json", release)
	cmd.Dir = filepath.Join(c.temp, "download")
	cmd.Env = append(cmd.Environ(), "GOWORK=off", "GOFLAGS=-mod=mod")
	if err := (tree{"go.mod": []byte(copyGoMod), "go.sum": goSum}).writeTo(cmd.Dir); err != nil {
		return "", err
	}
	var result struct{ Dir, Error string }
	out, err := output(cmd)
	if json.Unmarshal(out, &result) == nil && result.Error != "" {
		err = errors.New(result.Error)
	}
	if err != nil {
		return "", fmt.Errorf("the watcher needs %s; run \"go mod download %[1]s\" once, with a network: %w", release, err)
	}
	return result.Dir, nil
}

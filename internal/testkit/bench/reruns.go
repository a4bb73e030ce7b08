package main

import (
	"bytes"
	"cmp"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/graphvet/graphvet/internal/loader/cache"
)

// reruns measures graphvet with a full cache: with nothing changed, beside a
// cached go vet, and after an edit, beside a run with an empty cache. Each
// output is compared with that of a run without the cache.
func (b bench) reruns(dir string, args []string) error {
	leaves, err := findLeaves(dir, args)
	if err != nil {
		return err
	}
	vet := append([]string{"go", "vet"}, args...)
	if _, err := measure(dir, nil, vet...); err != nil {
		return err
	}
	var vets, colds, unchanged []sample
	edited := make([][]sample, len(leaves))
	for run := range b.runs {
		c := cachedRuns{b, dir, args, b.emptyCache()}
		cold, err := c.measure(nil, run == 0)
		if err != nil {
			return err
		}
		colds = append(colds, cold)
		// These two are short, and so noisy.
		for range 3 {
			v, err1 := measure(dir, nil, vet...)
			again, err2 := c.measure(nil, false)
			if err := errors.Join(err1, err2, sameOutput(again, cold)); err != nil {
				return err
			}
			vets, unchanged = append(vets, v), append(unchanged, again)
		}
		for i, l := range leaves {
			env, err := b.edit(l.file)
			if err != nil {
				return err
			}
			s, err := c.measure(env, run == 0)
			if err != nil {
				return err
			}
			edited[i] = append(edited[i], s)
		}
	}

	table := tabwriter.NewWriter(b.out, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "run\tCPU s\twall s\tratio")
	row := func(name string, samples, base []sample, of string) {
		s := median(samples)
		fmt.Fprintf(table, "%s\t%.2f\t%.2f\t%.2f of %s\n", name, s.cpu.Seconds(), s.wall.Seconds(), s.cpu.Seconds()/median(base).cpu.Seconds(), of)
	}
	row("go vet, no change", vets, vets, "go vet")
	row("graphvet, no change", unchanged, vets, "go vet")
	row("graphvet, empty cache", colds, colds, "an empty cache")
	for i, l := range leaves {
		row(fmt.Sprintf("graphvet, edit in %s, %s", l.path, l.kind), edited[i], colds, "an empty cache")
	}
	return table.Flush()
}

// cachedRuns are runs of graphvet that share a cache.
type cachedRuns struct {
	bench
	dir   string
	args  []string
	cache string // as a setting of the environment
}

// measure runs graphvet, and if asked to, compares the output with that of a run without the cache.
func (c cachedRuns) measure(env []string, verify bool) (sample, error) {
	command := append([]string{c.tool, "-possible"}, c.args...)
	s, err := measure(c.dir, append(env, c.cache), command...)
	if err == nil && !finished(s) {
		err = fmt.Errorf("graphvet failed:\n%s", tail(s.output))
	}
	if err != nil || !verify {
		return s, err
	}
	want, err := measure(c.dir, append(env, cache.Variable+"=off"), command...)
	return s, cmp.Or(err, sameOutput(s, want))
}

func sameOutput(got, want sample) error {
	if got.status != want.status || got.output != want.output {
		return fmt.Errorf("the cache changed the output, from status %d and\n%s\nto status %d and\n%s", want.status, want.output, got.status, got.output)
	}
	return nil
}

// A leaf is a package at one end of a module's import graph, with its largest file.
type leaf struct{ kind, path, file string }

// findLeaves returns one leaf from each end: of the packages that nothing imports,
// the one with the most dependencies, and of those that import nothing of the
// module, the one with the most dependents.
func findLeaves(dir string, args []string) ([]leaf, error) {
	type listed struct {
		ImportPath, Dir string
		GoFiles, Deps   []string
	}
	cmd := exec.Command("go", append([]string{"list", "-e", "-json=ImportPath,Dir,GoFiles,Deps"}, args...)...)
	cmd.Dir, cmd.Stderr = dir, os.Stderr
	out, err := cmd.Output()
	if err != nil {
		return nil, fmt.Errorf("go list: %w", err)
	}
	var all []listed
	dependents, own := map[string]int{}, map[string]bool{}
	for dec := json.NewDecoder(bytes.NewReader(out)); dec.More(); {
		var p listed
		if err := dec.Decode(&p); err != nil {
			return nil, err
		}
		for _, dep := range p.Deps {
			dependents[dep]++
		}
		if len(p.GoFiles) > 0 {
			all, own[p.ImportPath] = append(all, p), true
		}
	}
	if len(all) == 0 {
		return nil, errors.New("there is no Go file to edit")
	}
	ownDeps := func(p listed) int {
		return len(slices.DeleteFunc(slices.Clone(p.Deps), func(dep string) bool { return !own[dep] }))
	}
	importers := func(p listed) int { return dependents[p.ImportPath] }
	pick := func(kind string, fewest, most func(listed) int) leaf {
		p := slices.MinFunc(all, func(a, b listed) int { return cmp.Or(fewest(a)-fewest(b), most(b)-most(a)) })
		size := func(name string) int {
			data, _ := os.ReadFile(filepath.Join(p.Dir, name))
			return len(data)
		}
		return leaf{kind, p.ImportPath, filepath.Join(p.Dir, slices.MaxFunc(p.GoFiles, func(a, b string) int { return size(a) - size(b) }))}
	}
	return []leaf{pick("which nothing imports", importers, ownDeps), pick("which imports nothing", ownDeps, importers)}, nil
}

// edit adds a line to the first function of a file. It does so in an overlay, so
// that the module stays as it is, and returns the environment that selects that.
func (b bench) edit(file string) ([]string, error) {
	src, err := os.ReadFile(file)
	if err != nil {
		return nil, err
	}
	fset := token.NewFileSet()
	syntax, err := parser.ParseFile(fset, file, src, 0)
	if err != nil {
		return nil, err
	}
	for _, decl := range syntax.Decls {
		if fn, ok := decl.(*ast.FuncDecl); ok && fn.Body != nil {
			src = slices.Insert(src, fset.PositionFor(fn.Body.Lbrace, false).Offset+1, fmt.Appendf(nil, "\n\tprintln(%q);", rand.Text())...)
			copyName, overlayName := filepath.Join(b.scratch, "edited.go"), filepath.Join(b.scratch, "overlay.json")
			overlay, err := json.Marshal(map[string]map[string]string{"Replace": {file: copyName}})
			flags := strings.TrimSpace(os.Getenv("GOFLAGS") + " -overlay=" + overlayName)
			return []string{"GOFLAGS=" + flags}, errors.Join(err, os.WriteFile(copyName, src, 0o666), os.WriteFile(overlayName, overlay, 0o666))
		}
	}
	return nil, fmt.Errorf("%s has no function to edit", file)
}

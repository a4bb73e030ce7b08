package analyzer_test

import (
	"flag"
	"fmt"
	"hash/fnv"
	"maps"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/tools/go/analysis"
	"golang.org/x/tools/go/analysis/checker"
	"golang.org/x/tools/go/packages"

	"github.com/graphvet/graphvet/analyzer"
	"github.com/graphvet/graphvet/internal/module"
	"github.com/graphvet/graphvet/internal/ruleid"
)

var (
	onlyScenarios = flag.String("scenarios", "", "expand only the scenarios whose GROUP/NAME matches this `regexp`")
	onlyBindings  = flag.String("bindings", "", "run each scenario under all the bindings that match this `regexp`")
	keepFolder    = flag.String("keep", "", "expand the scenarios into this new `folder`, and keep it")
)

const fixtures = "../testdata/src"

// extras matches the part of package gpu that not every binding has.
var extras = regexp.MustCompile(`\b(AllocAsync|FreeAsync|Flags|Await|DefaultStream|ExchangeMode)\(`)

type binding struct {
	name      string
	hasExtras bool
}

// TestScenarios demands one finding for each marked cause, and no other finding.
func TestScenarios(t *testing.T) {
	root := *keepFolder
	if root == "" {
		root = t.TempDir()
	}
	suite, bindings := loadScenarios(t), loadBindings(t)
	programs := map[*scenario][]program{}
	for _, s := range suite {
		for _, b := range s.bindings(bindings) {
			gpu := path.Join(b, "gpu")
			if _, err := os.Stat(filepath.Join(root, gpu)); err != nil && b != ownBinding {
				require.NoError(t, os.CopyFS(filepath.Join(root, gpu), os.DirFS(filepath.Join(fixtures, "bindings", b))))
			}
			programs[s] = append(programs[s], s.expand(path.Join(b, s.name+"-fixed"), gpu, false))
			if s.rules != nil {
				programs[s] = append(programs[s], s.expand(path.Join(b, s.name+"-faulty"), gpu, true))
			}
		}
		for _, p := range programs[s] {
			writeFiles(t, root, p.files)
		}
	}
	writeModule(t, root)

	found := analyzeModule(t, root)
	for _, s := range suite {
		t.Run(s.group+"/"+s.name, func(t *testing.T) {
			if len(programs[s]) == 0 {
				t.Skip("no usable binding")
			}
			for _, p := range programs[s] {
				for _, problem := range p.judge(found[p.dir]) {
					t.Errorf("%s: %s", p.dir, problem)
				}
				delete(found, p.dir)
			}
		})
	}
	t.Run("bindings", func(t *testing.T) {
		for _, b := range bindings {
			for _, r := range found[path.Join(b.name, "gpu")] {
				t.Errorf("false alarm inside a binding: %s: %s", r.place, r.message)
			}
		}
	})
}

// TestScenariosAreLabelled keeps the suite honest: a fault with no mark, or twins
// that do not differ, would prove nothing.
func TestScenariosAreLabelled(t *testing.T) {
	seen := map[string]bool{}
	for _, s := range loadScenarios(t) {
		require.False(t, seen[s.name], "two scenarios are named %s", s.name)
		seen[s.name] = true
		faulty, fixed := s.expand("p", "gpu", true), s.expand("p", "gpu", false)
		require.Equal(t, s.rules == nil, len(faulty.causes) == 0, "marks of %s", s.name)
		require.Equal(t, s.rules == nil, maps.Equal(faulty.files, fixed.files), "twins of %s", s.name)
		for _, c := range faulty.causes {
			require.Subset(t, ruleid.All(), c.rules, s.name)
		}
	}
}

func readFile(t *testing.T, name string) string {
	t.Helper()
	text, err := os.ReadFile(name)
	require.NoError(t, err)
	return string(text)
}

func writeFiles(t *testing.T, root string, files map[string]string) {
	t.Helper()
	for name, text := range files {
		name = filepath.Join(root, name)
		require.NoError(t, os.MkdirAll(filepath.Dir(name), 0o755))
		require.NoError(t, os.WriteFile(name, []byte(text), 0o644))
	}
}

// writeModule makes root a module that can import this one.
func writeModule(t *testing.T, root string) {
	t.Helper()
	checkout, err := filepath.Abs("..")
	require.NoError(t, err)
	link := fmt.Sprintf("\nrequire %[1]s v0.0.0\n\nreplace %[1]s => %[2]q\n", module.Path, checkout)
	writeFiles(t, root, map[string]string{
		"go.mod": readFile(t, filepath.Join(fixtures, "go.mod")) + link,
		"go.sum": readFile(t, filepath.Join(fixtures, "go.sum")),
	})
}

func loadScenarios(t *testing.T) []*scenario {
	t.Helper()
	files, err := filepath.Glob(filepath.Join(fixtures, "scenarios", "*.txt"))
	require.NoError(t, err)
	wanted, err := regexp.Compile(*onlyScenarios)
	require.NoError(t, err)
	var suite []*scenario
	for _, file := range files {
		list, err := parseScenarios(strings.TrimSuffix(filepath.Base(file), ".txt"), readFile(t, file))
		require.NoError(t, err)
		suite = append(suite, slices.DeleteFunc(list, func(s *scenario) bool { return !wanted.MatchString(s.group + "/" + s.name) })...)
	}
	require.NotEmpty(t, suite)
	return suite
}

func loadBindings(t *testing.T) []binding {
	t.Helper()
	entries, err := os.ReadDir(filepath.Join(fixtures, "bindings"))
	require.NoError(t, err)
	wanted, err := regexp.Compile(*onlyBindings)
	require.NoError(t, err)
	var list []binding
	for _, e := range entries {
		dir := filepath.Join(fixtures, "bindings", e.Name())
		text := readFile(t, filepath.Join(dir, "gpu.go"))
		cxx, _ := filepath.Glob(filepath.Join(dir, "*.cpp"))
		if _, err := exec.LookPath("g++"); err != nil && len(cxx) > 0 {
			t.Logf("leaving out the binding %s: %v", e.Name(), err)
		} else if wanted.MatchString(e.Name()) {
			list = append(list, binding{e.Name(), extras.MatchString(text)})
		}
	}
	return list
}

// ownBinding is the folder of the scenarios that do not use package gpu.
const ownBinding = "own"

// plainBinding is under every scenario, so that a fault of a rule can be told from one of a binding.
const plainBinding = "binder"

// bindings returns those under which the scenario runs: the plain one, and one that its name picks.
func (s *scenario) bindings(all []binding) []string {
	text := strings.Join(s.lines, "\n")
	if !strings.Contains(text, "gpu.") {
		return []string{ownBinding}
	}
	var names []string
	needsExtras := extras.MatchString(text)
	for _, b := range all {
		if b.hasExtras || !needsExtras {
			names = append(names, b.name)
		}
	}
	if s.core || *onlyBindings != "" {
		return names
	}
	h := fnv.New32a()
	h.Write([]byte(s.name))
	return slices.Compact([]string{plainBinding, names[h.Sum32()%uint32(len(names))]})
}

type report struct{ rule, place, message string }

// analyzeModule returns the findings of each program, by its folder.
func analyzeModule(t *testing.T, root string) map[string][]report {
	t.Helper()
	root, err := filepath.Abs(root)
	require.NoError(t, err)
	root, err = filepath.EvalSymlinks(root)
	require.NoError(t, err)
	pkgs, err := packages.Load(&packages.Config{
		Mode: packages.LoadAllSyntax | packages.NeedModule,
		Dir:  root,
		Env:  append(os.Environ(), "GOWORK=off", "GOFLAGS=-buildvcs=false", "CGO_ENABLED=1"),
	}, "./...")
	require.NoError(t, err)
	require.Zero(t, packages.PrintErrors(pkgs), "the scenarios must compile")
	graph, err := checker.Analyze([]*analysis.Analyzer{analyzer.Analyzer}, pkgs, nil)
	require.NoError(t, err)
	found := map[string][]report{}
	for _, action := range graph.Roots {
		dir := path.Join(strings.Split(action.Package.PkgPath, "/")[1:3]...)
		if action.Err != nil {
			found[dir] = append(found[dir], report{place: action.Package.PkgPath, message: action.Err.Error()})
		}
		for _, d := range action.Diagnostics {
			pos := action.Package.Fset.Position(d.Pos)
			file := filepath.ToSlash(strings.TrimPrefix(pos.Filename, root+string(filepath.Separator)))
			found[dir] = append(found[dir], report{d.Category, fmt.Sprintf("%s:%d", file, pos.Line), d.Message})
		}
	}
	return found
}

// judge compares the findings with the marks.
func (p program) judge(reports []report) (problems []string) {
	short := func(place string) string { return strings.TrimPrefix(place, p.dir+"/") }
	labels := slices.Sorted(maps.Keys(p.causes))
	hit := map[string]bool{}
	for _, r := range reports {
		i := slices.IndexFunc(labels, func(label string) bool {
			c := p.causes[label]
			return !hit[label] && slices.Contains(c.rules, r.rule) && slices.Contains(c.places, r.place)
		})
		if i < 0 {
			problems = append(problems, fmt.Sprintf("unexpected at %s: %s", short(r.place), r.message))
			continue
		}
		hit[labels[i]] = true
		if !strings.HasSuffix(r.message, " ["+r.rule+"]") || strings.Contains(r.message, "\n") {
			problems = append(problems, fmt.Sprintf("not one line that ends in its rule: %q", r.message))
		}
	}
	for _, label := range labels {
		if c := p.causes[label]; !hit[label] {
			places := make([]string, len(c.places))
			for i, place := range c.places {
				places[i] = short(place)
			}
			problems = append(problems, fmt.Sprintf("missed %s at %s", strings.Join(c.rules, "|"), strings.Join(places, " or ")))
		}
	}
	return problems
}

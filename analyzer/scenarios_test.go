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

// TestScenarios demands one finding for each marked cause, and no other finding,
// from the analyzer and from the standalone command alike.
func TestScenarios(t *testing.T) { runScenarios(t, false) }

// TestScenariosPadded demands the same when every function is large.
func TestScenariosPadded(t *testing.T) {
	if testing.Short() {
		t.Skip("it takes a minute")
	}
	runScenarios(t, true)
}

func runScenarios(t *testing.T, padded bool) {
	root := *keepFolder
	if root == "" {
		root = t.TempDir()
	}
	suite, bindings := loadScenarios(t), loadBindings(t)
	programs := map[*scenario]map[string][]program{}
	for _, s := range suite {
		programs[s] = map[string][]program{}
		for _, b := range s.bindings(bindings, padded) {
			gpu := path.Join(b, "gpu")
			if _, err := os.Stat(filepath.Join(root, gpu)); err != nil && b != ownBinding {
				require.NoError(t, os.CopyFS(filepath.Join(root, gpu), os.DirFS(filepath.Join(fixtures, "bindings", b))))
			}
			twins := []program{s.expand(path.Join(b, s.name+"-fixed"), gpu, false, padded)}
			if s.rules != nil {
				twins = append(twins, s.expand(path.Join(b, s.name+"-faulty"), gpu, true, padded))
			}
			for _, p := range twins {
				writeFiles(t, root, p.files)
			}
			programs[s][b] = twins
		}
	}
	writeModule(t, root)
	root, err := filepath.Abs(root)
	require.NoError(t, err)
	root, err = filepath.EvalSymlinks(root)
	require.NoError(t, err)

	found := runStandalone(t, root)
	var vetted map[string][]report
	if !padded && !testing.Short() {
		vetted = runAnalyzer(t, root, bindings)
	}
	ran, known := 0, 0
	for _, s := range suite {
		for _, b := range slices.Sorted(maps.Keys(programs[s])) {
			var problems []string
			for _, p := range programs[s][b] {
				ran++
				problems = append(problems, p.judge("the command", found[p.dir], s.marksPossible())...)
				if vetted != nil {
					problems = append(problems, p.judge("the analyzer", vetted[p.dir], false)...)
					problems = append(problems, p.compare(found[p.dir], vetted[p.dir])...)
				}
			}
			switch expected := slices.Contains(s.known, b) || slices.Contains(s.known, "*"); {
			case expected && len(problems) > 0:
				known++
				t.Logf("known failure: %s/%s under %s", s.group, s.name, b)
			case expected:
				t.Errorf("%s/%s passes under %s now: take that out of its ?? line", s.group, s.name, b)
			case len(problems) > 0:
				t.Errorf("%s/%s:\n%s", s.group, s.name, strings.Join(problems, "\n"))
			}
		}
	}
	for _, b := range bindings {
		for _, r := range slices.Concat(found[path.Join(b.name, "gpu")], vetted[path.Join(b.name, "gpu")]) {
			t.Errorf("false alarm inside a binding: %s: %s", r.place, r.message)
		}
	}
	fmt.Printf("%s: %d scenarios, %d programs, %d known failures\n", t.Name(), len(suite), ran, known)
}

// marksPossible reports whether the scenario says which possible findings it must get.
func (s *scenario) marksPossible() bool {
	return slices.ContainsFunc(s.lines, func(line string) bool { return strings.Contains(line, "//?") })
}

// TestScenariosAreLabelled keeps the suite honest: a fault with no mark, or twins
// that do not differ, would prove nothing.
func TestScenariosAreLabelled(t *testing.T) {
	seen := map[string]bool{}
	for _, s := range loadScenarios(t) {
		require.False(t, seen[s.name], "two scenarios are named %s", s.name)
		seen[s.name] = true
		faulty, fixed := s.expand("p", "gpu", true, false), s.expand("p", "gpu", false, false)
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

// bindings returns those under which the scenario runs. That is all that it can
// use; or, with -short or padded, the plain one and one that its name picks.
func (s *scenario) bindings(all []binding, padded bool) []string {
	text := strings.Join(s.lines, "\n")
	if !strings.Contains(text, "gpu.") {
		if padded {
			return nil
		}
		return []string{ownBinding}
	}
	var names []string
	needsExtras := extras.MatchString(text)
	for _, b := range all {
		if b.hasExtras || !needsExtras {
			names = append(names, b.name)
		}
	}
	if *onlyBindings != "" || !padded && (s.core || !testing.Short()) {
		return names
	}
	h := fnv.New32a()
	h.Write([]byte(s.name))
	return slices.Compact([]string{plainBinding, names[h.Sum32()%uint32(len(names))]})
}

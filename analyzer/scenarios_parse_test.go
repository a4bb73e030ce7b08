package analyzer_test

import (
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/graphvet/graphvet/internal/module"
)

// The scenario format is described in testdata/src/README.md.

// scenario is a faulty program and its fixed twin, or one correct program.
type scenario struct {
	group string   // the file that it is in
	name  string   // unique in the suite
	rules []string // any one of them will do; none for a correct program
	core  bool     // runs under every binding
	lines []string
}

// cause is one fault. It must get one finding, on any of its lines.
type cause struct {
	rules  []string
	places []string // file:line, from the module's root
}

// program is one twin of a scenario under one binding.
type program struct {
	dir    string
	files  map[string]string
	causes map[string]*cause
}

func parseScenarios(group, text string) ([]*scenario, error) {
	var list []*scenario
	for line := range strings.Lines(text) {
		line = strings.TrimRight(line, "\r\n")
		header, ok := strings.CutPrefix(line, "== ")
		if !ok {
			if len(list) > 0 {
				list[len(list)-1].lines = append(list[len(list)-1].lines, line)
			}
			continue
		}
		words := strings.Fields(header)
		if len(words) < 2 || len(words) > 2 && !slices.Equal(words[2:], []string{"core"}) {
			return nil, fmt.Errorf("%s: want \"== RULE NAME [core]\", got %q", group, line)
		}
		s := &scenario{group: group, name: words[1], core: len(words) > 2}
		if words[0] != "silent" {
			s.rules = strings.Split(words[0], "|")
		}
		list = append(list, s)
	}
	return list, nil
}

var (
	markPattern = regexp.MustCompile(`\s*//!(\w*)(?: ([a-z|-]+))?$`)
	importable  = []string{
		"container/list", "context", "errors", "fmt", "io", "iter", "log", "maps", "net/http", "os", "runtime", "slices",
		"sync", "sync/atomic", "testing", "time", "unsafe",
		module.Path + "/lockedgraph", module.Path + "/runtimeguard",
		"golang.org/x/sync/errgroup", "golang.org/x/sync/semaphore", "golang.org/x/sync/singleflight",
		"github.com/ebitengine/purego",
	}
	qualifier = regexp.MustCompile(`(?:^|[^\w.]|\.\.\.)([a-z]\w*)\.[A-Z]`)
)

// expand writes out one twin in the folder dir. Its marks are left out, so that
// the analyzer cannot see them.
func (s *scenario) expand(dir, gpu string, faulty bool) program {
	p := program{dir: dir, files: map[string]string{}, causes: map[string]*cause{}}
	file := path.Join(dir, "code.go")
	packages := []string{gpu}
	for _, line := range s.lines {
		if section, ok := strings.CutPrefix(line, "@ "); ok {
			if file = path.Join(dir, section); path.Ext(section) == "" {
				packages, file = append(packages, file), path.Join(file, "code.go")
			}
			continue
		}
		if strings.HasPrefix(line, "-") || strings.HasPrefix(line, "+") {
			if (line[0] == '-') != faulty {
				continue
			}
			line = line[1:]
		}
		for m := markPattern.FindStringSubmatch(line); m != nil; m = markPattern.FindStringSubmatch(line) {
			line = strings.TrimSuffix(line, m[0])
			if faulty {
				p.mark(m[1], m[2], s.rules, fmt.Sprintf("%s:%d", file, headerLines+strings.Count(p.files[file], "\n")+1))
			}
		}
		p.files[file] += line + "\n"
	}
	for name, text := range p.files {
		if path.Ext(name) == ".go" {
			text = enlarge(text)
			p.files[name] = goHeader(path.Dir(name), dir, text, packages) + text
		}
	}
	return p
}

// enlarge fills each marked place with enough harmless work that its function is
// summarised. The lines keep their numbers.
func enlarge(text string) string {
	const marker = "/*large*/"
	if !strings.Contains(text, marker) {
		return text
	}
	work := strings.Repeat("bulkStream.Zero(bulkMem); ", 220)
	return strings.ReplaceAll(text, marker, work) + "var bulkStream, bulkMem = gpu.NewNonBlockingStream(), gpu.Alloc(4)\n"
}

func (p program) mark(label, ownRules string, rules []string, place string) {
	if p.causes[label] == nil {
		p.causes[label] = &cause{rules: rules}
	}
	c := p.causes[label]
	if c.places = append(c.places, place); ownRules != "" {
		c.rules = strings.Split(ownRules, "|")
	}
}

const headerLines = 3

// goHeader returns the package clause and the imports that the text needs.
func goHeader(folder, root, text string, packages []string) string {
	name := path.Base(folder)
	if folder == root {
		name = "app"
		if strings.Contains(text, "func main() {") {
			name = "main"
		}
	}
	used := map[string]bool{}
	for _, m := range qualifier.FindAllStringSubmatch(text, -1) {
		used[m[1]] = true
	}
	var imports []string
	for _, p := range importable {
		if used[path.Base(p)] {
			imports = append(imports, fmt.Sprintf("%q", p))
		}
	}
	for _, p := range packages {
		if used[path.Base(p)] && p != folder {
			imports = append(imports, fmt.Sprintf("%q", "cases/"+p))
		}
	}
	return fmt.Sprintf("package %s\nimport (%s)\n\n", name, strings.Join(imports, "; "))
}

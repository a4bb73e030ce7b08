package analyzer_test

import (
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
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
	core  bool     // runs under every binding, even with -short
	known []string // the bindings under which it is known to fail; "*" is all
	lines []string
}

// cause is one fault. It must get one finding, on any of its lines.
type cause struct {
	rules    []string
	places   []string // file:line, from the module's root
	possible bool     // it is reported only with -possible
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
		if known, ok := strings.CutPrefix(line, "?? "); ok && len(list) > 0 {
			bindings, why, _ := strings.Cut(known, ": ")
			if why == "" {
				return nil, fmt.Errorf("%s: want \"?? BINDINGS: why it fails\", got %q", group, line)
			}
			list[len(list)-1].known = strings.Fields(bindings)
			continue
		}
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
	markPattern = regexp.MustCompile(`\s*//([!?]\w*)(?: ([a-z|-]+))?$`)
	importable  = []string{
		"container/list", "context", "errors", "fmt", "io", "iter", "log", "maps", "math", "net/http", "os", "reflect", "runtime", "runtime/cgo", "slices",
		"sync", "sync/atomic", "testing", "time", "unsafe",
		module.Path + "/lockedgraph", module.Path + "/runtimeguard",
		"golang.org/x/sync/errgroup", "golang.org/x/sync/semaphore", "golang.org/x/sync/singleflight",
		"github.com/ebitengine/purego",
	}
	qualifier = regexp.MustCompile(`(?:^|[^\w.]|\.\.\.)([a-z]\w*)\.[A-Z]`)
)

// expand writes out one twin in the folder dir. Its marks are left out, so that
// the analyzer cannot see them. If padded is set, every function is made large.
func (s *scenario) expand(dir, gpu string, faulty, padded bool) program {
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
			if padded {
				text = markEveryFunction(text)
			}
			text = enlarge(text, path.Base(name))
			p.files[name] = goHeader(path.Dir(name), dir, text, packages) + text
		}
	}
	return p
}

const largeMarker = "/*large*/"

// markEveryFunction puts largeMarker at the start of each function that the text declares.
func markEveryFunction(text string) string {
	const clause = "package p;"
	file, err := parser.ParseFile(token.NewFileSet(), "", clause+text, parser.SkipObjectResolution)
	if err != nil {
		panic(err)
	}
	for _, decl := range slices.Backward(file.Decls) {
		if fn, ok := decl.(*ast.FuncDecl); ok && fn.Body != nil {
			at := int(fn.Body.Lbrace-file.FileStart) + 1 - len(clause)
			text = text[:at] + largeMarker + text[at:]
		}
	}
	return text
}

// enlarge fills each marked place with harmless work: 220 calls, and two nested
// helpers with 60 checked calls each. The lines keep their numbers.
func enlarge(text, file string) string {
	if !strings.Contains(text, largeMarker) {
		return text
	}
	const launch = "BULKStream.Zero(BULKMem)"
	checked := strings.Repeat("if err := "+launch+"; err != nil { return err }; ", 60)
	own := strings.NewReplacer("BULK", "bulk"+strings.TrimSuffix(file, ".go"))
	return strings.ReplaceAll(text, largeMarker, own.Replace(strings.Repeat(launch+"; ", 220)+"BULKOuter(); ")) + own.Replace(
		"var BULKStream, BULKMem = gpu.NewNonBlockingStream(), gpu.Alloc(4)\n"+
			"func BULKOuter() error { "+checked+"return BULKInner() }\nfunc BULKInner() error { "+checked+"return nil }\n")
}

func (p program) mark(label, ownRules string, rules []string, place string) {
	if p.causes[label] == nil {
		p.causes[label] = &cause{rules: rules, possible: label[0] == '?'}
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

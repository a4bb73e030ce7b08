package csource

import (
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/graphvet/graphvet/internal/checker/disk"
)

// Whether stream 0 is the legacy stream or the thread's own is chosen when a file
// is compiled, and for a .cu file that happens outside Go. So the choice is looked
// for in the project's recipes: go:generate lines, Makefiles, scripts and CMake files.

var (
	perThreadFlag = regexp.MustCompile(`default-stream\W{1,6}per-thread|(?:^|\W|-D)(?:CUDA|HIP)_API_PER_THREAD_DEFAULT_STREAM\b`)
	gpuCompiler   = regexp.MustCompile(`(?i)\b(nvcc|hipcc)\b`)
	recipeName    = regexp.MustCompile(`(?i)^(gnu)?makefile(\.|$)|^(CMakeLists\.txt|meson\.build|justfile|Taskfile\.ya?ml)$|\.(mk|cmake|sh|bash|bat|cmd|ps1)$`)
	remark        = regexp.MustCompile(`(?i)(^|\s)#.*|^\s*(@?rem\b|::).*`)
	fileWord      = regexp.MustCompile(`[^\s"'(),;:=/\\]+`)
	variable      = regexp.MustCompile(`\$\{[^{}]*\}|\$\(\w+\)|\$[\w*]+|%+\w*%*`)
	// These are those of sh and make, of cmd.exe and of PowerShell.
	continuations = strings.NewReplacer("\\\n", " ", "^\n", " ", "`\n", " ")
)

// A command is a line of a recipe that runs a GPU compiler, or asks for the per-thread stream.
type command struct {
	perThread bool
	forCgo    bool     // it sets CGO_CFLAGS or the like
	sources   []string // patterns for the base names of the sources that it names, if it names any
}

func (c command) names(file string) bool {
	return slices.ContainsFunc(c.sources, func(pattern string) bool {
		match, _ := path.Match(pattern, filepath.Base(file))
		return match
	})
}

// PerThread reports whether a source, or the preamble of a Go file, is compiled
// so that stream 0 is the calling thread's own stream.
func (p *Package) PerThread(file string) bool {
	byCgo := filepath.Dir(file) == p.dir && LanguageOf(file) < CUDA
	named := false
	for _, c := range p.commandsFor(file) {
		if c.perThread && (c.names(file) || len(c.sources) == 0 && c.forCgo == byCgo) {
			return true
		}
		named = named || c.names(file)
	}
	// With no sign of how a file is compiled, it is taken to be built as the rest is.
	return p.perThread && (byCgo || !named)
}

// commandsFor returns the commands of the recipes beside a file, and above it in its module.
func (p *Package) commandsFor(file string) []command {
	var all []command
	for dir, inPackage := filepath.Dir(file), 0; ; dir = filepath.Dir(dir) {
		entries, _ := p.list(dir)
		all = append(all, p.commandsIn(dir)...)
		for _, below := range []string{"scripts/", "cmake/"} {
			if slices.Contains(entries, below) {
				all = append(all, p.commandsIn(filepath.Join(dir, below))...)
			}
		}
		if dir == p.dir {
			inPackage = len(all)
		}
		if slices.Contains(entries, "go.mod") {
			return all
		}
		if dir == filepath.Dir(dir) { // there is no module, and what lies above is not the project's
			return all[:inPackage]
		}
	}
}

func (p *Package) commandsIn(dir string) []command {
	commands, done := p.recipes[dir]
	if done {
		return commands
	}
	entries, _ := p.list(dir)
	// Reading all the Go files above would make every edit to them one to this package.
	hasGenerate := dir == p.dir || filepath.Dir(dir) == p.dir
	for _, name := range entries {
		isGo := strings.HasSuffix(name, ".go")
		if isGo && (hasGenerate || strings.HasPrefix(name, "gen") || name == "doc.go") || recipeName.MatchString(name) {
			text, _ := disk.ReadText(p.files, filepath.Join(dir, name)) // a recipe that cannot be read chooses nothing
			commands = append(commands, parseRecipe(string(text), isGo)...)
		}
	}
	p.recipes[dir] = commands
	return commands
}

func parseRecipe(text string, isGo bool) (commands []command) {
	if isGo && !strings.Contains(text, "//go:generate") {
		return nil
	}
	if !isGo {
		text = continuations.Replace(text)
	}
	rule := "" // of a Makefile: the line above the ones that start with a tab
	for line := range strings.Lines(text) {
		if isGo && !strings.HasPrefix(line, "//go:generate") {
			continue
		}
		line = remark.ReplaceAllString(line, "")
		if !strings.HasPrefix(line, "\t") && strings.TrimSpace(line) != "" {
			rule = line
		}
		c := command{perThread: perThreadFlag.MatchString(line), forCgo: strings.Contains(line, "CGO_C")}
		if !c.perThread && !gpuCompiler.MatchString(line) {
			continue
		}
		if c.sources = sourcesIn(line); len(c.sources) == 0 && strings.Contains(rule, ":") {
			c.sources = sourcesIn(rule)
		}
		commands = append(commands, c)
	}
	return commands
}

func sourcesIn(line string) []string {
	words := fileWord.FindAllString(variable.ReplaceAllString(line, "*"), -1)
	return slices.DeleteFunc(words, func(word string) bool { return LanguageOf(word) == None })
}

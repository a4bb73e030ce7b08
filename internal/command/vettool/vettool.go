// Package vettool is the graphvet command when go vet runs it.
package vettool

import (
	"encoding/json"
	"flag"
	"fmt"
	"go/parser"
	"go/token"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/tools/go/analysis"
	"golang.org/x/tools/go/analysis/unitchecker"

	"github.com/graphvet/graphvet/internal/command/collector"
	"github.com/graphvet/graphvet/internal/loader/golist"
)

// Invoked reports whether the arguments, after the command's name, are those of
// go vet's protocol.
func Invoked(args []string) bool {
	if len(args) == 0 {
		return false
	}
	if len(args) == 1 && (args[0] == "-flags" || strings.HasPrefix(args[0], "-V=")) {
		return true
	}
	// A subcommand's last argument is its own, and a folder is a package.
	last := args[len(args)-1]
	if !strings.HasSuffix(last, ".cfg") || len(args) > 1 && !strings.HasPrefix(args[0], "-") {
		return false
	}
	info, err := os.Stat(last)
	return err == nil && !info.IsDir()
}

// Main runs the analyzer on the one package that os.Args describes, and exits.
func Main(a *analysis.Analyzer) {
	// This stops the run at the handshake, and not once for each standard package.
	// The go command would not show a message from -flags.
	if os.Args[1] != "-flags" {
		must(golist.TooNew("the go command is", os.Getenv("GOVERSION")))
	}

	// The driver offers them only as -NAME.flag.
	a.Flags.VisitAll(func(f *flag.Flag) { flag.Var(f.Value, f.Name, f.Usage) })

	if last := &os.Args[len(os.Args)-1]; strings.HasSuffix(*last, ".cfg") {
		var err error
		*last, err = prepare(*last, os.Args[1:len(os.Args)-1])
		must(err)
		collector.Pace() // so most of these short processes never collect at all
	}
	unitchecker.Main(a)
}

func must(err error) {
	if err != nil {
		fmt.Fprintln(os.Stderr, "graphvet:", err)
		os.Exit(1)
	}
}

// prepare returns the name of the configuration file to use in place of the given one.
func prepare(name string, flags []string) (string, error) {
	data, err := os.ReadFile(name)
	if err != nil {
		return "", err
	}
	var cfg unitchecker.Config
	if err := json.Unmarshal(data, &cfg); err != nil {
		return "", fmt.Errorf("%s: %w", name, err)
	}
	if err := golist.TooNew("package "+cfg.ImportPath+" needs", cfg.GoVersion); err != nil {
		return "", err
	}
	writes := slices.Contains(flags, "-fix") && !slices.Contains(flags, "-diff")
	switch {
	case cfg.VetxOnly && isStandard(&cfg):
		if err := stripBodies(&cfg, filepath.Dir(name)); err != nil {
			return "", err
		}
	case !writes && wouldHideFindings(&cfg, os.Getenv("TOOLEXEC_IMPORTPATH")):
		cfg.VetxOnly = false
	default:
		return name, nil
	}
	if data, err = json.Marshal(cfg); err != nil {
		return "", err
	}
	// The go command removes this folder when it is done.
	name = strings.TrimSuffix(name, ".cfg") + ".graphvet.cfg"
	return name, os.WriteFile(name, data, 0o666)
}

// wouldHideFindings reports whether a run for facts alone would be cached in
// place of a later run for findings.
//
// The key of vet's cache does not say which of the two a run was. So after
// "go vet ./importer", "go vet ./dep" replays the silent run on dep. That cannot
// happen if dep has tests of its own, since it is then vetted together with
// them, under another key; nor to a copy that was rebuilt for another package's
// test, which the go command describes as "dep [other.test]".
func wouldHideFindings(cfg *unitchecker.Config, description string) bool {
	return cfg.VetxOnly && isLocal(cfg) && !strings.Contains(description, " [") && !hasOwnTests(cfg)
}

// isLocal reports whether the package is in a main module.
func isLocal(cfg *unitchecker.Config) bool {
	if m := cfg.Module; m != nil {
		return m.Path != "" && m.Version == ""
	}
	return cfg.ModulePath != "" && cfg.ModuleVersion == ""
}

func hasOwnTests(cfg *unitchecker.Config) bool {
	entries, _ := os.ReadDir(cfg.Dir)
	return slices.ContainsFunc(entries, func(e os.DirEntry) bool {
		name := filepath.Join(cfg.Dir, e.Name())
		if !strings.HasSuffix(name, "_test.go") || strings.ContainsAny(e.Name()[:1], "._") || slices.Contains(cfg.IgnoredFiles, name) {
			return false
		}
		file, err := parser.ParseFile(token.NewFileSet(), name, nil, parser.PackageClauseOnly)
		return err == nil && !strings.HasSuffix(file.Name.Name, "_test")
	})
}

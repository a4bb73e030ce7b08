package golist

import (
	"context"
	"fmt"
	"go/build"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

// isFolder reports whether a pattern names folders and not import paths or files.
func isFolder(pattern string) bool {
	return !strings.HasSuffix(pattern, ".go") && (build.IsLocalImport(filepath.ToSlash(pattern)) || filepath.IsAbs(pattern))
}

func isMeta(pattern string) bool {
	return slices.Contains([]string{"all", "cmd", "std", "tool", "work"}, pattern)
}

// matcher returns the test that the go command applies for a pattern with slashes.
func matcher(pattern string) func(string) bool {
	expr := regexp.QuoteMeta(strings.ToValidUTF8(pattern, "..."))
	if stem, ok := strings.CutSuffix(expr, `/\.\.\.`); ok {
		expr = stem + `(/\.\.\.)?`
	}
	return regexp.MustCompile(`^` + strings.ReplaceAll(expr, `\.\.\.`, `.*`) + `$`).MatchString
}

func absolute(dir, name string) string {
	if filepath.IsAbs(name) {
		return filepath.Clean(name)
	}
	return filepath.Join(dir, name)
}

// expand finds the folders that the wildcards cover.
func (l *Lister) expand(ctx context.Context) error {
	byPath := func(pattern string) bool {
		return pattern == "all" || pattern == "work" || !isFolder(pattern) && strings.Contains(pattern, "...")
	}
	var modules []*Module
	if l.inWorkspace() || l.env.GOMOD != "" && l.env.GOMOD != os.DevNull && slices.ContainsFunc(l.patterns, byPath) {
		out, err := l.goCommand(ctx, nil, "list", "-m", "-json=Path,Dir")
		if err != nil {
			return err
		}
		if modules, err = decodeAll[Module](out); err != nil {
			return err
		}
	}
	if l.inWorkspace() {
		l.patterns = l.intoModules(modules)
	}
	for _, pattern := range l.patterns {
		if stem, _, wild := strings.Cut(pattern, "..."); wild && isFolder(pattern) {
			match := matcher(filepath.ToSlash(absolute(l.dir, pattern)))
			l.walk(absolute(l.dir, filepath.Dir(stem+"x")), true, func(dir string) bool { return match(filepath.ToSlash(dir)) })
		} else if byPath(pattern) {
			match := matcher(pattern)
			for _, m := range modules {
				l.walk(m.Dir, true, func(dir string) bool {
					return isMeta(pattern) || match(path.Join(m.Path, filepath.ToSlash(dir[len(m.Dir):])))
				})
			}
		}
	}
	slices.Sort(l.folders)
	l.folders = slices.Compact(l.folders)
	return nil
}

// intoModules makes "DIR/..." cover the workspace's modules below DIR, which
// the go command refuses to do unless DIR itself is in a module.
func (l *Lister) intoModules(modules []*Module) []string {
	var patterns []string
	for _, pattern := range l.patterns {
		stem, ok := strings.CutSuffix(filepath.ToSlash(pattern), "/...")
		if !ok || !isFolder(pattern) {
			patterns = append(patterns, pattern)
			continue
		}
		dir, keep, count := absolute(l.dir, stem), false, len(patterns)
		for _, m := range modules {
			if within(dir, m.Dir) {
				keep = true
			} else if within(m.Dir, dir) {
				patterns = append(patterns, filepath.Join(m.Dir, "..."))
			}
		}
		if keep || len(patterns) == count {
			patterns = append(patterns, pattern)
		}
	}
	return patterns
}

func within(dir, parent string) bool {
	rel, err := filepath.Rel(parent, dir)
	return err == nil && filepath.IsLocal(rel)
}

// walk records the folders with Go files, and skips those that wildcards skip.
// A folder that cannot be read is left for the go command to complain about.
func (l *Lister) walk(dir string, top bool, match func(dir string) bool) {
	entries, _ := l.Overlay.ReadDir(dir)
	if !top && slices.Contains(entries, "go.mod") {
		return
	}
	hasGo := false
	for _, name := range entries {
		switch {
		case name[0] == '.' || name[0] == '_':
		case !strings.HasSuffix(name, "/"):
			hasGo = hasGo || strings.HasSuffix(name, ".go")
		case name != "testdata/" && name != "vendor/" && !isLink(filepath.Join(dir, name)):
			l.walk(filepath.Join(dir, name), false, match)
		}
	}
	if hasGo && match(dir) {
		l.folders = append(l.folders, dir)
	}
}

func isLink(name string) bool {
	info, err := os.Lstat(name)
	return err == nil && info.Mode()&os.ModeSymlink != 0
}

// Validate returns an error if a pattern names nothing that exists, or if the
// code needs a later Go than this program can read.
func (l *Lister) Validate(listing *Listing) error {
	var roots []*Package
	for _, p := range listing.Sorted() {
		if p.DepOnly {
			continue
		}
		if p.Error != nil && p.Name == "" && len(p.IgnoredGoFiles)+len(p.InvalidGoFiles) == 0 {
			cause, _, _ := strings.Cut(p.Error.Err, "; to add it:")
			return fmt.Errorf("%s; check the pattern, or use ./... for every package below this folder", cause)
		}
		if p.Module != nil {
			if err := TooNew("module "+p.Module.Path+" needs", "go"+p.Module.GoVersion); err != nil {
				return err
			}
		}
		roots = append(roots, p)
	}
	for _, pattern := range l.patterns {
		if strings.Contains(pattern, "...") && !l.matchesAny(pattern, roots) && (!l.inWorkspace() || !filepath.IsAbs(pattern)) || len(roots) == 0 {
			return fmt.Errorf("%q matches no packages; check the pattern, and run graphvet in the module that holds them", pattern)
		}
	}
	return nil
}

func (l *Lister) matchesAny(pattern string, roots []*Package) bool {
	if isFolder(pattern) {
		match := matcher(filepath.ToSlash(absolute(l.dir, pattern)))
		return slices.ContainsFunc(roots, func(p *Package) bool { return match(filepath.ToSlash(p.Dir)) })
	}
	match := matcher(pattern)
	return slices.ContainsFunc(roots, func(p *Package) bool { return match(p.ImportPath) })
}

// Package patch applies the fixes of many findings to the files on disk, or
// shows them as a diff.
package patch

import (
	"bytes"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"github.com/aymanbagabas/go-udiff"

	"github.com/graphvet/graphvet/internal/atomicfile"
	"github.com/graphvet/graphvet/internal/checker/disk"
	"github.com/graphvet/graphvet/internal/checker/finding"
	"github.com/graphvet/graphvet/internal/checker/fix"
)

// Change is one file before and after its fixes.
type Change struct {
	File     string
	Old, New []byte
	Fixed    []finding.Finding // those that it removes
}

// Plan works out the changes, by file name, and writes nothing. It also
// returns the findings that have no fix, or one that collides with another's.
// A fault that is only possible is never fixed.
func Plan(findings []finding.Finding) (changes []Change, unfixed []finding.Finding) {
	type plan struct {
		src   []byte
		edits []fix.Edit
		fixed []finding.Finding
	}
	plans := map[string]*plan{}
	for _, f := range findings {
		if f.Remedy == nil || f.Possible {
			unfixed = append(unfixed, f)
			continue
		}
		p := plans[f.Pos.File]
		if p == nil {
			p = &plan{}
			p.src, _ = disk.Overlay(nil).ReadFile(f.Pos.File) // what cannot be read has no fix
			plans[f.Pos.File] = p
		}
		suggested, ok := fix.Suggest(f, p.src)
		if ok {
			p.edits, ok = merge(p.edits, suggested.Edits)
		}
		if ok {
			p.fixed = append(p.fixed, f)
		} else {
			unfixed = append(unfixed, f)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(plans)) {
		if p := plans[name]; len(p.fixed) > 0 {
			changes = append(changes, Change{File: name, Old: p.src, New: fix.Apply(p.src, p.edits), Fixed: p.fixed})
		}
	}
	return changes, unfixed
}

// merge adds all of more to edits, or none if one collides. An edit that is
// there already, such as a new import, is made once.
func merge(edits, more []fix.Edit) ([]fix.Edit, bool) {
	merged := slices.Clone(edits)
	for _, e := range more {
		if slices.Contains(edits, e) {
			continue
		}
		if slices.ContainsFunc(edits, func(d fix.Edit) bool { return e.Start < d.End && d.Start < e.End }) {
			return edits, false
		}
		merged = append(merged, e)
	}
	return merged, true
}

// Diff returns the change as a unified diff that "git apply" and "patch -p1"
// accept in dir.
func (c Change) Diff(dir string) string {
	name := c.File
	if rel, err := filepath.Rel(dir, name); err == nil {
		name = rel
	}
	name = filepath.ToSlash(name)
	return udiff.Unified(label("a/"+name), label("b/"+name), string(c.Old), string(c.New))
}

// label quotes a name as git does if a diff's header could not hold it.
func label(name string) string {
	var quoted []byte
	for _, b := range []byte(name) {
		if b < ' ' || b == 0x7f || b == '"' || b == '\\' {
			quoted = fmt.Appendf(quoted, `\%03o`, b)
		} else {
			quoted = append(quoted, b)
		}
	}
	switch {
	case len(quoted) != len(name):
		return `"` + string(quoted) + `"`
	case slices.Contains(quoted, ' '):
		return name + "\t"
	}
	return name
}

// Write replaces the file, unless it has changed since Plan read it.
func (c Change) Write() error {
	now, err := os.ReadFile(c.File)
	if err != nil {
		return err
	}
	if !bytes.Equal(now, c.Old) {
		return fmt.Errorf("%s changed while graphvet ran, and was left as it is; run it again", c.File)
	}
	return atomicfile.Write(c.File, c.New, 0o666)
}

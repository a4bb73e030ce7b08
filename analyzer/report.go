package analyzer

import (
	"fmt"
	"go/ast"
	"go/token"
	"path/filepath"

	"golang.org/x/tools/go/analysis"

	"github.com/graphvet/graphvet/internal/checker"
	"github.com/graphvet/graphvet/internal/checker/finding"
	"github.com/graphvet/graphvet/internal/checker/fix"
	"github.com/graphvet/graphvet/internal/ruleid"
)

// reporter turns findings, which know files and lines, into diagnostics.
type reporter struct {
	*analysis.Pass
	files   map[string]*ast.File // by the name of the user's file
	outside map[finding.Position]token.Pos
}

func report(pass *analysis.Pass, result checker.Result) {
	if len(result.Findings)+len(result.Gaps) == 0 {
		return
	}
	r := reporter{pass, map[string]*ast.File{}, map[finding.Position]token.Pos{}}
	for _, file := range pass.Files {
		r.files[pass.Fset.Position(file.Package).Filename] = file
	}
	for _, f := range result.Findings {
		if selection.On(f.Rule) && (possible || !f.Possible) {
			r.finding(f)
		}
	}
	for _, gap := range result.Gaps {
		if selection.On(ruleid.Limit) && !gap.Whole {
			r.gap(gap)
		}
	}
}

func (r reporter) finding(f finding.Finding) {
	d := analysis.Diagnostic{Category: f.Rule, Message: f.Message}
	if d.Pos, d.End = r.inPackage(f.Pos); !d.Pos.IsValid() {
		d.Pos = r.Files[0].Package
	}
	for _, rel := range f.Related {
		d.Related = append(d.Related, analysis.RelatedInformation{Pos: r.anywhere(rel.Pos), Message: rel.Message})
	}
	// Offsets in cgo's copy of a file are not those of the user's.
	if file := r.Fset.File(d.Pos); f.Remedy != nil && file.Name() == f.Pos.File && r.ReadFile != nil {
		if src, err := r.ReadFile(file.Name()); err == nil && len(src) == file.Size() {
			if suggestion, ok := fix.Suggest(f, src); ok {
				d.SuggestedFixes = []analysis.SuggestedFix{convertFix(suggestion, file)}
			}
		}
	}
	r.Report(d)
}

// gap says that native code was not understood. A diagnostic has to be in a Go file.
func (r reporter) gap(gap checker.Gap) {
	pos, _ := r.inPackage(gap.Pos)
	if !pos.IsValid() {
		pos = r.Files[0].Package
		for _, file := range r.Files {
			if filepath.Dir(r.Fset.Position(file.Package).Filename) == filepath.Dir(gap.Pos.File) {
				pos = file.Package
				break
			}
		}
	}
	r.Report(analysis.Diagnostic{
		Pos: pos, Category: ruleid.Limit,
		Message: fmt.Sprintf("the code at %s:%d is not analysed: %s [%s]", filepath.Base(gap.Pos.File), gap.Pos.Line, gap.Reason, ruleid.Limit),
	})
}

func convertFix(suggestion fix.Fix, file *token.File) analysis.SuggestedFix {
	out := analysis.SuggestedFix{Message: suggestion.Message}
	for _, e := range suggestion.Edits {
		out.TextEdits = append(out.TextEdits, analysis.TextEdit{Pos: file.Pos(e.Start), End: file.Pos(e.End), NewText: []byte(e.Text)})
	}
	return out
}

// inPackage returns the extent of the call, statement or comment at p. It
// searches the syntax, because line directives stand between cgo's copy and p.
func (r reporter) inPackage(p finding.Position) (pos, end token.Pos) {
	file := r.files[p.File]
	if file == nil {
		return token.NoPos, token.NoPos
	}
	visit := func(n ast.Node) bool {
		if n == nil {
			return false
		}
		if at := r.Fset.Position(n.Pos()); at.Line == p.Line && at.Column == p.Column {
			if _, call := n.(*ast.CallExpr); call || !pos.IsValid() {
				pos, end = n.Pos(), n.End()
			}
		}
		return true
	}
	ast.Inspect(file, visit)
	for _, group := range file.Comments {
		for _, c := range group.List {
			visit(c)
		}
	}
	return pos, end
}

// anywhere returns a position for p, in a file that is made up for it if p is in another package or in C.
func (r reporter) anywhere(p finding.Position) token.Pos {
	if pos, _ := r.inPackage(p); pos.IsValid() {
		return pos
	}
	if _, ok := r.outside[p]; !ok {
		lines := make([]int, p.Line)
		for i := range lines {
			lines[i] = i
		}
		column := max(p.Column, 1)
		file := r.Fset.AddFile(p.File, -1, p.Line+column)
		file.SetLines(lines)
		r.outside[p] = file.Pos(p.Line - 1 + column - 1)
	}
	return r.outside[p]
}

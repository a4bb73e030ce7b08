package checker

import (
	"fmt"
	"slices"

	"github.com/graphvet/graphvet/internal/checker/finding"
	"github.com/graphvet/graphvet/internal/checker/ir"
	"github.com/graphvet/graphvet/internal/checker/link"
	"github.com/graphvet/graphvet/internal/ruleid"
)

// applyDirectives drops the findings that are ignored, and adds one for each
// directive that is malformed or silences nothing.
func applyDirectives(u *Unit, found []finding.Finding) []finding.Finding {
	var complaints []finding.Finding
	complain := func(pos ir.Pos, text string) {
		complaints = append(complaints, finding.Finding{
			Rule: ruleid.Directive, Package: u.Unit.Path, Pos: link.Position(u.Unit, pos), Message: text + " [" + ruleid.Directive + "]",
		})
	}
	for _, bad := range u.BadDirectives {
		complain(bad.Pos, bad.Text)
	}
	silenced := make([]bool, len(found))
	for _, ignore := range u.Ignores {
		file := link.Position(u.Unit, ignore.Pos).File
		for _, rule := range ignore.Rules {
			used := false
			for i, f := range found {
				if f.Rule == rule && f.Pos.File == file && int(ignore.From) <= f.Pos.Line && f.Pos.Line <= int(ignore.To) {
					silenced[i], used = true, true
				}
			}
			if !used {
				complain(ignore.Pos, fmt.Sprintf("this directive silences nothing, since there is no %s finding here: remove it, or move it to the finding's line or the line above", rule))
			}
		}
	}
	var kept []finding.Finding
	for i, f := range found {
		if !silenced[i] {
			kept = append(kept, f)
		}
	}
	return slices.Concat(kept, complaints)
}

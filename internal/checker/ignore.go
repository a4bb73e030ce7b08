package checker

import (
	"fmt"
	"slices"

	"github.com/graphvet/graphvet/internal/checker/finding"
	"github.com/graphvet/graphvet/internal/checker/ir"
	"github.com/graphvet/graphvet/internal/checker/link"
	"github.com/graphvet/graphvet/internal/checker/lower"
	"github.com/graphvet/graphvet/internal/ruleid"
)

// ignoreKey is one rule of one directive.
type ignoreKey struct {
	unit *Unit
	pos  ir.Pos
	rule string
}

// ignoresAt returns the directives that would silence the finding if it stood at the place.
func (p *Program) ignoresAt(f finding.Finding, at finding.Place) (keys []ignoreKey) {
	u := p.units[at.Package]
	if u == nil {
		return nil
	}
	for _, ignore := range u.Ignores {
		if int(ignore.From) <= at.Pos.Line && at.Pos.Line <= int(ignore.To) && link.Position(u.Unit, ignore.Pos).File == at.Pos.File {
			for _, rule := range ignore.Rules {
				if slices.Contains(f.Rules(), rule) {
					keys = append(keys, ignoreKey{u, ignore.Pos, rule})
				}
			}
		}
	}
	return keys
}

// silence reports whether a directive stands at the finding, or on each of its routes. It notes those that do.
func (p *Program) silence(f finding.Finding) bool {
	use := func(places ...finding.Place) (found bool) {
		for _, at := range places {
			for _, key := range p.ignoresAt(f, at) {
				p.used[key], found = true, true
			}
		}
		return found
	}
	here, everyRoute := use(finding.Place{Package: f.Package, Pos: f.Pos}), len(f.Routes) > 0
	for _, route := range f.Routes {
		everyRoute = use(route...) && everyRoute
	}
	return here || everyRoute
}

// complaints returns a finding for each directive of u that is malformed or silences nothing.
func (p *Program) complaints(u *Unit) (found []finding.Finding) {
	complain := func(pos ir.Pos, text string) {
		found = append(found, finding.Finding{
			Rule: ruleid.Directive, Package: u.Unit.Path, Pos: link.Position(u.Unit, pos), Message: text + " [" + ruleid.Directive + "]",
		})
	}
	for _, bad := range u.BadDirectives {
		complain(bad.Pos, bad.Text)
	}
	for _, ignore := range u.Ignores {
		for _, rule := range ignore.Rules {
			if !p.used[ignoreKey{u, ignore.Pos, rule}] && !p.mayServeOthers(u, ignore, rule) {
				complain(ignore.Pos, fmt.Sprintf("this directive silences nothing, since there is no %s finding here: remove it, or move it to the finding's line or the line above", rule))
			}
		}
	}
	return found
}

// mayServeOthers reports whether the directive covers a call that would break a capture
// in another package, which this run may not include.
func (p *Program) mayServeOthers(u *Unit, ignore lower.Ignore, rule string) bool {
	return p.engine != nil && p.engine.CouldBreak(u.Unit, ignore.Pos.File, ignore.From, ignore.To, rule)
}

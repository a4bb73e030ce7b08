package checker

import (
	"fmt"
	"slices"

	"github.com/graphvet/graphvet/internal/checker/link"
	"github.com/graphvet/graphvet/internal/checker/lower"
	"github.com/graphvet/graphvet/internal/cudaapi"
)

// gaps returns the code of u that matters and was not understood.
func (p *Program) gaps(u *Unit) (gaps []Gap) {
	for _, g := range u.Gaps {
		gaps = append(gaps, Gap{Pos: link.Position(u.Unit, g.Pos), Reason: g.Text})
	}
	for _, g := range p.run(u).Unpaired {
		if gap := (Gap{g.Pos, g.Reason, true}); !slices.Contains(gaps, gap) {
			gaps = append(gaps, gap)
		}
	}
	for _, c := range p.run(u).Listings {
		if len(c.Ends) == 0 && !p.canEnd() {
			gaps = append(gaps, Gap{c.Pos, "a capture begins here, but no call that ends one was recognised: put //graphvet:cuda on the function, variable or field that makes it", true})
		}
	}
	for _, named := range u.Named {
		if call, _ := cudaapi.Lookup(named.Text); !p.recognises(u, call) {
			gaps = append(gaps, Gap{link.Position(u.Unit, named.Pos), fmt.Sprintf(
				"%s is named here, but no call of it was recognised, so those are not checked: put //graphvet:cuda on the function, variable or field that calls it", named.Text), true})
		}
	}
	return gaps
}

// recognises reports whether u binds a call that does what the named one does, or makes one.
func (p *Program) recognises(u *Unit, named cudaapi.Call) bool {
	alike := func(name string) bool {
		call, _ := cudaapi.Lookup(name)
		return call.Op == named.Op
	}
	if slices.ContainsFunc(u.Bindings, func(b lower.Binding) bool { return slices.ContainsFunc(b.Calls, alike) }) {
		return true
	}
	return p.engine != nil && p.engine.Recognises(u.Unit, named.Op)
}

// canEnd reports whether any unit can end a capture.
func (p *Program) canEnd() bool {
	end, _ := cudaapi.Lookup("cudaStreamEndCapture")
	for _, u := range p.units {
		if u.notes != nil || p.recognises(u, end) {
			return true
		}
	}
	return false
}

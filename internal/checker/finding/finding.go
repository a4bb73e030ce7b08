// Package finding is what the checker reports, in terms of files and lines, so
// that every front end can print it without the syntax trees.
package finding

import (
	"cmp"
	"fmt"
	"slices"
)

// Position is a place in a source file. Line and Column count from 1; Column
// is in bytes, and 0 when it is not known.
type Position struct {
	File         string
	Line, Column int
}

// String returns the position as file:line:column.
func (p Position) String() string {
	if p.Column == 0 {
		return fmt.Sprintf("%s:%d", p.File, p.Line)
	}
	return fmt.Sprintf("%s:%d:%d", p.File, p.Line, p.Column)
}

// Compare orders positions by file, line and column.
func (p Position) Compare(q Position) int {
	return cmp.Or(cmp.Compare(p.File, q.File), cmp.Compare(p.Line, q.Line), cmp.Compare(p.Column, q.Column))
}

// Finding is one fault.
type Finding struct {
	Rule     string   // one of the ids in package ruleid
	Package  string   // import path
	Function string   // the function that holds Pos
	Pos      Position // always in a Go file of Package
	Message  string   // one line that stands alone and ends in " [rule]"
	Related  []Related
	Remedy   *Remedy // nil unless the analysis allows an automatic fix

	// Possible is set if the fault hangs on the program's state at run time.
	Possible bool
	// Call is the CUDA call that the finding ends in, if there is one.
	Call string
	// Routes are the ways in which captures come to Pos. The finding is silenced
	// if each of them is, by a directive or a baseline entry at any of its places.
	Routes []Route
	// Akin is another rule that the same call may break instead, which silences it too.
	Akin string
}

// Place is a position in a Go file, with the package and the function that hold it.
type Place struct {
	Package, Function string
	Pos               Position
}

// Route is a chain of calls, outermost first.
type Route []Place

// At returns the finding as it would be at another place.
func (f Finding) At(p Place) Finding {
	f.Package, f.Function, f.Pos = p.Package, p.Function, p.Pos
	return f
}

// Outranks reports whether f takes the place of another finding of its rule at its position.
func (f Finding) Outranks(other Finding) bool { return other.Possible && !f.Possible }

// Absorb adds the routes of another finding of f's rule at its position.
func (f *Finding) Absorb(other Finding) {
	for _, route := range other.Routes {
		if !slices.ContainsFunc(f.Routes, func(old Route) bool { return old[0] == route[0] }) {
			f.Routes = append(slices.Clip(f.Routes), route)
		}
	}
}

// Rules returns the ids under which the finding can be silenced.
func (f Finding) Rules() []string {
	if f.Akin == "" {
		return []string{f.Rule}
	}
	return []string{f.Rule, f.Akin}
}

// Role says why a place is related to a finding.
type Role uint8

// The roles of related places.
const (
	OtherSide Role = iota // the other operation, or another place with the same cause
	Start                 // where a goroutine, timer or finalizer is started
	Chain                 // one step of the call chain from Pos to the CUDA call, outermost first
)

// Related is another place that explains a finding. It may lie in another
// package or in a C file.
type Related struct {
	Role    Role
	Pos     Position
	Message string
}

// RemedyKind names a mechanical change.
type RemedyKind uint8

// The changes that the analysis can vouch for.
const (
	// PinThread: one function both begins and ends the capture, so pinning its
	// goroutine from before Begin until it returns removes the fault.
	PinThread RemedyKind = iota + 1
	// EndBeforeReturn: the capture is open on every path to each of Returns, so
	// repeating the call End before each removes the fault.
	EndBeforeReturn
)

// Remedy is what the analysis knows about a fix. All its positions lie in one
// function, and a call's position is the start of the call expression.
type Remedy struct {
	Kind    RemedyKind
	Begin   Position   // the call that begins the capture
	End     Position   // a call that ends it
	Returns []Position // the return statements that leave it open
}

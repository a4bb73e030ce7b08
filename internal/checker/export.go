package checker

import (
	"encoding/json"
	"fmt"

	"github.com/graphvet/graphvet/internal/checker/ir"
	"github.com/graphvet/graphvet/internal/checker/lower"
	"github.com/graphvet/graphvet/internal/checker/rules"
)

// Packed is a checked unit, as it travels between the processes of go vet.
type Packed struct {
	Path        string
	CUDA        bool
	Imports     []string
	Code, Notes []byte
}

// notes is what a checked unit tells its importers.
type notes struct {
	rules.Notes
	Ignores []lower.Ignore
}

// Pack returns u, which must have been checked, for its importers.
func (p *Program) Pack(u *Unit) (Packed, error) {
	encoded, err := json.Marshal(notes{p.run(u).Notes, u.Ignores})
	return Packed{Path: u.Unit.Path, CUDA: u.Unit.CUDA, Imports: u.Unit.Imports, Code: u.Unit.Encode(), Notes: encoded}, err
}

// Stub returns a unit without its code, which is enough as a dependency in Lower.
func (p Packed) Stub() *Unit {
	return &Unit{Result: lower.Result{Unit: &ir.Unit{Path: p.Path, CUDA: p.CUDA, Imports: p.Imports}}, notes: new(notes)}
}

// Unpack returns the unit.
func (p Packed) Unpack() (u *Unit, err error) {
	u = p.Stub()
	if u.Unit, err = ir.Decode(p.Code); err == nil {
		err = json.Unmarshal(p.Notes, u.notes)
		u.Ignores = u.notes.Ignores
	}
	if err != nil {
		return nil, fmt.Errorf("package not analysed: reading what is known of %s: %w", p.Path, err)
	}
	return u, nil
}

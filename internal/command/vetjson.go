package command

import (
	"encoding/json"
	"io"
	"os"

	"github.com/graphvet/graphvet/internal/checker/finding"
	"github.com/graphvet/graphvet/internal/checker/fix"
	"github.com/graphvet/graphvet/internal/loader"
)

// analyzerName is the key under which go vet files the analyzer's output.
const analyzerName = "graphvet"

// These types are the format of go vet -json, which x/tools does not export.
type (
	vetDiagnostic struct {
		Category string       `json:"category"`
		Posn     string       `json:"posn"`
		End      string       `json:"end"`
		Message  string       `json:"message"`
		Fixes    []vetFix     `json:"suggested_fixes,omitempty"`
		Related  []vetRelated `json:"related,omitempty"`
		Possible bool         `json:"possible,omitempty"` // graphvet's own
	}
	vetRelated struct {
		Posn    string `json:"posn"`
		End     string `json:"end"`
		Message string `json:"message"`
	}
	vetFix struct {
		Message string    `json:"message"`
		Edits   []vetEdit `json:"edits"`
	}
	vetEdit struct {
		Filename string `json:"filename"`
		Start    int    `json:"start"`
		End      int    `json:"end"`
		New      string `json:"new"`
	}
	vetError struct {
		Error string `json:"error"`
	}
)

// writeVetJSON writes one object that maps a package to the analyzer's name, and
// that to either a list of diagnostics or an error.
func writeVetJSON(w io.Writer, findings []finding.Finding, skipped []loader.Skipped) error {
	diagnostics := map[string][]vetDiagnostic{}
	for _, f := range findings {
		diagnostics[f.Package] = append(diagnostics[f.Package], newVetDiagnostic(f))
	}
	tree := map[string]map[string]any{}
	for _, s := range skipped {
		if s.Kind == loader.Failed {
			tree[s.Package] = map[string]any{analyzerName: vetError{s.Reason}}
		}
	}
	// A package may fail in one build and have findings in another; the failure is on standard error too.
	for pkg, list := range diagnostics {
		tree[pkg] = map[string]any{analyzerName: list}
	}
	return writeJSON(w, tree)
}

func newVetDiagnostic(f finding.Finding) vetDiagnostic {
	d := vetDiagnostic{Category: f.Rule, Posn: f.Pos.String(), End: f.Pos.String(), Message: f.Message, Possible: f.Possible}
	for _, r := range f.Related {
		d.Related = append(d.Related, vetRelated{r.Pos.String(), r.Pos.String(), r.Message})
	}
	if f.Remedy == nil || f.Possible {
		return d
	}
	src, err := os.ReadFile(f.Pos.File)
	if err != nil {
		return d
	}
	if suggestion, ok := fix.Suggest(f, src); ok {
		out := vetFix{Message: suggestion.Message}
		for _, e := range suggestion.Edits {
			out.Edits = append(out.Edits, vetEdit{f.Pos.File, e.Start, e.End, e.Text})
		}
		d.Fixes = []vetFix{out}
	}
	return d
}

func writeJSON(w io.Writer, v any) error {
	enc := json.NewEncoder(w)
	enc.SetIndent("", "\t")
	return enc.Encode(v)
}

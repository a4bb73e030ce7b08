// Package fix turns what the analysis knows about a remedy into edits of the
// user's file. It offers a fix only where that is certainly right, and leaves
// a file that was gofmt-clean so.
package fix

import (
	"cmp"
	"slices"

	"github.com/graphvet/graphvet/internal/checker/finding"
)

// Fix is a change that removes one finding.
type Fix struct {
	Message string
	Edits   []Edit // in order, and disjoint
}

// Edit replaces the bytes from Start up to End by Text.
type Edit struct {
	Start, End int
	Text       string
}

// Suggest returns the fix for a finding, given the text of the file that holds it.
func Suggest(f finding.Finding, src []byte) (Fix, bool) {
	r := f.Remedy
	if r == nil {
		return Fix{}, false
	}
	file, ok := parse(f.Pos.File, src)
	if !ok {
		return Fix{}, false
	}
	var message string
	var imports, body []Edit
	switch r.Kind {
	case finding.PinThread:
		message = "Pin the goroutine to its thread until the function returns"
		imports, body = file.pinThread(r)
	case finding.EndBeforeReturn:
		message = "End the capture before returning"
		body = file.endBeforeReturns(r)
	}
	if len(body) == 0 {
		return Fix{}, false
	}
	edits, ok := file.finish(imports, body)
	if !ok {
		return Fix{}, false
	}
	return Fix{Message: message, Edits: edits}, true
}

// Apply returns src with the edits made. They must be disjoint; insertions at
// one offset keep their order.
func Apply(src []byte, edits []Edit) []byte {
	var out []byte
	last := 0
	for _, e := range sorted(edits) {
		out = append(append(out, src[last:e.Start]...), e.Text...)
		last = e.End
	}
	return append(out, src[last:]...)
}

func sorted(edits []Edit) []Edit {
	return slices.SortedStableFunc(slices.Values(edits), func(a, b Edit) int {
		return cmp.Or(cmp.Compare(a.Start, b.Start), cmp.Compare(a.End, b.End))
	})
}

func insert(at int, text string) Edit { return Edit{Start: at, End: at, Text: text} }

// Package excerpt reads the source lines that findings point at.
package excerpt

import (
	"os"
	"strings"

	"github.com/graphvet/graphvet/internal/checker/finding"
)

// Reader reads each file once. The zero value is ready for use.
type Reader struct {
	files map[string][]string
}

// Line returns the line at pos without its line end, and how many of its bytes
// precede pos. It reports false if there is no such line.
func (r *Reader) Line(pos finding.Position) (text string, offset int, ok bool) {
	lines, seen := r.files[pos.File]
	if !seen {
		// A line directive can name anything, a pipe or a device too.
		if info, err := os.Stat(pos.File); err == nil && info.Mode().IsRegular() {
			if src, err := os.ReadFile(pos.File); err == nil {
				lines = strings.Split(string(src), "\n")
			}
		}
		if r.files == nil {
			r.files = map[string][]string{}
		}
		r.files[pos.File] = lines
	}
	if pos.Line < 1 || pos.Line > len(lines) {
		return "", 0, false
	}
	raw := strings.TrimSuffix(lines[pos.Line-1], "\r")
	text = strings.TrimPrefix(raw, "\uFEFF")
	offset = pos.Column - 1 - (len(raw) - len(text))
	return text, min(max(offset, 0), len(text)), true
}

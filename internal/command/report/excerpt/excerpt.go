// Package excerpt reads the source lines that findings point at.
package excerpt

import (
	"go/scanner"
	"go/token"
	"strings"

	"github.com/graphvet/graphvet/internal/checker/disk"
	"github.com/graphvet/graphvet/internal/checker/finding"
)

// Reader reads each file once. The zero value is ready for use.
type Reader struct {
	Files disk.Overlay
	lines map[string][]string
}

// Line returns the line at pos without its line end, and how many of its bytes
// precede pos. It reports false if there is no such line.
func (r *Reader) Line(pos finding.Position) (text string, offset int, ok bool) {
	lines, seen := r.lines[pos.File]
	if !seen {
		src, err := r.Files.ReadFile(pos.File)
		if err == nil && !strings.HasSuffix(pos.File, ".go") {
			src, err = disk.Text(src) // in which positions in C are counted
		}
		if err == nil {
			lines = strings.Split(string(src), "\n")
		}
		if r.lines == nil {
			r.lines = map[string][]string{}
		}
		r.lines[pos.File] = lines
	}
	if pos.Line < 1 || pos.Line > len(lines) {
		return "", 0, false
	}
	raw := strings.TrimSuffix(lines[pos.Line-1], "\r")
	text = strings.TrimPrefix(raw, "\uFEFF")
	offset = pos.Column - 1 - (len(raw) - len(text))
	return text, min(max(offset, 0), len(text)), true
}

// Extent returns the bounds, within a line of Go or C, of the call, the statement
// or the comment that starts at an offset or after the space there.
func Extent(line string, offset int) (start, end int) {
	start = len(line) - len(strings.TrimLeft(line[offset:], " \t"))
	var s scanner.Scanner
	file := token.NewFileSet().AddFile("", -1, len(line)-start)
	s.Init(file, []byte(line[start:]), nil, scanner.ScanComments)
	for depth, last := 0, token.ILLEGAL; ; {
		pos, tok, _ := s.Scan()
		ends := tok == token.EOF || tok == token.COMMENT && depth == 0
		switch tok {
		case token.LPAREN, token.LBRACK:
			depth++
		case token.RPAREN, token.RBRACK:
			depth--
			ends = depth < 0
		case token.LBRACE, token.RBRACE, token.SEMICOLON:
			ends = depth == 0
		case token.PERIOD:
		default:
			ends = ends || depth == 0 && last == token.RPAREN
		}
		if at := file.Offset(pos); tok == token.EOF || ends && at > 0 {
			return start, start + len(strings.TrimRight(line[start:start+at], " \t"))
		}
		last = tok
	}
}

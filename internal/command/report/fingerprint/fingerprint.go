// Package fingerprint tells a finding from others in a way that outlasts edits
// around it: without its file, its line number or the wording of its message.
package fingerprint

import (
	"crypto/sha256"
	"encoding/hex"
	"go/scanner"
	"go/token"
	"strings"

	"github.com/graphvet/graphvet/internal/checker/finding"
	"github.com/graphvet/graphvet/internal/command/report/excerpt"
)

// Key is what identifies a finding. Findings on lines that read the same in
// one function share a key. Baseline files hold these fields.
type Key struct {
	Package  string `json:"package"`
	Function string `json:"function"`
	Rule     string `json:"rule"`
	Code     string `json:"code"` // the line, without indentation or trailing comment
}

// Of returns the key of a finding.
func Of(f finding.Finding, source *excerpt.Reader) Key {
	line, _, _ := source.Line(f.Pos)
	code := strings.Join(strings.Fields(withoutComment(line)), " ")
	return Key{Package: f.Package, Function: f.Function, Rule: f.Rule, Code: strings.ToValidUTF8(code, "\uFFFD")}
}

// withoutComment cuts off a // comment that follows code.
func withoutComment(line string) string {
	var s scanner.Scanner
	file := token.NewFileSet().AddFile("", -1, len(line))
	s.Init(file, []byte(line), nil, scanner.ScanComments)
	for first := true; ; first = false {
		switch pos, tok, text := s.Scan(); {
		case tok == token.EOF:
			return line
		case tok == token.COMMENT && !first && strings.HasPrefix(text, "//"):
			return line[:file.Offset(pos)]
		}
	}
}

// Sum returns a hash of the key, which spacing in the code does not change.
// Code scanning services keep it, so it must be the same in every release.
func (k Key) Sum() string {
	code := strings.Join(strings.Fields(k.Code), "")
	sum := sha256.Sum256([]byte(strings.Join([]string{k.Package, k.Function, k.Rule, code}, "\x00")))
	return hex.EncodeToString(sum[:16])
}

// Package gotext answers questions about Go source from its bytes, far faster
// than a parser could. It accepts any input.
package gotext

import (
	"bytes"
	"regexp"
	"unicode/utf8"
)

// Skeleton returns Go source with the given text as the body of each function
// declaration, which makes it several times cheaper to parse. Lines keep their
// numbers. It only recognises a declaration that starts in the first column;
// any other is left whole.
func Skeleton(src []byte, filling string) []byte {
	return strip(src, filling, func([]byte) bool { return true })
}

var testFunc = regexp.MustCompile(`^func (Test|Benchmark|Fuzz|Example)\w*\(`)

// WithoutTests is like Skeleton, but empties only the functions that go test calls.
func WithoutTests(src []byte) []byte {
	return strip(src, "", testFunc.Match)
}

// strip replaces the bodies of the declarations for which wanted holds, given the text that starts there.
func strip(src []byte, filling string, wanted func(decl []byte) bool) []byte {
	out := make([]byte, 0, len(src)/2)
	var (
		copied  int  // src[:copied] is dealt with
		depth   int  // of all kinds of brackets
		inFunc  bool // between the keyword and the body of a declaration
		body    = -1 // where the current body starts
		closed  = true
		keyword bool // the last token is "struct" or "interface"
	)
	for i := 0; i < len(src); i++ {
		c := src[i]
		if body >= 0 && !significant[c] {
			continue
		}
		switch c {
		case ' ', '\t', '\r':
			continue
		case '\n':
			inFunc = inFunc && (depth > 0 || !closed)
			continue
		case '/':
			if end := commentEnd(src, i); end > i {
				i = end - 1
				continue
			}
		case '"', '\'', '`':
			i = literalEnd(src, i) - 1
		case '{', '(', '[':
			if c == '{' && depth == 0 && inFunc && !keyword {
				body, inFunc = i+1, false
			}
			depth++
		case '}', ')', ']':
			if depth--; depth == 0 && body >= 0 {
				out = append(append(out, src[copied:body]...), filling...)
				for range bytes.Count(src[body:i], []byte{'\n'}) {
					out = append(out, '\n')
				}
				copied, body = i, -1
			}
		case ';':
			inFunc = inFunc && depth > 0
		}
		if !isWord(c) {
			closed, keyword = bytes.IndexByte([]byte(")]}\"'`;"), c) >= 0, false
			continue
		}
		start := i
		for i+1 < len(src) && isWord(src[i+1]) {
			i++
		}
		word := src[start : i+1]
		// After an operator a new line continues the expression, and func starts a literal or a type.
		if depth == 0 && closed && start > 0 && src[start-1] == '\n' && string(word) == "func" {
			inFunc = wanted(src[start:])
		}
		closed, keyword = true, string(word) == "struct" || string(word) == "interface"
	}
	return append(out, src[copied:]...)
}

// significant is the bytes that matter when skipping a body.
var significant = [256]bool{'/': true, '"': true, '\'': true, '`': true, '{': true, '}': true, '(': true, ')': true, '[': true, ']': true}

func isWord(c byte) bool {
	return c == '_' || c >= 0x80 || '0' <= c && c <= '9' || 'a' <= c|0x20 && c|0x20 <= 'z'
}

// commentEnd returns the end of the comment that starts at i, or i if none does.
func commentEnd(src []byte, i int) int {
	switch {
	case bytes.HasPrefix(src[i:], []byte("//")):
		if n := bytes.IndexByte(src[i:], '\n'); n >= 0 {
			return i + n
		}
	case bytes.HasPrefix(src[i:], []byte("/*")):
		if n := bytes.Index(src[i+2:], []byte("*/")); n >= 0 {
			return i + n + 4
		}
	default:
		return i
	}
	return len(src)
}

// literalEnd returns the end of the string or rune literal that starts at i.
func literalEnd(src []byte, i int) int {
	quote := src[i]
	for i++; i < len(src); i++ {
		switch c := src[i]; {
		case c == quote, c == '\n' && quote != '`':
			return i + 1
		case c == '\\' && quote != '`':
			i++
		}
	}
	return len(src)
}

// Uncommented returns a copy of Go source with spaces in place of its comments.
func Uncommented(src []byte) []byte {
	out := bytes.Clone(src)
	for i := 0; i < len(src); i++ {
		switch src[i] {
		case '"', '\'', '`':
			i = literalEnd(src, i) - 1
		case '/':
			end := commentEnd(src, i)
			for j := i; j < end; j++ {
				if out[j] != '\n' {
					out[j] = ' '
				}
			}
			i = max(i, end-1)
		}
	}
	return out
}

// Outline returns a text that is the same for two versions of a Go file only if
// their skeletons declare the same things. It leaves out the bodies of functions,
// plain comments and blank lines.
func Outline(src []byte) []byte {
	src = Skeleton(src, "")
	out := make([]byte, 0, len(src)/2)
	for i, end := 0, 0; i < len(src); i = end {
		switch end = i + 1; src[i] {
		case '"', '\'', '`':
			end = min(literalEnd(src, i), len(src))
		case '/':
			if end = max(end, commentEnd(src, i)); isPlainComment(src[i:end]) {
				continue
			}
		case '\n':
			if out = bytes.TrimRight(out, " \t"); bytes.HasSuffix(out, []byte("\n")) || bytes.HasSuffix(out, []byte("{")) {
				continue
			}
		}
		out = append(out, src[i:end]...)
	}
	return out
}

// isPlainComment reports whether the text is a comment that is no directive, and no syntax error.
func isPlainComment(text []byte) bool {
	return (string(text) == "//" || bytes.HasPrefix(text, []byte("// "))) && utf8.Valid(text) && !bytes.ContainsAny(text, "\x00\ufeff")
}

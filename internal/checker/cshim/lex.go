package cshim

import (
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/graphvet/graphvet/internal/checker/limits"
	"github.com/graphvet/graphvet/internal/cudaapi"
)

type kind uint8

const (
	endOfInput kind = iota
	identifier
	number
	stringLit
	charLit
	punct
	endOfMacro // on the expansion stack only; text is the macro's name
)

type token struct {
	text      string
	src       *source
	line, col int32
	kind      kind
	first     bool // on its line
	spaced    bool // after white space
	painted   bool // met inside its own expansion, so never expanded
}

// source is a lexed file.
type source struct {
	name  string
	index int32
	toks  []token
}

// content returns the text between a string's quotes.
func (t token) content() string {
	_, s, _ := strings.Cut(t.text, `"`)
	return strings.TrimSuffix(s, `"`)
}

// namesCUDA reports whether the token is a CUDA call's name or starts a launch.
func (t token) namesCUDA() bool {
	name := t.text
	if t.kind == stringLit {
		name = t.content()
	}
	_, ok := cudaapi.Lookup(name)
	return ok || t.text == "<<<"
}

func set(words string) map[string]bool {
	m := map[string]bool{}
	for w := range strings.FieldsSeq(words) {
		m[w] = true
	}
	return m
}

var (
	longPuncts     = set("<<< >>> <<= >>= ... -> ++ -- << >> <= >= == != && || += -= *= /= %= &= |= ^= ## ::")
	stringPrefixes = set("L u U u8 R LR uR UR u8R")
)

// splice removes line continuations, and returns the offsets at which they were.
// Compilers allow space after the backslash.
func splice(text string) (string, []int) {
	var b strings.Builder
	var at []int
	copied := 0
	for i := 0; ; {
		n := strings.IndexByte(text[i:], '\\')
		if n < 0 {
			break
		}
		i += n + 1
		if rest, continued := strings.CutPrefix(strings.TrimLeft(text[i:], " \t\r"), "\n"); continued {
			b.WriteString(text[copied : i-1])
			i = len(text) - len(rest)
			at, copied = append(at, b.Len()), i
		}
	}
	if copied == 0 {
		return text, nil
	}
	b.WriteString(text[copied:])
	return b.String(), at
}

// lexFile stops once it has more than limits.NativeTokens.
func lexFile(f File) *source {
	s, splices := splice(string(f.Text))
	src := &source{name: f.Name, toks: make([]token, 0, min(len(s)/8, 1<<16))}
	line, lineStart, counted := max(f.Line, 1), 0, 0
	first, spaced := true, false
	var data dataRun
	for i := 0; i < len(s) && len(src.toks) <= limits.NativeTokens; {
		k, n := scan(s[i:])
		if k == endOfInput {
			first, spaced = first || s[i] == '\n', true
			i += n
			continue
		}
		for ; counted < i; counted++ {
			if s[counted] == '\n' {
				line, lineStart = line+1, counted+1
			}
		}
		for ; len(splices) > 0 && splices[0] <= i; splices = splices[1:] {
			line, lineStart = line+1, max(lineStart, splices[0])
		}
		t := token{text: s[i : i+n], src: src, line: int32(line), col: int32(i - lineStart + 1), kind: k, first: first, spaced: spaced}
		if !joinChevrons(src.toks, t) {
			src.toks = data.append(src.toks, t)
		}
		first, spaced = false, false
		i += n
	}
	return src
}

// joinChevrons mends the "<< <" and ">> >" that editors make of a launch, and nvcc accepts.
func joinChevrons(toks []token, t token) bool {
	if len(toks) == 0 || t.text != "<" && t.text != ">" || toks[len(toks)-1].text != t.text+t.text {
		return false
	}
	toks[len(toks)-1].text += t.text
	return true
}

// dataRun follows a table of numbers, such as a kernel's binary in an array. No
// rule reads one, so only its start and its shape are kept.
type dataRun struct {
	length      int   // in tokens
	commas      []int // for each open brace, the position after its last comma, or 0
	inDirective bool
}

// append adds a token to toks, or at a comma takes the last element of a long table off.
func (r *dataRun) append(toks []token, t token) []token {
	isData := t.kind == number || t.kind == charLit || len(t.text) == 1 && strings.Contains(",-+{}", t.text)
	if !isData || t.first && r.inDirective || len(r.commas) == 0 {
		r.length, r.commas = 0, append(r.commas[:0], 0)
	}
	if t.first {
		r.inDirective = t.text == "#"
	}
	r.length++
	switch last := len(r.commas) - 1; {
	case t.text == "{":
		r.commas = append(r.commas, 0)
	case t.text == "}" && last > 0:
		r.commas = r.commas[:last]
	case t.text == "}":
		r.commas[0] = 0
	case t.text == "," && r.length > limits.NativeDataRun && r.commas[last] > 0:
		return toks[:r.commas[last]]
	case t.text == ",":
		r.commas[last] = len(toks) + 1
	}
	return append(toks, t)
}

// scan measures the token that starts s. Space and comments have the kind endOfInput.
func scan(s string) (kind, int) {
	c := s[0]
	switch {
	case c <= ' ':
		return endOfInput, 1
	case wideSpace(s) > 0:
		return endOfInput, wideSpace(s)
	case strings.HasPrefix(s, "//"):
		if n := strings.IndexByte(s, '\n'); n >= 0 {
			return endOfInput, n
		}
		return endOfInput, len(s)
	case strings.HasPrefix(s, "/*"):
		return endOfInput, through(s, 2, "*/")
	case c == '"':
		return stringLit, quoted(s, 0)
	case c == '\'':
		return charLit, quoted(s, 0)
	case isDigit(c) || c == '.' && len(s) > 1 && isDigit(s[1]):
		return number, numberLength(s)
	case isWord(c):
		n := 1
		for n < len(s) && isWord(s[n]) && wideSpace(s[n:]) == 0 {
			n++
		}
		if n == len(s) || s[n] != '"' || !stringPrefixes[s[:n]] {
			return identifier, n
		}
		if open := strings.IndexByte(s[n:min(n+18, len(s))], '('); s[n-1] == 'R' && open > 0 {
			return stringLit, through(s, n+open+1, ")"+s[n+1:n+open]+`"`)
		}
		return stringLit, quoted(s, n)
	}
	for n := min(3, len(s)); n > 1 && c != ','; n-- {
		if longPuncts[s[:n]] {
			return punct, n
		}
	}
	return punct, 1
}

// wideSpace measures the no-break space, byte order mark or the like that starts s, if one does.
func wideSpace(s string) int {
	if s[0] < utf8.RuneSelf {
		return 0
	}
	if r, n := utf8.DecodeRuneInString(s); unicode.IsSpace(r) || unicode.Is(unicode.Cf, r) {
		return n
	}
	return 0
}

func through(s string, from int, end string) int {
	if n := strings.Index(s[from:], end); n >= 0 {
		return from + n + len(end)
	}
	return len(s)
}

// quoted finds the end of a literal. One that is not closed ends with its line.
func quoted(s string, open int) int {
	for i := open + 1; i < len(s); i++ {
		switch s[i] {
		case '\\':
			i++
		case '\n':
			return i
		case s[open]:
			return i + 1
		}
	}
	return len(s)
}

func numberLength(s string) int {
	n := 1
	for ; n < len(s); n++ {
		c := s[n]
		exponent := (c == '+' || c == '-') && strings.IndexByte("eEpP", s[n-1]) >= 0
		separator := c == '\'' && n+1 < len(s) && isWord(s[n+1])
		if !isWord(c) && c != '.' && !exponent && !separator {
			break
		}
	}
	return n
}

func isDigit(c byte) bool { return '0' <= c && c <= '9' }

func isWord(c byte) bool {
	return 'a' <= c|0x20 && c|0x20 <= 'z' || isDigit(c) || c == '_' || c == '$' || c >= 0x80
}

// integer returns the value of an integer or character literal.
func (t token) integer() (int64, bool) {
	if t.kind == charLit {
		r, _, _, err := strconv.UnquoteChar(strings.Replace(t.text[1:], `\0'`, `\000'`, 1), '\'')
		return int64(r), err == nil
	}
	v, err := strconv.ParseUint(strings.TrimRight(strings.ReplaceAll(t.text, "'", ""), "uUlLzZ"), 0, 64)
	return int64(v), err == nil
}

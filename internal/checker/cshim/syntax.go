package cshim

import (
	"slices"

	"github.com/graphvet/graphvet/internal/checker/limits"
)

// stream is preprocessed text in which brackets can be stepped over at once.
type stream struct {
	toks  []token
	match []int // of an opening bracket, the closing one; of any other token, itself
}

func (s *stream) setTokens(toks []token) { s.toks, s.match = toks, matchBrackets(toks) }

// matchBrackets pairs brackets. Braces outrank the others, so that a stray
// parenthesis spoils only its own block.
func matchBrackets(toks []token) []int {
	match := make([]int, len(toks))
	var open []int
	for i, t := range toks {
		match[i] = i
		switch t.text {
		case "(", "[", "{":
			open = append(open, i)
		case ")", "]":
			if n := len(open) - 1; n >= 0 && toks[open[n]].text != "{" {
				match[open[n]], open = i, open[:n]
			}
		case "}":
			for len(open) > 0 {
				j := open[len(open)-1]
				if open = open[:len(open)-1]; toks[j].text == "{" {
					match[j] = i
					break
				}
			}
		}
	}
	for _, j := range open {
		if toks[j].text == "{" {
			match[j] = len(toks)
		}
	}
	return match
}

func (s *stream) at(i int) token {
	if i < 0 || i >= len(s.toks) {
		return token{}
	}
	return s.toks[i]
}

func (s *stream) text(i int) string { return s.at(i).text }

// after returns the position after the token or the bracketed group at i.
func (s *stream) after(i int) int {
	if i >= len(s.toks) {
		return i + 1
	}
	return s.match[i] + 1
}

// find returns the first of the texts in [i, end) outside brackets, or end.
func (s *stream) find(i, end int, texts ...string) int {
	for ; i < end; i = s.after(i) {
		if slices.Contains(texts, s.text(i)) {
			return i
		}
	}
	return end
}

// afterAngles returns the position after the template arguments at i, or i if there are none.
func (s *stream) afterAngles(i int) int {
	if s.text(i) != "<" {
		return i
	}
	for j, depth, n := i, 0, 0; j < len(s.toks) && n < limits.TemplateLookahead; j, n = s.after(j), n+1 {
		switch t := s.text(j); t {
		case "<":
			depth++
		case ">", ">>", ">>>":
			if depth -= len(t); depth == 0 {
				return j + 1
			} else if depth < 0 {
				return i
			}
		case ";", "{", "}", ")", "]", "&&", "||", "?":
			return i
		}
	}
	return i
}

// qualified reads a name such as a::b<c>::d at i. It returns its last two parts
// and the position after it, which is i if there is no name.
func (s *stream) qualified(i int) (scope, name string, end int) {
	end = i
	if s.text(i) == "::" {
		i++
	}
	for n := 0; s.at(i).kind == identifier && n < limits.TemplateLookahead; n++ {
		scope, name, end = name, s.text(i), i+1
		if i = s.afterAngles(end); s.text(i) != "::" {
			break
		}
		i++
	}
	return scope, name, end
}

// namesCUDA reports whether a token in [i, end) names a CUDA call.
func (s *stream) namesCUDA(i, end int) bool {
	end = min(end, len(s.toks))
	return i < end && slices.ContainsFunc(s.toks[i:end], token.namesCUDA)
}

var (
	basicTypes = set("void char short int long float double signed unsigned bool _Bool auto __auto_type")
	qualifiers = set(`const volatile static extern inline register constexpr thread_local _Thread_local __thread
		mutable virtual explicit friend struct class union enum typename typedef restrict __restrict __restrict__
		__inline __inline__ __forceinline__ __host__ __device__ __global__ __shared__ __constant__ __managed__
		_Atomic __extension__ __stdcall __cdecl CUDAAPI CUDARTAPI`)
	// attributes are followed by parentheses that hold no parameters.
	attributes = set(`__attribute__ __declspec __launch_bounds__ __align__ alignas _Alignas noexcept throw
		decltype typeof __typeof__ __typeof asm __asm__ _Pragma`)
)

// declarator is one name that a declaration introduces.
type declarator struct {
	name     string
	typeName string // the last name in its type, such as lock_guard
	array    bool
	ref      bool // a C++ reference
	pointer  bool
	parens   int // the position of the ( or { after the name, or 0
	init     int // the position after its =, or 0
	end      int
	storage
}

// storage is what the declarators of one declaration share.
type storage struct{ static, extern, constant, perThread, typedef bool }

// declarators splits the declaration in [i, end). The type of each is taken
// from typeName until it is seen; a parameter list has a type after each comma.
func (s *stream) declarators(i, end int, typeName string, params bool) []declarator {
	var list []declarator
	d := declarator{typeName: typeName}
	for ; i < end; i = s.after(i) {
		switch t := s.at(i); {
		case t.text == ",":
			d.end = i
			list = append(list, d)
			if d = (declarator{typeName: d.typeName, storage: d.storage}); params {
				d = declarator{}
			}
		case t.text == "=":
			d.init = i + 1
			for i+1 < end && s.text(s.after(i)) != "," && s.after(i) < end {
				if i = s.after(i); s.at(i).kind == identifier {
					i = max(i, s.afterAngles(i+1)-1)
				}
			}
		case attributes[t.text] && s.text(i+1) == "(":
			if i++; d.typeName == "" && (t.text == "decltype" || t.text == "typeof" || t.text == "__typeof__") {
				d.typeName = "auto"
			}
		case qualifiers[t.text]:
			d.note(t.text)
		case basicTypes[t.text]:
			d.typeName, d.name = t.text, ""
		case t.kind == identifier:
			_, name, next := s.qualified(i)
			if d.typeName == "" {
				d.typeName = name
			} else if d.name == "" {
				d.name = name
			} else if d.parens == 0 && !d.array { // the first word was a macro such as EXPORT
				d.typeName, d.name = d.name, name
			}
			i = s.afterAngles(next) - 1
		case t.text == "*":
			d.pointer = true
		case t.text == "&" || t.text == "&&":
			d.ref = true
		case t.text == "[" && d.name != "":
			d.array = true
		case t.text == "(" && d.name == "" && s.isPointerGroup(i):
			d.pointer = true
			for j := i + 1; j < s.match[i]; j = s.after(j) {
				if s.at(j).kind == identifier {
					d.name = s.text(j)
				}
				d.array = d.array || s.text(j) == "["
			}
			i = min(s.after(i), end-1) // its parameters
		case (t.text == "(" || t.text == "{") && d.name != "" && d.parens == 0:
			d.parens = i
		}
	}
	d.end = end
	return append(list, d)
}

// isPointerGroup reports whether i starts the (*name) of a function pointer.
func (s *stream) isPointerGroup(i int) bool {
	star := s.text(i+1) == "*" || s.at(i+1).kind == identifier && s.text(i+2) == "*"
	return s.text(i) == "(" && star && (s.text(s.after(i)) == "(" || s.text(s.after(i)) == "[")
}

func (s *storage) note(word string) {
	switch word {
	case "static":
		s.static = true
	case "extern":
		s.extern = true
	case "const", "constexpr":
		s.constant = true
	case "thread_local", "_Thread_local", "__thread":
		s.perThread = true
	case "typedef":
		s.typedef = true
	}
}

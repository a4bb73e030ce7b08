package cshim

import (
	"slices"
	"strconv"
	"strings"

	"github.com/graphvet/graphvet/internal/checker/limits"
)

type macro struct {
	params   map[string]int // nil for an object macro
	count    int
	variadic bool
	body     []token
	active   bool // being expanded
}

func (p *preprocessor) define(line []token) {
	if len(line) == 0 || line[0].kind != identifier {
		return
	}
	m := &macro{body: line[1:]}
	if len(line) > 1 && line[1].text == "(" && !line[1].spaced {
		m.params = map[string]int{}
		i := 2
		for ; i < len(line) && line[i].text != ")"; i++ {
			name := line[i].text
			if name == "..." {
				m.variadic, name = true, "__VA_ARGS__"
			}
			if line[i].kind == identifier || name == "__VA_ARGS__" && line[i-1].kind != identifier {
				m.params[name] = m.count
				m.count++
			}
		}
		m.body = line[min(i+1, len(line)):]
	}
	p.macros[line[0].text] = m
}

// input is the text still to be expanded: a stack of replacements, then the rest.
type input struct {
	macros map[string]*macro
	stack  []token
	rest   []token
}

func (in *input) peek() token {
	for n := len(in.stack); n > 0; n-- {
		t := in.stack[n-1]
		if t.kind != endOfMacro {
			return t
		}
		in.macros[t.text].active, in.stack = false, in.stack[:n-1]
	}
	if len(in.rest) > 0 {
		return in.rest[0]
	}
	return token{}
}

func (in *input) next() token {
	t := in.peek()
	if n := len(in.stack); n > 0 {
		in.stack = in.stack[:n-1]
	} else if len(in.rest) > 0 {
		in.rest = in.rest[1:]
	}
	return t
}

// arguments reads a parenthesised list, and counts its tokens.
func (in *input) arguments(m *macro) (args [][]token, size int) {
	in.next()
	args = [][]token{nil}
	for depth := 0; ; size++ {
		t := in.next()
		switch {
		case t.kind == endOfInput || t.text == ")" && depth == 0:
			return args, size
		case t.text == "(":
			depth++
		case t.text == ")":
			depth--
		case t.text == "," && depth == 0 && (!m.variadic || len(args) < m.count):
			args = append(args, nil)
			continue
		}
		args[len(args)-1] = append(args[len(args)-1], t)
	}
}

// expand appends toks to out, with their macros replaced.
func (p *preprocessor) expand(out, toks []token, depth int) []token {
	in := input{macros: p.macros, rest: toks}
	for {
		t := in.next()
		if t.kind == endOfInput {
			return out
		}
		var m *macro
		if t.kind == identifier && !t.painted && p.budget >= 0 {
			m = p.macros[t.text]
		}
		if m != nil && depth > limits.NativeNesting {
			p.bound(t, "macro calls are nested too deeply")
			m = nil
		}
		if m == nil || m.active || m.params != nil && in.peek().text != "(" {
			t.painted = t.painted || m != nil && m.active
			out = append(out, t)
			continue
		}
		var args [][]token
		size := 0
		if m.params != nil {
			args, size = in.arguments(m)
		}
		p.charge(t, 1+size+len(m.body))
		body := p.substitute(t, m, args, depth)
		slices.Reverse(body)
		m.active = true
		in.stack = append(append(in.stack, token{kind: endOfMacro, text: t.text}), body...)
	}
}

// substitute returns the body of m for its use at the token at.
func (p *preprocessor) substitute(at token, m *macro, args [][]token, depth int) []token {
	argument := func(i int) ([]token, bool) {
		if i >= len(m.body) {
			return nil, false
		}
		n, ok := m.params[m.body[i].text]
		if !ok || n >= len(args) {
			return nil, ok
		}
		return args[n], true
	}
	var out []token
	expanded := map[string][]token{}
	paste, leftEmpty := false, true
	for i := 0; i < len(m.body); i++ {
		t := m.body[i]
		t.src, t.line, t.col = at.src, at.line, at.col
		piece, isParam := argument(i)
		quote, quotable := argument(i + 1)
		switch {
		case t.text == "##":
			paste = true
			continue
		case t.text == "#" && quotable:
			t.kind, t.text = stringLit, strconv.Quote(spell(quote))
			p.charge(at, len(t.text))
			piece, i = []token{t}, i+1
		case t.text == "__VA_OPT__" && i+3 < len(m.body) && m.body[i+3].text == ")":
			if m.count > 0 && len(args) >= m.count && len(args[m.count-1]) > 0 {
				t.kind, t.text = m.body[i+2].kind, m.body[i+2].text
				piece = []token{t}
			}
			i += 3
		case !isParam:
			piece = []token{t}
		case !paste && (i+1 == len(m.body) || m.body[i+1].text != "##"):
			if _, ok := expanded[t.text]; !ok {
				expanded[t.text] = p.expand(nil, piece, depth+1)
			}
			piece = expanded[t.text]
		}
		if !p.charge(at, len(piece)) {
			return nil
		}
		empty := len(piece) == 0 && (!paste || leftEmpty)
		if paste && !leftEmpty && len(out) > 0 {
			out, piece = p.paste(out, piece)
		}
		out, paste, leftEmpty = append(out, piece...), false, empty
	}
	return out
}

// paste joins the last token of left to the first of right.
func (p *preprocessor) paste(left, right []token) ([]token, []token) {
	last := &left[len(left)-1]
	if len(right) == 0 {
		if last.text == "," { // , ## __VA_ARGS__
			left = left[:len(left)-1]
		}
		return left, nil
	}
	text := last.text + right[0].text
	p.charge(*last, len(text)/8)
	if k, n := scan(text); n == len(text) && k != endOfInput {
		last.kind, last.text, last.painted = k, text, false
		right = right[1:]
	}
	return left, right
}

// spell returns the source text of toks.
func spell(toks []token) string {
	var b strings.Builder
	for i, t := range toks {
		if i > 0 && t.spaced {
			b.WriteByte(' ')
		}
		b.WriteString(t.text)
	}
	return b.String()
}

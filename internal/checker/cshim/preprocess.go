package cshim

import (
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/graphvet/graphvet/internal/checker/csource"
	"github.com/graphvet/graphvet/internal/checker/ir"
	"github.com/graphvet/graphvet/internal/checker/limits"
)

// preprocessor turns one translation unit into a stream of tokens.
type preprocessor struct {
	*reader
	macros  map[string]*macro
	once    map[*source]bool // has #pragma once
	seen    map[*source]bool
	budget  int
	spent   bool    // a bound was reached and reported
	pending []token // not yet expanded
	out     []token
}

func newPreprocessor(r *reader, name string) *preprocessor {
	p := &preprocessor{reader: r, macros: map[string]*macro{}, once: map[*source]bool{}, seen: map[*source]bool{}, budget: limits.Expansion}
	predefine := func(text string) { p.define(lexFile(File{Name: name, Text: []byte(text)}).toks) }
	switch csource.LanguageOf(name) {
	case csource.CUDA:
		predefine("__CUDACC__ 1")
		fallthrough
	case csource.CPlusPlus, csource.HIP:
		predefine("__cplusplus 201703L")
	}
	for _, macro := range slices.Sorted(maps.Keys(r.cfg.Defines)) {
		if value := r.cfg.Defines[macro]; value != "" {
			predefine(macro + " " + value)
		} else {
			predefine(macro + " 1")
		}
	}
	return p
}

func (p *preprocessor) run(src *source) []token {
	p.file(src, 0)
	p.flush()
	return p.out
}

func (p *preprocessor) flush() {
	p.out = p.expand(p.out, p.pending, 0)
	p.pending = p.pending[:0]
}

// charge takes n tokens from the budget, and reports whether they were there.
func (p *preprocessor) charge(at token, n int) bool {
	if p.budget -= n; p.budget < 0 {
		p.bound(at, "macros and includes expand to too much text")
	}
	return p.budget >= 0
}

func (p *preprocessor) bound(at token, reason string) {
	if !p.spent {
		p.spent = true
		p.gap(at, reason)
	}
}

// directive is one line that starts with #.
type directive struct {
	verb       string
	args       []token
	start, end int // in the file's tokens
	next       int // of #if, #elif and #else: the directive that ends the branch
	cuda       int // how many tokens before it name a CUDA call
}

// directives finds a file's directives, and adds an empty one at its end.
func directives(toks []token) []directive {
	var list []directive
	var open []int
	cuda := 0
	for i, t := range toks {
		if t.namesCUDA() {
			cuda++
		}
		if !t.first || t.text != "#" {
			continue
		}
		d := directive{start: i, end: i + 1, cuda: cuda}
		for d.end < len(toks) && !toks[d.end].first {
			d.end++
		}
		if d.end > i+1 {
			d.verb, d.args = toks[i+1].text, toks[i+2:d.end]
		}
		if closers[d.verb] {
			if len(open) == 0 {
				d.verb = ""
			} else {
				list[open[len(open)-1]].next, open = len(list), open[:len(open)-1]
			}
		}
		if openers[d.verb] || alternatives[d.verb] {
			open = append(open, len(list))
		}
		list = append(list, d)
	}
	for _, i := range open {
		list[i].next = len(list)
	}
	return append(list, directive{start: len(toks), end: len(toks), cuda: cuda})
}

var (
	openers      = set("if ifdef ifndef")
	alternatives = set("elif elifdef elifndef else")
	closers      = set("elif elifdef elifndef else endif")
)

func (p *preprocessor) file(src *source, depth int) {
	if !p.seen[src] {
		p.seen[src] = true
		p.budget += limits.ExpansionPerToken * len(src.toks)
	}
	list := directives(src.toks)
	for i, from := 0, 0; i < len(list); i++ {
		d := list[i]
		p.pending = append(p.pending, src.toks[from:d.start]...)
		switch {
		case openers[d.verb]:
			i = p.choose(list, i)
		case alternatives[d.verb]:
			for alternatives[list[i].verb] {
				i = list[i].next
			}
		case len(d.args) == 0:
		case d.verb == "define":
			p.flush()
			p.define(d.args)
		case d.verb == "undef":
			p.flush()
			delete(p.macros, d.args[0].text)
		case d.verb == "pragma" && d.args[0].text == "once":
			p.once[src] = true
		case d.verb == "include" || d.verb == "import":
			p.include(src, d.args, depth)
		}
		from = list[i].end
	}
}

func (p *preprocessor) include(from *source, args []token, depth int) {
	at := args[0]
	if at.kind == identifier {
		args = p.expand(nil, args, 0)
	}
	if p.cfg.Include == nil || len(args) == 0 {
		return
	}
	name := args[0].content()
	if args[0].text == "<" { // cgo puts the package's folder on the search path
		name = strings.TrimSuffix(spell(args[1:]), ">")
	}
	key := from.name + "\x00" + name
	src, asked := p.sources[key]
	if !asked && name != "" {
		if f, ok := p.cfg.Include(from.name, name); ok {
			if src = p.sources[f.Name]; src == nil {
				src = p.lex(f)
				p.sources[f.Name] = src
			}
		}
		p.sources[key] = src
	}
	switch {
	case src == nil || p.once[src]:
	case depth >= limits.IncludeDepth:
		p.bound(at, "includes are nested too deeply")
	case !p.seen[src] || p.charge(at, 1+len(src.toks)/limits.ExpansionPerToken+len(src.toks)/4):
		p.file(src, depth+1)
	}
}

var (
	// A wait under a debugging switch is not in the program that ships.
	debugSwitch = regexp.MustCompile(`(?i)DEBUG|TRACE|PROFIL|VERBOSE|CHECK|BLOCKING|(^|_)SYNC|^__CUDA_ARCH__$`)
	gpuSwitch   = regexp.MustCompile(`(?i)(^|_)(USE|HAVE|HAS|WITH|ENABLE)_(CUDA|GPU)$|^(CUDA|GPU)_(ENABLED|AVAILABLE)$`)
)

// choose returns the directive after which reading goes on, for the #if at i.
// Unknown names are 0. But the build may define them, so if the branch that this
// selects has no CUDA call, one that they rule out and that has some is read instead.
func (p *preprocessor) choose(list []directive, i int) int {
	hasCUDA := func(i int) bool { return list[list[i].next].cuda > list[i].cuda }
	chosen, fallback := -1, -1
	for ; ; i = list[i].next {
		holds, guessed := p.condition(list[i])
		if holds && chosen < 0 {
			chosen = i
		}
		if (holds || guessed) && fallback < 0 && hasCUDA(i) {
			fallback = i
		}
		if holds && !guessed || !alternatives[list[list[i].next].verb] {
			break
		}
	}
	switch {
	case chosen >= 0 && (fallback < 0 || hasCUDA(chosen)):
		return chosen
	case fallback >= 0:
		return fallback
	}
	return list[i].next
}

// condition evaluates a branch's condition, and reports whether a name that the
// build may define had a part in it.
func (p *preprocessor) condition(d directive) (holds, guessed bool) {
	if d.verb == "else" || len(d.args) == 0 {
		return d.verb == "else", false
	}
	truth := func(at token) token {
		defined := p.macros[at.text] != nil
		if !defined && at.text != "__cplusplus" && !debugSwitch.MatchString(at.text) {
			defined, guessed = gpuSwitch.MatchString(at.text), true
		}
		at.kind, at.text = number, "0"
		if defined {
			at.text = "1"
		}
		return at
	}
	if strings.HasSuffix(d.verb, "def") {
		holds = (truth(d.args[0]).text == "1") != strings.HasSuffix(d.verb, "ndef")
		return holds, guessed
	}
	var toks []token
	for i := 0; i < len(d.args); i++ {
		switch t, rest := d.args[i], d.args[i+1:]; {
		case t.text == "defined" && len(rest) > 2 && rest[0].text == "(":
			toks, i = append(toks, truth(rest[1])), i+3
		case t.text == "defined" && len(rest) > 0:
			toks, i = append(toks, truth(rest[0])), i+1
		default:
			toks = append(toks, t)
		}
	}
	toks = p.expand(nil, toks, 0)
	plain, match := toks[:0:0], matchBrackets(toks)
	for i := 0; i < len(toks); i++ {
		t := toks[i]
		if t.kind == identifier && t.text != "true" && t.text != "false" {
			if t = truth(t); i+1 < len(toks) && toks[i+1].text == "(" { // __has_include(...)
				i = match[i+1]
			}
		}
		plain = append(plain, t)
	}
	if len(plain) > 1 && plain[0].text == "0" && plain[1].text == "&&" && d.args[0].kind == number {
		guessed = false
	}
	v := (&unit{reader: p.reader}).evaluate(plain)
	return v.Op == ir.Const && v.Int != 0, guessed || v.Op != ir.Const
}

// Package directive parses graphvet's source directives:
//
//	//graphvet:ignore RULE[,RULE...] reason
//	//graphvet:cuda CALL[(ARG, ...)]
package directive

import (
	"bytes"
	"errors"
	"fmt"
	"go/token"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/graphvet/graphvet/internal/cudaapi"
	"github.com/graphvet/graphvet/internal/ruleid"
)

// Kind is a directive's verb.
type Kind uint8

// The verbs.
const (
	Ignore Kind = iota + 1 // silences findings
	CUDA                   // says which CUDA call a function makes
)

// Directive is one parsed directive.
type Directive struct {
	Kind    Kind
	Rules   []string     // of Ignore
	Reason  string       // of Ignore
	Call    cudaapi.Call // of CUDA
	HasArgs bool         // whether the call has parentheses
	Args    []Arg        // in the C order; trailing ones may be missing
}

// ArgKind is the form of an argument.
type ArgKind uint8

// The forms of an argument.
const (
	ArgSkip   ArgKind = iota // _
	ArgPath                  // a parameter or the receiver, then any fields
	ArgConst                 // an integer or a CUDA constant
	ArgResult                // return: the call's result is the function's first
)

// Arg is one argument of a CUDA directive.
type Arg struct {
	Kind  ArgKind
	Path  []string
	Value int64
}

const prefix = "graphvet:"

// nearMiss matches the start of a comment that is a directive but for its case,
// its spacing, the sign after the name, or a slip of the keys within the name.
var nearMiss = regexp.MustCompile(`(?i)^[ /]*(gr[aph]{2,4}[-_ ]?[vet]{2,4})([ ]*[:;.=_-]+[ ]*|[ ]+)(ignore|cuda)\b`)

// Mentioned reports whether source text may hold a directive, or a near miss of one. It does not parse.
func Mentioned(src []byte) bool {
	if bytes.Contains(src, []byte(prefix)) {
		return true
	}
	for _, opening := range []string{"//", "/*"} {
		for rest, found := src, true; found; {
			_, rest, found = bytes.Cut(rest, []byte(opening))
			if text := bytes.TrimLeft(rest, " /"); len(text) > 2 && text[0]|0x20 == 'g' && text[1]|0x20 == 'r' && nearMiss.Match(text) {
				return true
			}
		}
	}
	return false
}

// Parse reads one comment, with its // or /* */. It reports whether the comment
// is meant as a directive; if so and it is malformed, the error says why in one line.
func Parse(comment string) (d Directive, isDirective bool, err error) {
	text, line := strings.CutPrefix(comment, "//")
	if !line {
		var block bool
		if text, block = strings.CutPrefix(comment, "/*"); !block {
			return Directive{}, false, nil
		}
		text = strings.TrimSuffix(text, "*/")
	}
	// A tab starts an example in a doc comment.
	body, ok := strings.CutPrefix(strings.TrimLeft(text, " "), prefix)
	body = strings.TrimRightFunc(cutSecondComment(body), unicode.IsSpace)
	verb, rest := word(body)
	known := ok && (verb == "ignore" || verb == "cuda")
	if !known {
		if hint := misspelt(text); hint != nil || !ok {
			return Directive{}, hint != nil, hint
		}
	}
	spacedBefore, spacedAfter := text[0] == ' ', !strings.HasPrefix(body, verb)
	switch {
	case spacedAfter && (!known || !startsWithOperand(rest)), spacedBefore && !known:
		return Directive{}, false, nil
	case !known:
		err = fmt.Errorf("unknown directive %q: want //graphvet:ignore RULE reason, or //graphvet:cuda CALL", prefix+verb)
	case !line:
		err = fmt.Errorf("a directive in a /* */ comment has no effect: write //graphvet:%s", verb)
	case spacedBefore || spacedAfter:
		err = fmt.Errorf("a directive with a space in it has no effect: write //graphvet:%s", verb)
	case verb == "ignore":
		d, err = parseIgnore(rest)
	default:
		d, err = parseCUDA(rest)
	}
	return d, true, err
}

// misspelt returns a hint if the text of a comment is a near miss of a directive.
// One that could be prose must go on with a rule or a call.
func misspelt(text string) error {
	if start := strings.TrimLeft(text, " /"); start == "" || start[0]|0x20 != 'g' {
		return nil
	}
	m := nearMiss.FindStringSubmatch(text)
	if m == nil {
		return nil
	}
	if prose := strings.Contains(m[0], " "); prose && !startsWithOperand(strings.TrimLeft(text[len(m[0]):], " \t:")) {
		return nil
	}
	return fmt.Errorf("%q is not a directive, and has no effect: write //graphvet:%s", strings.TrimLeft(m[0], " "), strings.ToLower(m[3]))
}

// startsWithOperand tells "graphvet: ignore graph-race ..." from prose.
func startsWithOperand(s string) bool {
	if i := strings.IndexAny(s, " \t,("); i >= 0 {
		s = s[:i]
	}
	_, call := cudaapi.Lookup(s)
	return call || ruleid.Known(s)
}

// cutSecondComment drops a trailing comment, and leaves the // of a URL alone.
func cutSecondComment(s string) string {
	for i := 1; i+1 < len(s); i++ {
		if s[i] == '/' && s[i+1] == '/' && (s[i-1] == ' ' || s[i-1] == '\t') {
			return s[:i]
		}
	}
	return s
}

func word(s string) (first, rest string) {
	s = strings.TrimSpace(s)
	if i := strings.IndexFunc(s, unicode.IsSpace); i >= 0 {
		return s[:i], strings.TrimSpace(s[i:])
	}
	return s, ""
}

func parseIgnore(s string) (Directive, error) {
	if s == "" {
		return Directive{}, errors.New("graphvet:ignore names no rule: write //graphvet:ignore RULE reason")
	}
	d := Directive{Kind: Ignore}
	for more := true; more; {
		end := strings.IndexFunc(s, func(r rune) bool { return r == ',' || unicode.IsSpace(r) })
		if end < 0 {
			end = len(s)
		}
		rule := s[:end]
		if !ruleid.Known(rule) {
			return Directive{}, fmt.Errorf("graphvet:ignore names the unknown rule %q: the rules are %s", rule, strings.Join(ruleid.All(), ", "))
		}
		if !slices.Contains(d.Rules, rule) {
			d.Rules = append(d.Rules, rule)
		}
		s, more = strings.CutPrefix(strings.TrimSpace(s[end:]), ",")
		s = strings.TrimSpace(s)
	}
	if !strings.ContainsFunc(s, func(r rune) bool { return unicode.IsLetter(r) || unicode.IsDigit(r) }) {
		return Directive{}, fmt.Errorf("graphvet:ignore gives no reason: say after %s why the code is safe", strings.Join(d.Rules, ","))
	}
	d.Reason = s
	return d, nil
}

func parseCUDA(s string) (Directive, error) {
	head, list, hasArgs := strings.Cut(s, "(")
	name, extra := word(head)
	if name == "" {
		return Directive{}, errors.New("graphvet:cuda names no call: write, for example, //graphvet:cuda cudaStreamQuery(s)")
	}
	call, ok := cudaapi.Lookup(name)
	if !ok {
		return Directive{}, fmt.Errorf("graphvet:cuda names the unknown call %q: use the C name of a stream, event, memory or graph call, such as cudaStreamBeginCapture", name)
	}
	if hasArgs && extra == "" {
		if list, extra, ok = strings.Cut(list, ")"); !ok {
			return Directive{}, fmt.Errorf("graphvet:cuda %s lacks its closing parenthesis", name)
		}
	}
	if extra != "" {
		return Directive{}, fmt.Errorf("graphvet:cuda %s is followed by %q: arguments go in one pair of parentheses, and a remark after //", name, strings.TrimSpace(extra))
	}
	d := Directive{Kind: CUDA, Call: call, HasArgs: hasArgs}
	if strings.TrimSpace(list) == "" {
		return d, nil
	}
	for i, text := range strings.Split(list, ",") {
		text = strings.TrimSpace(text)
		arg, ok := parseArg(text)
		if !ok {
			return Directive{}, fmt.Errorf("graphvet:cuda %s: argument %d is %q: want a parameter with any fields, an integer, a CUDA constant, _ or return", name, i+1, text)
		}
		if arg.Kind == ArgResult && i != call.Arg(cudaapi.Out) {
			return Directive{}, fmt.Errorf("graphvet:cuda %s: argument %d cannot be return, because the call stores no result there", name, i+1)
		}
		d.Args = append(d.Args, arg)
	}
	return d, nil
}

func parseArg(s string) (Arg, bool) {
	switch s {
	case "_":
		return Arg{Kind: ArgSkip}, true
	case "return":
		return Arg{Kind: ArgResult}, true
	}
	if v, ok := cudaapi.Constant(s); ok {
		return Arg{Kind: ArgConst, Value: v}, true
	}
	if v, err := strconv.ParseInt(s, 0, 64); err == nil {
		return Arg{Kind: ArgConst, Value: v}, true
	}
	path := strings.Split(s, ".")
	bad := slices.ContainsFunc(path, func(name string) bool { return name == "_" || !token.IsIdentifier(name) })
	return Arg{Kind: ArgPath, Path: path}, !bad
}

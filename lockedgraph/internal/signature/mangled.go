package signature

import (
	"regexp"
	"strconv"
	"strings"
)

// builtins are the Itanium C++ ABI's codes. The size of a long depends on the system.
var builtins = map[byte]Param{
	'b': {Integer, 1}, 'c': {Integer, 1}, 'a': {Integer, 1}, 'h': {Integer, 1}, 's': {Integer, 2}, 't': {Integer, 2},
	'i': {Integer, 4}, 'j': {Integer, 4}, 'l': {Integer, 0}, 'm': {Integer, 0}, 'x': {Integer, 8}, 'y': {Integer, 8},
	'f': {Float, 4}, 'd': {Float, 8}, 'v': {},
}

var (
	number       = regexp.MustCompile(`^\d+`)
	substitution = regexp.MustCompile(`^S[0-9A-Z]*_`)
)

// FromName returns the parameters of a C++ function with this mangled name. It
// returns nil for a name that is not mangled, or that has a part it does not know,
// such as a template's arguments.
func FromName(name string) []Param {
	rest, ok := strings.CutPrefix(name, "_Z")
	if ok {
		rest, ok = skipName(rest)
	}
	if !ok || rest == "" {
		return nil
	}
	params := []Param{}
	for rest != "" && rest != "v" {
		var p Param
		if p, rest, ok = cutType(rest); !ok {
			return nil
		}
		params = append(params, p)
	}
	return params
}

func cutType(s string) (p Param, rest string, ok bool) {
	if s = strings.TrimLeft(s, "rVK"); s == "" { // restrict, volatile, const
		return p, "", false
	}
	if s[0] == 'P' {
		_, rest, ok = cutType(s[1:])
		return Param{Integer, 8}, rest, ok
	}
	if p, ok = builtins[s[0]]; ok {
		return p, s[1:], true
	}
	rest, ok = skipName(s)
	return p, rest, ok
}

// skipName skips an identifier, a qualified one, or a reference to an earlier name or type.
func skipName(s string) (rest string, ok bool) {
	if rest, ok = strings.CutPrefix(s, "N"); ok {
		for ok && !strings.HasPrefix(rest, "E") {
			rest, ok = skipName(rest)
		}
		return strings.TrimPrefix(rest, "E"), ok
	}
	if earlier := substitution.FindString(s); earlier != "" {
		return s[len(earlier):], true
	}
	digits := number.FindString(s)
	n, err := strconv.Atoi(digits)
	if err != nil || n > len(s)-len(digits) {
		return "", false
	}
	return s[len(digits)+n:], true
}

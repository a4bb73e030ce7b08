package kernel

import (
	"bytes"
	"slices"
	"strconv"
	"strings"
)

// entry is a kernel's PTX.
type entry struct {
	params []declared
	code   []statement
	labels map[string]int // the statement after each, or -1 if several scopes have the name
}

// declared is a parameter.
type declared struct {
	name string
	Param
}

// statement is one instruction, such as "@!%p ld.global.v2.f32 {%a, %b}, [%base+8]".
type statement struct {
	guard   string
	negated bool
	op      string   // "ld"
	parts   []string // "global", "v2", "f32"
	results []string // "%a", "%b"
	inputs  []string // without the address
	bases   []string // of the addresses: "%base"
	offset  int64    // of the last of them
}

func isNameByte(c byte) bool {
	return c == '_' || c == '$' || c == '%' || c >= '0' && c <= '9' || c|0x20 >= 'a' && c|0x20 <= 'z'
}

// maxEntry bounds the text of a kernel that is read.
const maxEntry = 1 << 20

// parse reads a kernel from the end of its name on. It returns nil if it cannot.
func parse(text []byte) *entry {
	head, body, ok := bytes.Cut(text, []byte("{"))
	end := 0
	for depth := 1; ok && depth > 0; end++ {
		if ok = end < min(len(body), maxEntry); ok && body[end] == '{' {
			depth++
		} else if ok && body[end] == '}' {
			depth--
		}
	}
	e := &entry{labels: map[string]int{}}
	if !ok || !e.parseParams(string(head)) {
		return nil
	}
	for text := range strings.SplitSeq(string(body[:end]), ";") {
		e.parseStatement(text)
	}
	return e
}

func (e *entry) parseParams(head string) bool {
	list, ok := strings.CutPrefix(strings.TrimSpace(head), "(")
	list, _, _ = strings.Cut(list, ")")
	if !ok || strings.TrimSpace(list) == "" {
		return true
	}
	end := 0
	for text := range strings.SplitSeq(list, ",") {
		words := strings.FieldsFunc(text, func(r rune) bool { return r > 127 || !isNameByte(byte(r)) })
		count, size, align := 1, 0, 0
		if strings.Contains(text, "[") && len(words) > 0 {
			count, _ = strconv.Atoi(words[len(words)-1])
			words = words[:len(words)-1]
		}
		for i := 0; i+1 < len(words); i++ {
			if t, ok := types[words[i]]; ok {
				size = int(t.bits) / 8
			} else if words[i] == "align" && size == 0 { // after the type, it is the target's
				align, _ = strconv.Atoi(words[i+1])
			}
		}
		if size == 0 || count <= 0 || count > 1<<15 || align > 1<<15 {
			return false
		}
		p := declared{words[len(words)-1], Param{roundUp(end, max(align, size)), size * count}}
		e.params, end = append(e.params, p), p.Offset+p.Size
	}
	return true
}

func (e *entry) layout() []Param {
	params := make([]Param, len(e.params))
	for i, p := range e.params {
		params[i] = p.Param
	}
	return params
}

// place moves the parameters to where the buffer of arguments has them.
func (e *entry) place(params []Param) {
	for i := range e.params {
		e.params[i].Param = params[i]
	}
}

func (e *entry) param(name string) (Param, bool) {
	if i := slices.IndexFunc(e.params, func(p declared) bool { return p.name == name }); i >= 0 {
		return e.params[i].Param, true
	}
	return Param{}, false
}

// cutWord splits off a name, with the dots and double colons that an opcode has.
func cutWord(text string) (word, rest string) {
	i := 0
	for i < len(text) {
		if strings.HasPrefix(text[i:], "::") {
			i++
		} else if !isNameByte(text[i]) && text[i] != '.' {
			break
		}
		i++
	}
	return text[:i], strings.TrimSpace(text[i:])
}

func (e *entry) parseStatement(text string) {
	var s statement
	for {
		word, rest := cutWord(strings.TrimLeft(text, " \t\r\n{}"))
		switch {
		case word == ".loc": // which ends with its line
			_, text, _ = strings.Cut(rest, "\n")
		case strings.HasPrefix(rest, ":"):
			if _, twice := e.labels[word]; twice {
				e.labels[word] = -1
			} else {
				e.labels[word] = len(e.code)
			}
			text = rest[1:]
		case word == "" && strings.HasPrefix(rest, "@"):
			rest, s.negated = strings.CutPrefix(rest[1:], "!")
			s.guard, text = cutWord(rest)
		case word == "" || word[0] == '.':
			return
		default:
			parts := strings.Split(word, ".")
			s.op, s.parts = parts[0], parts[1:]
			s.parseOperands(rest)
			e.code = append(e.code, s)
			return
		}
	}
}

// parseOperands takes the first operand to be the result, unless it is an address. That
// is wrong for a few instructions, such as bar, and only makes a register unknown.
func (s *statement) parseOperands(text string) {
	depth, start, first := 0, 0, s.op != "bra"
	for i := 0; i <= len(text); i++ {
		switch {
		case i < len(text) && strings.IndexByte("{[(", text[i]) >= 0:
			depth++
		case i < len(text) && strings.IndexByte("}])", text[i]) >= 0:
			depth--
		case i == len(text) || text[i] == ',' && depth == 0:
			operand := strings.TrimSpace(text[start:i])
			names := strings.FieldsFunc(operand, func(r rune) bool { return strings.ContainsRune("{}[](),|+ \t\r\n", r) })
			switch {
			case len(names) == 0:
			case operand[0] == '[':
				s.addAddress(names)
			case first:
				s.results = names
			default:
				s.inputs = append(s.inputs, names...)
			}
			start, first = i+1, false
		}
	}
}

func (s *statement) addAddress(names []string) {
	s.bases, s.offset = append(s.bases, names[0]), 0
	if len(names) == 1 {
		return
	}
	if n, ok := number(names[1]); ok && len(names) == 2 {
		s.offset = int64(n)
	} else {
		s.op, s.inputs = "?", append(s.inputs, names[1:]...) // a form that is not known
	}
}

// number reads a constant. A float is given by its bits.
func number(text string) (uint64, bool) {
	if len(text) > 2 && text[0] == '0' && (text[1]|0x20 == 'f' || text[1]|0x20 == 'd') {
		n, err := strconv.ParseUint(text[2:], 16, 64)
		return n, err == nil
	}
	digits, negative := strings.CutPrefix(strings.TrimSuffix(text, "U"), "-")
	if digits == "" || digits[0] < '0' || digits[0] > '9' {
		return 0, false
	}
	n, err := strconv.ParseUint(digits, 0, 64)
	if negative {
		n = -n
	}
	return n, err == nil
}

// numberType is the type of an instruction's operands.
type numberType struct {
	bits          uint8
	signed, float bool
}

var types = func() map[string]numberType {
	m := map[string]numberType{"pred": {bits: 1}, "b128": {bits: 128}, "bf16": {16, false, true}, "f16x2": {32, false, true}, "bf16x2": {32, false, true}}
	for _, bits := range []uint8{8, 16, 32, 64} {
		n := strconv.Itoa(int(bits))
		m["b"+n], m["u"+n], m["s"+n], m["f"+n] = numberType{bits: bits}, numberType{bits: bits}, numberType{bits, true, false}, numberType{bits, false, true}
	}
	return m
}()

func (s *statement) has(parts ...string) bool {
	return slices.ContainsFunc(s.parts, func(part string) bool {
		part, _, _ = strings.Cut(part, "::")
		return slices.Contains(parts, part)
	})
}

// types returns the types in the opcode, in order.
func (s *statement) types() (list []numberType) {
	for _, part := range s.parts {
		if t, ok := types[part]; ok {
			list = append(list, t)
		}
	}
	return list
}

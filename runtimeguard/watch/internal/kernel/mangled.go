package kernel

import (
	"strconv"
	"strings"
)

// cType is what matters of a C++ type.
type cType struct {
	pointer, toConst, toPointer bool
	class                       bool // or an enum, or anything else that has a name
	constant                    bool
	size, toSize                uint64 // 0 if it is not known
}

// paramTypes reads a function's parameters from its name, as the Itanium C++ ABI mangles
// it. It returns nil for any other name, and for one with a form that it does not know.
func paramTypes(name string) (types []cType) {
	rest, ok := strings.CutPrefix(name, "_Z")
	if !ok {
		return nil
	}
	m := &mangled{rest: rest}
	if arguments, template := m.name(false); template {
		m.arguments = arguments
		m.typ() // the result
	}
	for m.rest != "" && !m.bad {
		types = append(types, m.typ())
	}
	if m.bad {
		return nil
	}
	return types
}

type mangled struct {
	rest      string
	seen      []cType // the things that S_, S0_ and so on stand for
	arguments []cType // those that T_, T0_ and so on stand for
	bad       bool
}

func (m *mangled) take(prefix string) (ok bool) {
	m.rest, ok = strings.CutPrefix(m.rest, prefix)
	return ok
}

func (m *mangled) fail() cType {
	m.rest, m.bad = "", true
	return cType{}
}

func (m *mangled) remember(t cType) cType {
	m.seen = append(m.seen, t)
	return t
}

// name reads a name, and the template arguments at its end. Each prefix of it can be
// referred to later, and so can the whole, if it is a type's.
func (m *mangled) name(ofType bool) (arguments []cType, template bool) {
	nested := m.take("N")
	for first := true; !m.bad; first = false {
		fresh := true
		m.take("St")
		m.take("L")
		switch template = m.take("I"); {
		case template:
			arguments = m.list()
		case first && m.take("S"):
			m.lookUp(m.seen, 36)
			fresh = false
		default:
			m.identifier()
		}
		last := nested && m.take("E") || !nested && (template || !strings.HasPrefix(m.rest, "I"))
		if fresh && (ofType || !last) {
			m.remember(cType{class: true})
		}
		if last {
			break
		}
	}
	return arguments, template
}

func (m *mangled) identifier() {
	text := strings.TrimLeft(m.rest, "0123456789")
	if n, err := strconv.Atoi(m.rest[:len(m.rest)-len(text)]); err != nil || n > len(text) {
		m.fail()
	} else {
		m.rest = text[n:]
	}
}

// list reads template arguments up to their end.
func (m *mangled) list() (arguments []cType) {
	for !m.take("E") && !m.bad {
		if m.take("L") { // a number, after its type
			m.typ()
			_, m.rest, _ = strings.Cut(m.rest, "E")
			arguments = append(arguments, cType{})
		} else {
			arguments = append(arguments, m.typ())
		}
	}
	return arguments
}

func (m *mangled) lookUp(table []cType, base int) cType {
	number, rest, ok := strings.Cut(m.rest, "_")
	i := uint64(0)
	if number != "" {
		n, err := strconv.ParseUint(number, base, 16)
		i, ok = n+1, ok && err == nil && number == strings.ToUpper(number)
	}
	if !ok || i >= uint64(len(table)) {
		return m.fail()
	}
	m.rest = rest
	return table[i]
}

// builtins has the letters of the built-in types, by their size.
var builtins = [...]string{0: "v", 1: "bcah", 2: "st", 4: "wijf", 8: "lmxyd", 16: "noeg"}

func (m *mangled) typ() cType {
	if m.rest == "" {
		return m.fail()
	}
	switch c := m.rest[0]; {
	case m.take("P"):
		to := m.typ()
		return m.remember(cType{pointer: true, toConst: to.constant, toPointer: to.pointer, size: 8, toSize: to.size})
	case c == 'r' || c == 'V' || c == 'K':
		m.take("r")
		m.take("V")
		constant := m.take("K")
		t := m.typ()
		t.constant = t.constant || constant
		return m.remember(t)
	case m.take("T"):
		return m.remember(m.lookUp(m.arguments, 10))
	case c == 'S' && !strings.HasPrefix(m.rest, "St"):
		m.take("S")
		t := m.lookUp(m.seen, 36)
		if m.take("I") {
			m.list()
			return m.remember(cType{class: true})
		}
		return t
	case c == 'N' || c == 'S' || c >= '1' && c <= '9':
		m.name(true)
		return cType{class: true}
	case m.take("Dh"), m.take("DF16_"), m.take("DF16b"):
		return cType{size: 2}
	}
	for size, letters := range builtins {
		if strings.Contains(letters, m.rest[:1]) {
			m.rest = m.rest[1:]
			return cType{size: uint64(size)}
		}
	}
	return m.fail()
}

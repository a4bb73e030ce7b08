package interp

import (
	"strings"

	"github.com/graphvet/graphvet/internal/checker/ir"
)

// label names the handles and buffers in v after the outermost variable that holds them.
func (r *run) label(st *state, v *Value, variable string, depth int) {
	v = v.identity()
	if v.about != nil && (v.about.name == "" || r.frame.Depth < v.about.depth) {
		v.about.name, v.about.depth = variable, r.frame.Depth
	} else if v.kind != aggregate {
		return
	}
	if v.kind == object && depth < 3 && len(v.parts) > 0 && v.parts[0].kind == field {
		v = r.load(st, v)
	}
	for i := 0; v.kind == aggregate && i < len(v.list); i += 2 {
		r.label(st, v.list[i+1], variable+selector(v.list[i]), depth+1)
	}
}

func selector(sel *Value) string {
	switch {
	case sel.b != nil:
		return "[…]"
	case sel.n == ir.Wrapped:
		return ""
	}
	return sel.s[strings.LastIndexByte(sel.s, '.'):]
}

// Name returns how the program spells v, or "" if it has no spelling.
func (v *Value) Name() string {
	if v == nil {
		return ""
	}
	switch v = v.identity(); {
	case v.about != nil:
		return v.about.name
	case v.kind == param:
		return v.s
	case v.kind == global:
		return v.s[strings.LastIndexByte(v.s, '.')+1:]
	case v.kind == content, v.kind == derived && strings.HasPrefix(v.s, getterPrefix):
		return v.a.Name()
	case v.kind == symbol && v.s == forgotten:
		return v.b.Name()
	case v.kind == field, v.kind == element, v.kind == member:
		if whole := v.a.Name(); whole != "" {
			return whole + selector(v)
		}
	case v.kind == choice:
		return v.Alternatives()[0].nameUnlessChoice()
	}
	return ""
}

func (v *Value) nameUnlessChoice() string {
	if v.kind == choice {
		return ""
	}
	return v.Name()
}

// Holder returns the key of the field or global in which the program keeps
// the handle v, past any struct that only wraps it, or "".
func (v *Value) Holder() string {
	for v != nil {
		switch v = v.identity(); {
		case v.kind == global, (v.kind == field || v.kind == member) && v.b == nil && v.n != ir.Wrapped && !strings.HasPrefix(v.s, "C."):
			return v.s
		case v.kind == field, v.kind == member, v.kind == content, v.kind == derived && strings.HasPrefix(v.s, getterPrefix):
			v = v.a
		case v.kind == symbol && v.s == forgotten:
			v = v.b
		case v.kind == choice && v.present() == v:
			v = v.Alternatives()[0]
			if v.kind == choice {
				return ""
			}
		default:
			return ""
		}
	}
	return ""
}

// key returns the field or global that v was read from, or whose element it is, or "".
func (v *Value) key() string {
	for {
		switch {
		case v.kind == field && v.n == ir.Wrapped && v.a.kind == field:
			v = v.a
		case v.kind == field, v.kind == global, v.kind == member && v.b == nil:
			return v.s
		case v.kind == content, v.kind == element, v.kind == member:
			v = v.a
		case v.kind == symbol && v.s == forgotten:
			v = v.b
		default:
			return ""
		}
	}
}

// owner returns the object of which v was a field, or nil.
func (v *Value) owner() *Value {
	switch {
	case v.kind == content && v.a.kind == field:
		return v.a.a
	case v.kind == member && v.b == nil:
		return v.a
	}
	return nil
}

// comesFrom reports whether v is the value from, or was reached through it.
func (v *Value) comesFrom(from *Value) bool {
	for from = from.identity(); v != nil; v = v.a {
		if v = v.identity(); v == from {
			return true
		}
		if v.kind != content && v.kind != field && v.kind != element && v.kind != member && v.kind != derived {
			break
		}
	}
	return false
}

// Origin returns the variable through which v was reached, or nil if that is not known.
func (v *Value) Origin() *Value {
	for v = v.identity(); v.kind == content || v.kind == field || v.kind == element || v.kind == member || v.kind == derived; {
		v = v.a.identity()
	}
	if v.kind != param && v.kind != object {
		return nil
	}
	return v
}

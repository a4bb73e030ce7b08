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
	case v.kind == content:
		return v.a.Name()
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
		default:
			return ""
		}
	}
	return ""
}

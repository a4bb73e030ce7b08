package rules

import (
	"cmp"
	"slices"
	"strings"

	"github.com/graphvet/graphvet/internal/checker/interp"
	"github.com/graphvet/graphvet/internal/checker/ir"
	"github.com/graphvet/graphvet/internal/checker/link"
	"github.com/graphvet/graphvet/internal/cudaapi"
)

// This file finds the variables whose values go into a captured call: a backward slice of
// its arguments, through the functions on the way to it.

// source is a variable whose value a graph has recorded.
type source struct {
	recording *interp.Event
	name      string
	addr      *interp.Value // if it lives in memory
	frame     *interp.Frame // if it is a local
	local     int64
	length    bool // only its length counts
	// stepped is set if the captured code may work out its next value from its last.
	stepped bool
}

type slicer struct {
	*checker
	capture   *interp.Capture
	recording *interp.Event
	seen      map[sliceKey]bool
	found     []source
}

// sliceKey is a field or a global, or else a local of a frame.
type sliceKey struct {
	key   string
	frame *interp.Frame
	local int64
}

func (c *checker) sourcesOf(capture *interp.Capture) []source {
	s := &slicer{checker: c, capture: capture, seen: map[sliceKey]bool{}}
	for _, e := range c.recorded[capture] {
		s.recording = e
		if n := e.Site.Node; n.Op == ir.Call {
			for _, arg := range n.Kids[1].Kids {
				s.value(e.Site.Frame, arg, e.Call.Arg(cudaapi.Params) >= 0)
			}
		}
	}
	return s.found
}

// value goes back from an expression. The variable at an address counts only if
// copied is set: a launch copies a kernel's arguments, but a copy reads its source each time.
func (s *slicer) value(fr *interp.Frame, n *ir.Node, copied bool) {
	switch n.Op {
	case ir.Local:
		if copied {
			s.local(fr, n.Int, false)
		}
	case ir.Load:
		switch from := n.Kids[0]; from.Op {
		case ir.Local:
			s.local(fr, from.Int, copied)
		case ir.Field, ir.Global:
			s.field(from)
			if from.Int == ir.Wrapped {
				s.wrapper(fr, from)
			}
		case ir.Index: // of a list of arguments; a pool or a table is meant to change
			if ir.Container(from) == "" {
				s.value(fr, from.Kids[0], copied)
			}
		default:
			s.value(fr, from, copied)
		}
	case ir.Field, ir.Global:
		if copied {
			s.field(n)
		}
	case ir.Len:
		first := len(s.found)
		if of := n.Kids[0]; of.Op == ir.Load && (of.Kids[0].Op == ir.Field || of.Kids[0].Op == ir.Global) {
			s.field(of.Kids[0])
		}
		for i := range s.found[first:] {
			s.found[first+i].length = true
		}
	case ir.FuncRef, ir.Method:
	default:
		for _, k := range n.Kids {
			s.value(fr, k, copied)
		}
	}
}

// wrapper goes back from the struct that only wraps the handle in a field.
func (s *slicer) wrapper(fr *interp.Frame, field *ir.Node) {
	for field.Op == ir.Field {
		field = field.Kids[0]
	}
	if field.Op == ir.Local {
		s.local(fr, field.Int, false)
	} else {
		s.value(fr, field, false)
	}
}

func (s *slicer) field(n *ir.Node) {
	for n.Op == ir.Field && n.Int == ir.Wrapped && n.Kids[0].Op == ir.Field {
		n = n.Kids[0]
	}
	if s.seen[sliceKey{key: n.Str}] {
		return
	}
	s.seen[sliceKey{key: n.Str}] = true
	for _, addr := range s.capture.Reads {
		if addr.Key() == n.Str && n.Str != "" {
			s.found = append(s.found, source{
				recording: s.recording, addr: addr, name: cmp.Or(addr.Name(), n.Str[strings.LastIndexByte(n.Str, '.')+1:]), stepped: s.isStepped(n.Str),
			})
		}
	}
}

// isStepped reports whether a function that the capture ran gives the field a value that is computed from its old one.
func (s *slicer) isStepped(key string) (stepped bool) {
	for _, w := range s.prog.Writers(key) {
		if !s.capture.Followed[w.Func] && !slices.ContainsFunc(s.capture.Begin.Site.Path(), func(step interp.Site) bool { return step.Frame.Func == w.Func }) {
			continue
		}
		if s.capture.Followed[w.Func] && w.How&(ir.WrittenZero|ir.WrittenFlag) != 0 {
			return false // it starts afresh
		}
		stepped = stepped || w.How&ir.Stepped != 0
	}
	return stepped
}

func (s *slicer) local(fr *interp.Frame, i int64, copied bool) {
	fn, key := fr.Func, sliceKey{frame: fr, local: i}
	if s.seen[key] {
		return
	}
	s.seen[key] = true
	addr, v := s.Local(s.recording, fr, i)
	if v != nil && (fr.Start() < s.capture.Begin.Seq || int(i) < fn.Captured) {
		found := source{recording: s.recording, addr: addr, frame: fr, local: i, name: s.localName(fn, i), stepped: true}
		if int(i) < fn.Captured {
			found.frame, found.name = nil, cmp.Or(addr.Name(), "a captured variable")
		}
		s.found = append(s.found, found)
	}
	s.graph.Assigned(fn, i, func(value *ir.Node, result int) {
		if value.Op == ir.Call {
			s.result(fr, value, result)
		} else {
			s.value(fr, value, copied)
		}
	})
	if call := fr.Caller.Node; fr.Depth > 1 && call.Op == ir.Call && int(i) >= fn.Captured {
		args := call.Kids[1].Kids
		switch at := int(i) - (fn.Captured + len(fn.Params) - len(args)); {
		case at >= 0 && at < len(args):
			s.value(fr.Caller.Frame, args[at], copied)
		case at == -1 && call.Kids[0].Op == ir.FuncRef && len(call.Kids[0].Kids) == 1:
			s.value(fr.Caller.Frame, call.Kids[0].Kids[0], false) // the receiver
		}
	}
}

// result goes back through a call of a getter or a counter, whose result comes from a single
// field. An allocator's comes from more, and it is meant to be a new address each time.
func (s *slicer) result(fr *interp.Frame, call *ir.Node, i int) {
	if call.Kids[0].Op != ir.FuncRef {
		return
	}
	var fields []string
	if callee := s.prog.Func(call.Kids[0].Str); callee != nil {
		fields = s.fieldsIn(callee, int64(callee.Captured+len(callee.Params)+i), map[int64]bool{})
	}
	switch slices.Sort(fields); len(slices.Compact(fields)) {
	case 0:
		for _, arg := range slices.Concat(call.Kids[0].Kids, call.Kids[1].Kids) {
			s.value(fr, arg, false)
		}
	case 1:
		s.field(ir.Named(ir.Global, fields[0]))
	}
}

// fieldsIn lists the fields and globals that flow to a local of fn, and "" for anything else that is not an argument.
func (s *slicer) fieldsIn(fn *link.Func, local int64, seen map[int64]bool) (keys []string) {
	if seen[local] {
		return nil
	}
	seen[local] = true
	s.graph.Assigned(fn, local, func(value *ir.Node, _ int) {
		value.Walk(func(n *ir.Node) {
			switch {
			case n.Op == ir.Field || n.Op == ir.Global:
				keys = append(keys, n.Str)
			case n.Op == ir.Call, n.Op == ir.Index, n.Op == ir.Local && fn.Addressed(n.Int):
				keys = append(keys, "")
			case n.Op == ir.Local:
				keys = append(keys, s.fieldsIn(fn, n.Int, seen)...)
			}
		})
	})
	return keys
}

func (s *slicer) localName(fn *link.Func, i int64) string {
	if at := int(i) - fn.Captured; at >= 0 && at < len(fn.Params) {
		return fn.Params[at]
	}
	name := "a variable of " + fn.Short
	fn.Code().Walk(func(n *ir.Node) {
		if n.Op == ir.Store && n.Str != "" && n.Kids[0].Op == ir.Local && n.Kids[0].Int == i {
			name = n.Str
		}
	})
	return name
}

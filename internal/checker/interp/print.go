package interp

import (
	"cmp"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/graphvet/graphvet/internal/checker/limits"
	"github.com/graphvet/graphvet/internal/checker/link"
)

// String lists the trace for people: a line for each CUDA call, and for each call that was not followed.
func (t *Trace) String() string {
	p := &printer{Trace: t, threads: map[*Thread]int{}, unnamed: map[*Value]int{}}
	fmt.Fprintf(p, "root %s\n", t.Root.Short)
	for _, e := range t.Events {
		p.event(e, e.Call.Name)
	}
	for _, u := range t.Unfollowed {
		p.event(u.Event, "not followed: "+cmp.Or(u.Site.Node.Str, "a call"))
	}
	for _, why := range t.Limits {
		fmt.Fprintf(p, "  limit: %s\n", why)
	}
	return p.Builder.String()
}

type printer struct {
	strings.Builder
	*Trace
	threads map[*Thread]int
	unnamed map[*Value]int
}

func (p *printer) event(e *Event, what string) {
	words := []string{what}
	say := func(when bool, format string, args ...any) {
		if when {
			words = append(words, fmt.Sprintf(format, args...))
		}
	}
	for i, v := range []*Value{e.Stream, e.Event, e.Graph, e.Exec} {
		say(v != nil, "%s %s", [...]string{"stream", "event", "graph", "executable"}[i], p.name(v))
	}
	say(e.Legacy, "legacy stream")
	if e.Thread.Parent != nil && p.threads[e.Thread] == 0 {
		p.threads[e.Thread] = len(p.threads) + 1
	}
	say(e.Thread.Parent != nil, "goroutine %d", p.threads[e.Thread])
	say(e.Executor != nil, "executor %s", p.name(e.Executor))
	for _, o := range e.Open {
		say(true, "in capture %d", slices.Index(p.Captures, o.Capture)+1)
	}
	for _, l := range e.Locks {
		say(l.addr.kind != name, "holding %s", p.name(l.addr))
	}
	for c, n := e.conditions, 0; c != nil && n < limits.Elements; c, n = c.next, n+1 {
		say(true, "if %s", c)
	}
	var places []string
	for s := e.Site; s.Frame != nil && s.Frame.Depth > 0 && len(places) < limits.Chain; s = s.Frame.Caller {
		at := link.Position(s.Frame.Func.Unit, s.Node.Pos)
		places = append(places, fmt.Sprintf("%s:%d", filepath.Base(at.File), at.Line))
	}
	fmt.Fprintf(p, "  %s  // %s\n", strings.Join(words, "  "), strings.Join(places, " < "))
}

// name spells a value as the program does, or else numbers it.
func (p *printer) name(v *Value) string {
	if name := v.Name(); name != "" || v == nil {
		return name
	}
	if p.unnamed[v] == 0 {
		p.unnamed[v] = len(p.unnamed) + 1
	}
	return fmt.Sprint("#", p.unnamed[v])
}

package rules

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/graphvet/graphvet/internal/checker/interp"
	"github.com/graphvet/graphvet/internal/cudaapi"
)

// This file writes what "-debug trace" and "-debug why" print.

// weighing is a call, as it stands to one capture.
type weighing struct {
	capture *interp.Capture
	call    *interp.Event
}

// decide notes why a call was or was not reported.
func (c *checker) decide(capture *interp.Capture, e *interp.Event, format string, args ...any) {
	if c.Why {
		c.verdicts[weighing{capture, e}] = fmt.Sprintf(format, args...)
	}
}

func (v verdict) summary(rule string) string {
	if v.possible {
		return "possible " + rule + ": " + cmp.Or(v.because, v.result)
	}
	return rule + ": " + v.result
}

func (c *checker) explain() {
	if c.Traces && len(c.Events) > 0 {
		c.Debug += c.String()
	}
	if !c.Why {
		return
	}
	var out strings.Builder
	for _, capture := range c.Captures {
		begin := c.innermost(capture.Begin, capture.Begin.Site.Path(), 0)
		fmt.Fprintf(&out, "%s of %s, begun at %s, from %s\n", aCapture(capture.Mode), object("stream", capture.Begin.Stream), begin.where(), c.Root.Short)
		inside := map[string]bool{}
		for _, e := range c.Events {
			inside[route(e)] = inside[route(e)] || openAt(e, capture) != nil
		}
		said := map[string]bool{}
		say := func(e *interp.Event, verdict string) {
			at := c.innermost(e, e.Site.Path(), 0)
			if openAt(e, capture) != nil {
				at, _, _ = c.within(e, capture.Begin)
			} else if inside[route(e)] {
				return // the same call, on the path on which the begin has failed
			}
			if line := fmt.Sprintf("  %s  %s  %s\n", at.where(), cmp.Or(e.Call.Name, e.Site.Node.Str, "a call"), verdict); verdict != "" && !said[line] {
				said[line] = true
				out.WriteString(line)
			}
		}
		for _, e := range c.Events {
			if e != capture.Begin {
				say(e, cmp.Or(c.verdicts[weighing{capture, e}], c.whyHarmless(capture, e)))
			}
		}
		for _, u := range c.Unfollowed {
			verdict := c.verdicts[weighing{capture, u.Event}]
			switch {
			case verdict != "" || openAt(u.Event, capture) == nil:
			case u.Unknown:
				verdict = "not known: no function was found that it can call"
			case c.Guard(u.Event, capture.Begin).Verdict == interp.Harmless:
				verdict = "harmless: it is made only when the program knows of no capture"
			default:
				verdict = "harmless: it was not followed, but reaches no call that breaks such a capture"
			}
			say(u.Event, verdict)
		}
	}
	c.Debug += out.String()
}

func route(e *interp.Event) (key string) {
	for _, step := range e.Site.Path() {
		key += position(step).String()
	}
	return key
}

func openAt(e *interp.Event, capture *interp.Capture) *interp.Open {
	if i := slices.IndexFunc(e.Open, func(o *interp.Open) bool { return o.Capture == capture }); i >= 0 {
		return e.Open[i]
	}
	return nil
}

// whyHarmless explains a call that no rule had cause to look at.
func (c *checker) whyHarmless(capture *interp.Capture, e *interp.Event) string {
	open := openAt(e, capture)
	switch {
	case inFinalizer(e):
		return "in a finalizer: it is weighed against all captures at once"
	case e.Thread != capture.Begin.Thread && c.Called:
		return "in another goroutine: it is weighed from the callers of " + c.Root.Short
	case e.Thread != capture.Begin.Thread:
		return "harmless: in another goroutine, it does not concern such a capture"
	case open == nil && e.Seq < capture.Begin.Seq:
		return "harmless: it comes before the begin"
	case open == nil:
		return "harmless: the capture is not open on its path"
	}
	s := situations(e, capture, membership{open.Holds(e.Stream), open.Holds(e.Event)}, true)[0]
	switch e.Call.During(s) {
	case cudaapi.AddsNode:
		return "harmless: the capture records it"
	case cudaapi.Orders, cudaapi.Forks:
		return "harmless: it orders the capture's streams"
	case cudaapi.Ends:
		return "harmless: it ends the capture"
	case cudaapi.BegunTwice:
		return "it begins again, which is left to capture-leak"
	}
	if e.Call.Hazard == cudaapi.ByMode {
		return "harmless: the mode allows it"
	}
	return "harmless: it does not concern the capture"
}

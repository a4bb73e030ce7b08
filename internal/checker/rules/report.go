package rules

import (
	"fmt"
	"slices"
	"strings"

	"github.com/graphvet/graphvet/internal/checker/finding"
	"github.com/graphvet/graphvet/internal/checker/interp"
)

// verdict is what a rule has to say of one fault.
type verdict struct {
	// The sentences of the message, without full stops. The first is short and names
	// the fault; a verb in braces there is put as "waits" or as "may wait".
	fault, result, fix string

	possible bool
	because  string // a sentence: what a possible fault depends on
	akin     string
	related  []finding.Related
}

// text returns the message. A certain finding does not need the path.
func (v verdict) text(via string) string {
	before, rest, _ := strings.Cut(v.fault, "{")
	verb, after, _ := strings.Cut(rest, "}")
	switch {
	case verb == "":
	case v.possible:
		verb = "may " + verb
	case strings.HasSuffix(verb, "ch") || strings.HasSuffix(verb, "s"):
		verb += "es"
	default:
		verb += "s"
	}
	sentences := []string{before + verb + after, v.result, v.fix}
	if v.possible {
		sentences = []string{"possible: " + sentences[0], via, v.because, v.result, v.fix}
	}
	return strings.Join(slices.DeleteFunc(sentences, func(s string) bool { return s == "" }), ". ")
}

// dependsOn words a path condition.
func dependsOn(cond *interp.Condition) string {
	if cond == nil {
		return ""
	}
	return fmt.Sprintf("It happens if %s at %s", cond, brief(position(cond.Site)))
}

type reportKey struct {
	rule string
	pos  finding.Position
}

// report adds a finding of the running rule at the side, unless its cause or its place has one.
// It returns the finding, which is good until the next report, or nil.
func (c *checker) report(cause string, at side, v verdict) *finding.Finding {
	// A package that is reached only through an interface reports its own faults.
	if !c.placeable(at.path[at.at]) || at.owner != c.unit && c.imported[at.owner.Path] == nil {
		return nil
	}
	v.related = slices.Concat(v.related, at.start(), at.chain())
	f := c.add(cause, at.place(), v, at.via(), at.route)
	if f != nil {
		f.Call = at.call
	}
	return f
}

func (c *checker) add(cause string, at finding.Place, v verdict, via string, route finding.Route) *finding.Finding {
	if !c.isNew(cause, v.possible) {
		return nil
	}
	f := finding.Finding{Rule: c.rule, Possible: v.possible, Akin: v.akin}.At(at)
	if route != nil && !v.possible {
		f.Routes = []finding.Route{route}
	}
	key := reportKey{c.rule, at.Pos}
	i, ok := c.reported[key]
	if ok && !f.Outranks(c.Findings[i]) {
		c.Findings[i].Absorb(f)
		return nil
	}
	f.Message = v.text(via) + " [" + c.rule + "]"
	for _, r := range v.related {
		if r.Pos.Line > 0 && !slices.Contains(f.Related, r) {
			f.Related = append(f.Related, r)
		}
	}
	if !ok {
		i, c.Findings = len(c.Findings), append(c.Findings, f)
	}
	c.reported[key], c.Findings[i] = i, f
	return &c.Findings[i]
}

// isNew notes a cause, and reports whether it says more than has been said. An empty one always does.
func (c *checker) isNew(cause string, possible bool) bool {
	if cause == "" {
		return true
	}
	if cause = c.rule + " " + cause; possible && !c.causes[cause] {
		cause = "possible " + cause
	}
	if c.causes[cause] {
		return false
	}
	notes := c.notes()
	c.causes[cause], notes.Causes = true, append(notes.Causes, cause)
	return true
}

// object names a handle: "stream s", or "the stream".
func object(kind string, v *interp.Value) string {
	if name := v.Name(); name != "" && name != "_" && name != kind {
		return kind + " " + name
	}
	return "the " + kind
}

func modeName(mode int) string {
	if mode == interp.ModeUnknown {
		return "unknown"
	}
	return [...]string{"global", "thread-local", "relaxed"}[mode]
}

// aCapture names a capture by its mode, if that is known.
func aCapture(mode int) string {
	if mode == interp.ModeUnknown {
		return "a capture"
	}
	return "a " + modeName(mode) + " capture"
}

package rules

import (
	"fmt"
	"strings"

	"github.com/graphvet/graphvet/internal/checker/interp"
	"github.com/graphvet/graphvet/internal/checker/ir"
	"github.com/graphvet/graphvet/internal/ruleid"
)

// limits reports analysis-limit: a root that was analysed only in part.
func (c *checker) limits() {
	for _, why := range c.Limits {
		c.limit(why)
	}
}

func (c *checker) limit(why string) {
	defer func(running string) { c.rule = running }(c.rule)
	c.rule = ruleid.Limit
	if at := (interp.Site{Frame: &interp.Frame{Func: c.Root}}); inGo(at) {
		c.add("", placeOf(at), verdict{
			fault:  fmt.Sprintf("%s is analysed only in part, because %s", strings.Replace(c.Root.Short, ir.LiteralIn, "this function literal in ", 1), why),
			result: "A fault in the rest would be missed",
			fix:    "Split it, or accept that with //graphvet:ignore " + ruleid.Limit + " and a reason",
		}, "", nil)
	}
}

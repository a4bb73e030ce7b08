package rules

import (
	"fmt"
	"strings"

	"github.com/graphvet/graphvet/internal/checker/ir"
	"github.com/graphvet/graphvet/internal/ruleid"
)

func (c *checker) limits() {
	for _, why := range c.Limits {
		c.limit(why)
	}
}

// limit says that the root was analysed only in part.
func (c *checker) limit(why string) {
	if pos := c.Root.Position(c.Root.Pos); strings.HasSuffix(pos.File, ".go") {
		c.add(ruleid.Limit, "", pos, c.Root.Short, fmt.Sprintf(
			"%s is analysed only in part, because %s; a fault in the rest would be missed: split it, or accept that with //graphvet:ignore %s and a reason",
			strings.Replace(c.Root.Short, ir.LiteralIn, "this function literal in ", 1), why, ruleid.Limit), nil)
	}
}

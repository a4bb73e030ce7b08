package rules

import (
	"fmt"

	"github.com/graphvet/graphvet/internal/checker/finding"
	"github.com/graphvet/graphvet/internal/checker/interp"
	"github.com/graphvet/graphvet/internal/ruleid"
)

func (c *checker) goMemory() {
	for _, b := range c.Buffers {
		path, made := b.Use.Site.Path(), b.Made.Path()
		common := interp.Common(path, made)
		at := c.inFrame(b.Use, path, common)
		name := "a buffer"
		if b.Name != "" {
			name = "buffer " + b.Name
		}
		var related []finding.Related
		if len(made) > 0 && made[len(made)-1].Node.Pos.Line > 0 {
			related = append(related, finding.Related{Role: finding.OtherSide, Pos: position(made[len(made)-1]), Message: "the memory is allocated here"})
		}
		c.report(ruleid.CaptureGoMem, causeOf(path, path, common), at, fmt.Sprintf(
			"%s: %s records its address in a graph, but it is Go memory that is neither pinned nor kept; once it is collected or moved, each launch reads or overwrites whatever is there: pin it with a runtime.Pinner for as long as the executable lives, or use page-locked host memory",
			name, at), related...)
	}
}

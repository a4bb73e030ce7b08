package lockedgraph

import (
	"context"
	"fmt"
	"log/slog"

	"github.com/graphvet/graphvet/internal/ruleid"
	"github.com/graphvet/graphvet/runtimeguard"
)

// reportFrozen tells of a part that differs from its graph, and stops capturing it.
func (r *Replayer[K]) reportFrozen(ctx context.Context, d *Device, key K, part int, old *recording, difference string) {
	v := &runtimeguard.Violation{
		Rule: ruleid.CaptureFrozen, Err: ErrFrozen,
		Message: fmt.Sprintf("part %q, for key %v, differs from its graph: %s; "+
			"bring what changes to device memory in Prepare, make it part of the key, or call Invalidate", r.parts[part].Name, key, difference),
		Current: here().access("replay"), Previous: old.made.access("capture"),
	}
	r.fallBack(ctx, d, part, FallbackFrozen, v)
	if d.handler == nil {
		r.log(ctx, slog.LevelError, "lockedgraph: violation", "violation", v)
	}
	d.report(v)
}

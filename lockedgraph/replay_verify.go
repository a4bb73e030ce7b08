package lockedgraph

import (
	"context"
	"fmt"
	"log/slog"

	"github.com/graphvet/graphvet/internal/ruleid"
	"github.com/graphvet/graphvet/runtimeguard"
)

// WithVerify, in [ReplayConfig.Capture], has a replayer check itself. At every nth
// replay of a graph it captures the part again, and compares the two: kernels,
// arguments, copies and their order, those of libraries too. 0 turns that off.
// GRAPHVET_REPLAY=verify checks every replay of every replayer.
//
// A difference is a violation that matches [ErrFrozen]. It goes to the device's
// [OnViolation] handler, or else to the log, and into the replayer's statistics. The
// step runs the new capture, so its result is right and Run does not fail. The part
// runs normally from then on.
func WithVerify(n int) CaptureOption { return CaptureOption{verify: &n} }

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

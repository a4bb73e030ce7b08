package detect

import (
	"slices"
	"strings"

	"github.com/graphvet/graphvet/runtimeguard/watch/internal/event"
	"github.com/graphvet/graphvet/runtimeguard/watch/report"
)

// firstWatchdog starts the names of the watchdog's functions in the first release of
// runtimeguard, which sends no note before it ends a capture by force. Modules still
// require that release, and stored traces hold its frames. No later code has this name.
const firstWatchdog = "github.com/graphvet/graphvet/runtimeguard.(*watcher)."

// abandonsUnannounced reports whether the call stands for an [event.Abandon] that was not sent.
func abandonsUnannounced(c *event.Call) bool {
	return slices.ContainsFunc(c.Stack().Frames(), func(f report.Frame) bool { return strings.HasPrefix(f.Function, firstWatchdog) })
}

package detect

import (
	"slices"
	"strings"

	"github.com/graphvet/graphvet/runtimeguard/watch/internal/event"
)

const guardPackage = "github.com/graphvet/graphvet/runtimeguard."

// abandonsUnannounced reports whether the call stands for an [event.Abandon] that was not sent.
// The first release of runtimeguard, which modules still require, sends none before its
// watchdog joins and ends a capture. No other goroutine that the guard starts does that.
func abandonsUnannounced(c *event.Call) bool {
	if c.API.Op.IsWork() {
		return false
	}
	for _, f := range slices.Backward(c.Stack().Frames()) {
		if f.Function != "runtime.goexit" {
			return strings.HasPrefix(f.Function, guardPackage)
		}
	}
	return false
}

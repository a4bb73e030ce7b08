//go:build linux && (arm64 || (amd64 && (purego || go1.27)))

package cupti

import (
	"sync"

	"github.com/ebitengine/purego"

	"github.com/graphvet/graphvet/runtimeguard/watch/internal/event"
)

// entryPoint returns the C function to give to CUPTI.
var entryPoint = sync.OnceValue(func() uintptr {
	return purego.NewCallback(func(_ uintptr, _, id uint32, data *callbackData) uintptr {
		dispatch(id, data)
		return 0
	})
})

// stackBounds would return the extent of the calling goroutine's stack.
func stackBounds() (low, high uintptr) { return 0, 0 }

func unwind() *event.Stack { return event.Here() }

//go:build !(linux && (amd64 || arm64))

package cupti

import (
	"fmt"
	"runtime"

	"github.com/graphvet/graphvet/runtimeguard/watch/internal/event"
)

// Attach is the event.Source of the real driver.
func Attach(event.Sink, func(error)) (detach func(), err error) {
	return nil, fmt.Errorf("%w: the watcher does not support %s/%s", event.ErrNotWatching, runtime.GOOS, runtime.GOARCH)
}

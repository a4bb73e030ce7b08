package cli

import (
	"os"
	"runtime"
)

// headroom is how much garbage may gather before the collector first runs.
const headroom = 128 << 20

// relaxCollector makes collections rare while the heap is small, until the
// result is called. Parsing makes much garbage and keeps little, which the
// default pacing answers with dozens of collections. The ballast is never
// touched, so it takes no real memory; a large heap is paced as usual.
func relaxCollector() (restore func()) {
	if os.Getenv("GOGC") != "" || os.Getenv("GOMEMLIMIT") != "" {
		return func() {}
	}
	ballast := make([]byte, headroom)
	return func() { runtime.KeepAlive(ballast) }
}

package lockedgraph_test

import (
	"flag"
	"os"
	"testing"

	"github.com/graphvet/graphvet/internal/ruleid"
	"github.com/graphvet/graphvet/runtimeguard/watch"
)

// On a GPU the whole suite runs under the watcher, and fails if that reports anything.
// The exceptions are benchmarks, which it would slow down, and the tests named
// TestUnguarded..., which go round the guard to make a real mistake.
func TestMain(m *testing.M) {
	flag.Parse()
	if flag.Lookup("test.bench").Value.String() != "" {
		os.Exit(m.Run())
	}
	var options watch.Options
	for _, rule := range ruleid.All() {
		options.Ignore = append(options.Ignore, rule+":.TestUnguarded")
	}
	w, _ := watch.Start(options) // it says why, if it cannot watch
	w.Exit(m.Run())
}

// Package watchcmd is "graphvet test" and "graphvet run": the go command with
// the watcher added to the build.
package watchcmd

import (
	"fmt"
	"io"
)

// Main runs the verb, "test" or "run", and returns the exit status.
func Main(verb string, args []string, stdout, stderr io.Writer) int {
	fmt.Fprintf(stderr, "graphvet %s: not available in this build\n", verb)
	return 2
}

// Package module names graphvet's own module.
package module

import "strings"

// Path is the module's path.
const Path = "github.com/graphvet/graphvet"

// Prefix starts the import path of each of its packages but the root.
const Prefix = Path + "/"

// IsRuntime reports whether the import path is lockedgraph, runtimeguard or below one of them.
func IsRuntime(path string) bool {
	rest, ok := strings.CutPrefix(path, Prefix)
	top, _, _ := strings.Cut(rest, "/")
	return ok && (top == "lockedgraph" || top == "runtimeguard")
}

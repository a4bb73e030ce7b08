// Package graphvet is the root of a concurrency-safety toolkit for Go programs
// that use CUDA graphs. It has no API of its own:
//
//   - cmd/graphvet is the checker, and package analyzer the same as a go/analysis pass;
//   - package runtimeguard enforces the invariants around any binding;
//   - package lockedgraph is an API that keeps them by construction.
package graphvet

import (
	"embed"

	"github.com/graphvet/graphvet/internal/gopls/source"
)

// The analyzer's source, for "graphvet gopls install". Only a file in the
// module's root can embed both folders. The patterns take packages one and two
// levels below internal, and pass over testdata.
//
//go:embed analyzer/*.go internal/*/*.go internal/*/[^t]*/*.go
var files embed.FS

func init() { source.Files = files }

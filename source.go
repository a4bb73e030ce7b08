// Package graphvet is the root of a concurrency-safety toolkit for Go programs
// that use CUDA graphs. It has no API of its own:
//
//   - cmd/graphvet is the checker, and package analyzer the same as a go/analysis pass;
//   - package runtimeguard enforces the invariants around any binding;
//   - package lockedgraph is an API that keeps them by construction.
package graphvet

import (
	"embed"

	"github.com/graphvet/graphvet/internal/module"
)

// The analyzer's source, for "graphvet gopls install", and the watcher's, for
// "graphvet test" and "graphvet run". Only a file in the module's root can embed
// them. The patterns pass over testdata.
//
//go:embed go.mod go.sum internal/cudaapi/*.go internal/module/*.go internal/ruleid/*.go
//go:embed analyzer/*.go internal/checker/*.go internal/checker/[^t]*/*.go
//go:embed internal/rt/*/*.go internal/rt/*/*.s runtimeguard/watch/*.go runtimeguard/watch/report/*.go
//go:embed runtimeguard/watch/internal/*/*.go runtimeguard/watch/internal/*/*.s
var files embed.FS

func init() { module.Source = files }

// Graphvet finds faults in Go programs that capture and launch CUDA graphs.
//
// Usage:
//
//	graphvet [flags] ./...
//	go vet -vettool="$(command -v graphvet)" ./...
//
// Run "graphvet help" for the flags and the other commands.
package main

import (
	"os"

	"github.com/graphvet/graphvet/analyzer"
	"github.com/graphvet/graphvet/internal/command"
	"github.com/graphvet/graphvet/internal/command/vettool"
)

func main() {
	if vettool.Invoked(os.Args[1:]) {
		vettool.Main(analyzer.Analyzer)
	}
	os.Exit(command.Main(os.Args[1:], os.Stdout, os.Stderr))
}

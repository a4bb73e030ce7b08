// Package integration tests graphvet as users meet it: installed, inside gopls
// and golangci-lint, and through the commands and examples in the manual.
// The tests that build those tools need the network once, and -short skips them.
package integration

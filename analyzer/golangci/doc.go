// Package golangci registers graphvet as a module plugin of golangci-lint.
// Import it for that effect alone; docs/ci.md has the configuration.
//
// The plugin takes two settings, each a list of rule ids: "enable" switches off
// every other rule, and "disable" switches off those named.
package golangci

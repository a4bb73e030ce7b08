//go:build !amd64 || !gc || purego

package callsite

import "runtime"

// walk stores the return addresses of up to limit callers.
func walk(pcs *[depth]uintptr, limit int) int { return runtime.Callers(3, pcs[:limit]) }

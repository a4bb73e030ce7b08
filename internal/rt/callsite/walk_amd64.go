//go:build gc && !purego

package callsite

// walk stores the return addresses of up to limit callers, by following frame
// pointers within the goroutine's stack. That is some hundred times faster than
// [runtime.Callers], which was half of what a guarded capture added.
//
//go:noescape
func walk(pcs *[depth]uintptr, limit int) int

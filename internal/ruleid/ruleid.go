// Package ruleid holds the ids that the analyzer, the guard and the watcher
// share. An id is a promise: users put it in directives, flags and baselines.
package ruleid

import "slices"

// The rules about users' CUDA code.
const (
	GraphRace        = "graph-race"
	CaptureProbe     = "capture-probe"
	StreamWriter     = "stream-writer"
	CaptureThread    = "capture-thread"
	CaptureLeak      = "capture-leak"
	CaptureUnsafe    = "capture-unsafe"
	CaptureFinalizer = "capture-finalizer"
	UpdateLaunch     = "update-launch"
	UseAfterDestroy  = "use-after-destroy"
	CaptureUnjoined  = "capture-unjoined"
	CaptureGoMem     = "capture-gomem"
	HandleEscape     = "handle-escape"
	CaptureFrozen    = "capture-frozen"
	ThreadContext    = "thread-context"
	BufferRace       = "buffer-race" // the watcher alone reports it
)

// The rules about the analysis itself.
const (
	// Directive is a malformed, reasonless or unused graphvet directive.
	Directive = "directive"
	// Limit is code that was analysed only in part, because it reached a documented limit.
	Limit = "analysis-limit"
)

// All returns every id, in the order of the documentation.
func All() []string {
	return []string{
		GraphRace, CaptureProbe, StreamWriter, CaptureThread, CaptureLeak,
		CaptureUnsafe, CaptureFinalizer, UpdateLaunch, UseAfterDestroy,
		CaptureUnjoined, CaptureGoMem, HandleEscape,
		CaptureFrozen, ThreadContext, BufferRace, Directive, Limit,
	}
}

// Known reports whether id names a rule.
func Known(id string) bool { return slices.Contains(All(), id) }

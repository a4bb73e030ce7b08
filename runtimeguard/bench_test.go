package runtimeguard_test

import (
	"sync"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/graphvet/graphvet/runtimeguard"
)

//go:noinline
func cudaCall(uintptr) error { return nil }

// BenchmarkSubmit wraps a call that does nothing, so what is left is the guard.
func BenchmarkSubmit(b *testing.B) {
	guard := fakeGuard(b)
	s, x := guard.Stream(0x10), guard.Exec(0x20)
	submits := func(b *testing.B) (err error) {
		b.ReportAllocs()
		for b.Loop() {
			err = s.Submit(cudaCall)
		}
		return err
	}

	b.Run("unguarded", func(b *testing.B) {
		for b.Loop() {
			_ = cudaCall(0x10)
		}
	})
	b.Run("mutex", func(b *testing.B) {
		var mu sync.Mutex
		for b.Loop() {
			mu.Lock()
			_ = cudaCall(0x10)
			mu.Unlock()
		}
	})
	b.Run("guarded", func(b *testing.B) { require.NoError(b, submits(b)) })
	b.Run("guarded-typed", func(b *testing.B) {
		typed := typedGuard(b, new([]any)).Stream(aStream)
		b.ReportAllocs()
		for b.Loop() {
			_ = typed.Submit(func(cStream) error { return cudaCall(0x10) })
		}
	})
	b.Run("guarded-in-capture", func(b *testing.B) {
		require.NoError(b, errOf(s.Capture(b.Context(), func(*runtimeguard.Capture) error { return submits(b) })))
	})
	b.Run("guarded-launch", func(b *testing.B) {
		b.ReportAllocs()
		var err error
		for b.Loop() {
			err = x.Launch(s, func(_, stream uintptr) error { return cudaCall(stream) })
		}
		require.NoError(b, err)
	})
}

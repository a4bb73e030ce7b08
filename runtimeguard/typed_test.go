package runtimeguard_test

import (
	"errors"
	"testing"
	"testing/synctest"
	"unsafe"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/graphvet/graphvet/internal/testkit/gputest"
	"github.com/graphvet/graphvet/runtimeguard"
)

// The three ways in which bindings keep a pointer.
type (
	opaque    struct{ _ int }
	cStream   *opaque
	cGraph    struct{ ptr unsafe.Pointer }
	cExec     = unsafe.Pointer
	typedRoot = runtimeguard.GuardOf[cStream, cGraph, cExec]
)

var driverMemory [4]opaque

var (
	aStream = cStream(&driverMemory[0])
	aGraph  = cGraph{unsafe.Pointer(&driverMemory[1])}
	aClone  = cGraph{unsafe.Pointer(&driverMemory[2])}
	anExec  = cExec(&driverMemory[3])
)

// typedGuard's binding appends each handle that it is given to got.
func typedGuard(tb testing.TB, got *[]any) typedRoot {
	guard, err := runtimeguard.NewOf[cStream, cGraph, cExec](runtimeguard.BindingOf[cStream, cGraph]{
		BeginCapture: func(s cStream, _ runtimeguard.Mode) error { *got = append(*got, s); return nil },
		EndCapture:   func(cStream) (cGraph, error) { return aGraph, nil },
		IsCapturing:  func(cStream) (runtimeguard.Status, error) { return runtimeguard.StatusActive, nil },
		DestroyGraph: func(g cGraph) error { *got = append(*got, g); return nil },
	})
	require.NoError(tb, err)
	return guard
}

func TestPointersReachCallbacksAsTheyAre(t *testing.T) {
	var got []any
	ctx, guard := t.Context(), typedGuard(t, &got)
	note := func(handles ...any) error { got = append(got, handles...); return nil }
	saw := func(err error, want ...any) {
		t.Helper()
		require.NoError(t, err)
		require.Len(t, got, len(want))
		for i := range want {
			assert.True(t, want[i] == got[i], "handle %d is %v, not %v", i, got[i], want[i])
		}
		got = nil
	}
	onStream, onGraph := func(s cStream) error { return note(s) }, func(g cGraph) error { return note(g) }
	s := guard.Stream(aStream)
	saw(errors.Join(errOf(s.Begin(ctx)), s.Submit(onStream), s.Abort()), aStream, aStream, aGraph)
	g, err := s.Capture(ctx, emptyBody)
	saw(errors.Join(err, g.Use(onGraph)), aStream, aGraph)
	assert.Equal(t, g, guard.Graph(aGraph))
	clone, err := g.Clone(func(g cGraph) (cGraph, error) { return aClone, note(g) })
	saw(errors.Join(err, g.Embed(clone, func(g, c cGraph) error { return note(g, c) })), aGraph, aGraph, aClone)
	x, err := g.Instantiate(ctx, func(g cGraph) (cExec, error) { return anExec, note(g) })
	saw(errors.Join(err, x.Use(func(x cExec) error { return note(x) })), aGraph, anExec)
	assert.Equal(t, x, guard.Exec(anExec))
	saw(x.Update(clone, func(x cExec, g cGraph) error { return note(x, g) }), anExec, aClone)
	saw(x.Launch(s, func(x cExec, s cStream) error { return note(x, s) }), anExec, aStream)
	saw(x.UpdateAndLaunch(g, s, func(x cExec, g cGraph, s cStream) error { return note(x, g, s) }), anExec, aGraph, aStream)
	saw(errors.Join(x.Destroy(ctx, func(x cExec) error { return note(x) }), g.Destroy(onGraph)), anExec, aGraph)
	g, err = s.End()
	assert.ErrorIs(t, err, runtimeguard.ErrNotCapturing)
	assert.Error(t, g.Use(onGraph))
	saw(errors.Join(s.Wait(ctx, onStream), s.Destroy(onStream)), aStream, aStream)
	assert.ErrorIs(t, s.Submit(onStream), runtimeguard.ErrDestroyed)
}

func TestATypedCallIsReportedByTheUsersCallback(t *testing.T) {
	guard := typedGuard(t, new([]any))
	s, x := guard.Stream(aStream), guard.Exec(anExec)
	for _, call := range []func(wait func() error) error{
		func(wait func() error) error { return s.Submit(func(cStream) error { return wait() }) },
		func(wait func() error) error { return x.Launch(s, func(cExec, cStream) error { return wait() }) },
	} {
		finish := hold(call)
		var v *runtimeguard.Violation
		require.ErrorAs(t, s.Submit(func(cStream) error { return nil }), &v)
		assert.Contains(t, v.Previous.Stack[0].Function, t.Name())
		require.NoError(t, finish())
	}
}

func TestTypedMisuse(t *testing.T) {
	_, err := runtimeguard.NewOf[cStream, cGraph, string](runtimeguard.BindingOf[cStream, cGraph]{})
	assert.ErrorContains(t, err, "string cannot be a handle")
	none, err := runtimeguard.NewOf[cStream, cGraph, cExec](runtimeguard.BindingOf[cStream, cGraph]{})
	assert.ErrorContains(t, err, "no BeginCapture, EndCapture, IsCapturing, DestroyGraph")
	synctest.Test(t, func(t *testing.T) { // which waits for the work that is deferred
		for _, guard := range []typedRoot{none, typedGuard(t, new([]any))} {
			s, g, x := guard.Stream(aStream), guard.Graph(aGraph), guard.Exec(anExec)
			for _, v := range []any{&guard, &g, &x, &s} {
				gputest.CallWithZeros(t, v, t.Context(), s, g)
			}
			require.NoError(t, s.Abort())
		}
	})
}

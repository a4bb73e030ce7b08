package gputest

import (
	"bytes"
	"reflect"
	"runtime"
	"testing"

	"github.com/stretchr/testify/assert"
)

// ThreadIsPinned reports whether the calling goroutine is locked to its thread.
func ThreadIsPinned() bool {
	buf := make([]byte, 256)
	header, _, _ := bytes.Cut(buf[:runtime.Stack(buf, false)], []byte("\n"))
	return bytes.Contains(header, []byte("locked to thread"))
}

// Exits are the ways to leave a callback without returning.
var Exits = map[string]func(){"panic": func() { panic(onPurpose) }, "Goexit": runtime.Goexit}

const onPurpose = "from the callback"

// Survive runs fn, which must leave by one of [Exits] and unpin its thread on the way.
func Survive(tb testing.TB, fn func()) {
	tb.Helper()
	done, returned := make(chan any), false
	go func() {
		defer func() {
			assert.False(tb, ThreadIsPinned(), "the thread is still pinned")
			done <- recover()
		}()
		fn()
		returned = true
	}()
	assert.Contains(tb, []any{nil, onPurpose}, <-done)
	assert.False(tb, returned, "the call returned")
}

// CallWithZeros calls each method of v once for each parameter, with that one zero,
// and once with none zero. The other arguments are the first of good that fit, or
// callbacks that return zeros. The test fails if a call panics, other than by [Exits].
func CallWithZeros(tb testing.TB, v any, good ...any) {
	tb.Helper()
	receiver := reflect.ValueOf(v)
	for i := range receiver.NumMethod() {
		method, name := receiver.Method(i), receiver.Type().Method(i).Name
		if (name == "Close" || name == "Destroy") && !receiver.IsNil() && !receiver.Elem().IsZero() {
			continue // it would hide the methods that follow
		}
		for zero := -1; zero < method.Type().NumIn(); zero++ {
			args := arguments(method.Type(), zero, good)
			assert.NotPanics(tb, func() {
				defer func() {
					if r := recover(); r != nil && r != onPurpose {
						panic(r)
					}
				}()
				method.Call(args)
			}, "%T.%s with argument %d zero", v, name, zero)
		}
	}
}

func arguments(method reflect.Type, zero int, good []any) (args []reflect.Value) {
	for i := range method.NumIn() {
		t := method.In(i)
		if method.IsVariadic() && i == method.NumIn()-1 {
			if i != zero {
				break
			}
			t = t.Elem()
		}
		if i == zero {
			args = append(args, reflect.Zero(t))
		} else {
			args = append(args, example(t, good))
		}
	}
	return args
}

func example(t reflect.Type, good []any) reflect.Value {
	for _, g := range good {
		if reflect.TypeOf(g).AssignableTo(t) {
			return reflect.ValueOf(g)
		}
	}
	if t.Kind() != reflect.Func {
		return reflect.Zero(t)
	}
	return reflect.MakeFunc(t, func([]reflect.Value) (results []reflect.Value) {
		for i := range t.NumOut() {
			results = append(results, reflect.Zero(t.Out(i)))
		}
		return results
	})
}

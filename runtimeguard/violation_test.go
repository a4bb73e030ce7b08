package runtimeguard_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"log/slog"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/graphvet/graphvet/runtimeguard"
)

func (r *rig) intrude() (err error) {
	finish := r.holdCapture(r.s)
	defer func() { r.ok(finish()) }()
	return r.s.Submit(r.never)
}

func TestReportShowsBothSides(t *testing.T) {
	onSim(t, func(t *testing.T, r *rig) {
		assert.Regexp(t, `^stream-writer: submit on stream 0x[0-9a-f]+ while goroutine \d+ is capturing on it

Refused submit by goroutine \d+:
  \S+/runtimeguard\.\(\*Stream\)\.Submit\(\)
      .+/stream\.go:\d+
  \S+\.\(\*rig\)\.intrude\(\)
      .+/violation_test\.go:\d+
(  .+\n)+
Previous capture by goroutine \d+:
  \S+/runtimeguard\.\(\*Stream\)\.Capture\(\)
      .+/capture\.go:\d+
  \S+\.\(\*rig\)\.capture\(\)
      .+/rig_test\.go:\d+
`, r.intrude().Error())
	})
}

func TestPanicHandler(t *testing.T) {
	onSim(t, func(t *testing.T, r *rig) {
		func() {
			defer func() { assert.IsType(t, &runtimeguard.Violation{}, recover()) }()
			_ = r.intrude()
		}()
		assert.Panics(t, func() {
			_ = r.capture(r.s, func(*runtimeguard.Capture) error { return r.s.Wait(r.ctx, r.never) })
		})
		r.usable()
	}, runtimeguard.OnViolation(runtimeguard.Panic))
}

func TestLogHandler(t *testing.T) {
	var out bytes.Buffer
	onSim(t, func(t *testing.T, r *rig) {
		assert.ErrorIs(t, r.intrude(), runtimeguard.ErrInUse)
	}, runtimeguard.OnViolation(runtimeguard.Log(slog.New(slog.NewJSONHandler(&out, nil)))))

	type side struct {
		Action string
		Stack  []string
	}
	var entry struct {
		Level     string
		Violation struct {
			Rule              string
			Current, Previous side
		}
	}
	first, _, _ := bytes.Cut(out.Bytes(), []byte("\n"))
	require.NoError(t, json.Unmarshal(first, &entry))
	assert.Equal(t, "ERROR", entry.Level)
	assert.Equal(t, "stream-writer", entry.Violation.Rule)
	assert.Equal(t, "capture", entry.Violation.Previous.Action)
	assert.Contains(t, entry.Violation.Current.Stack[1], "violation_test.go")
}

type failures []string

func (f *failures) Errorf(format string, args ...any) { *f = append(*f, fmt.Sprintf(format, args...)) }

func TestFailTestHandler(t *testing.T) {
	var got failures
	onSim(t, func(t *testing.T, r *rig) {
		err := r.intrude()
		assert.Equal(t, failures{err.Error()}, got)
	}, runtimeguard.OnViolation(runtimeguard.FailTest(&got)))
}

package driver_test

import (
	"errors"
	"fmt"
	"reflect"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/graphvet/graphvet/lockedgraph/driver"
)

func TestError(t *testing.T) {
	err := fmt.Errorf("step: %w", driver.NewError("cuStreamEndCapture", driver.ErrStreamCaptureUnjoined, "a fork"))
	assert.EqualError(t, err, "step: cuStreamEndCapture: CUDA_ERROR_STREAM_CAPTURE_UNJOINED (904): a fork")
	assert.ErrorIs(t, err, driver.ErrStreamCaptureUnjoined)
	assert.NotErrorIs(t, err, driver.ErrStreamCaptureInvalidated)
	assert.NotErrorIs(t, err, errors.ErrUnsupported)
	assert.True(t, driver.CodeOf(err).IsCapture())
	assert.False(t, driver.ErrGraphExecUpdateFailure.IsCapture())
	assert.EqualError(t, driver.Code(12345), "CUDA error (12345)")
	assert.Equal(t, driver.ErrUnknown, driver.CodeOf(errors.New("other")))
	assert.Zero(t, driver.CodeOf(nil))
}

func TestUnsupportedFailsEveryCall(t *testing.T) {
	for method, call := range reflect.ValueOf(driver.Unsupported{}).Methods() {
		if method.Name == "Open" || method.Name == "Close" || method.Name == "Info" {
			continue
		}
		var args []reflect.Value
		for in := range call.Type().Ins() {
			args = append(args, reflect.Zero(in))
		}
		results := call.Call(args)
		err, _ := results[len(results)-1].Interface().(error)
		assert.ErrorIs(t, err, errors.ErrUnsupported, method.Name)
	}
}

func TestNames(t *testing.T) {
	assert.Equal(t, "thread-local invalidated mem-free NodeType(13) CaptureMode(-1)",
		fmt.Sprint(driver.ModeThreadLocal, driver.StatusInvalidated, driver.NodeMemFree, driver.NodeType(13), driver.CaptureMode(-1)))
}

func TestView(t *testing.T) {
	words := []uint32{0x04030201, 0}
	driver.View[byte](words)[4] = 9
	assert.Equal(t, []uint32{0x04030201, 9}, words)
	assert.Len(t, driver.View[uint64](make([]uint32, 3)), 1)
	assert.NotNil(t, driver.DeviceToHost([]float32(nil), 1).DstHost, "an empty slice is still the host")
}

package driver

import (
	"errors"
	"strconv"
)

// Code is a CUDA result code. It is an error, so that [errors.Is] can match it
// and [errors.As] can extract it.
type Code int32

// The codes that callers are likely to tell apart. A driver may return others.
const (
	ErrInvalidValue             Code = 1
	ErrOutOfMemory              Code = 2
	ErrNotInitialized           Code = 3
	ErrDeinitialized            Code = 4
	ErrStubLibrary              Code = 34
	ErrInsufficientDriver       Code = 35
	ErrNoDevice                 Code = 100
	ErrInvalidDevice            Code = 101
	ErrInvalidImage             Code = 200
	ErrInvalidContext           Code = 201
	ErrNoBinaryForGPU           Code = 209
	ErrInvalidPTX               Code = 218
	ErrUnsupportedPTXVersion    Code = 222
	ErrInvalidHandle            Code = 400
	ErrIllegalState             Code = 401
	ErrNotFound                 Code = 500
	ErrNotReady                 Code = 600
	ErrIllegalAddress           Code = 700
	ErrLaunchOutOfResources     Code = 701
	ErrContextIsDestroyed       Code = 709
	ErrLaunchFailed             Code = 719
	ErrNotPermitted             Code = 800
	ErrNotSupported             Code = 801
	ErrSystemDriverMismatch     Code = 803
	ErrStreamCaptureUnsupported Code = 900
	ErrStreamCaptureInvalidated Code = 901
	ErrStreamCaptureMerge       Code = 902
	ErrStreamCaptureUnmatched   Code = 903
	ErrStreamCaptureUnjoined    Code = 904
	ErrStreamCaptureIsolation   Code = 905
	ErrStreamCaptureImplicit    Code = 906
	ErrCapturedEvent            Code = 907
	ErrStreamCaptureWrongThread Code = 908
	ErrGraphExecUpdateFailure   Code = 910
	ErrInvalidClusterSize       Code = 912
	ErrUnknown                  Code = 999
)

var codeNames = map[Code]string{
	ErrInvalidValue:             "INVALID_VALUE",
	ErrOutOfMemory:              "OUT_OF_MEMORY",
	ErrNotInitialized:           "NOT_INITIALIZED",
	ErrDeinitialized:            "DEINITIALIZED",
	ErrStubLibrary:              "STUB_LIBRARY",
	ErrInsufficientDriver:       "INSUFFICIENT_DRIVER",
	ErrNoDevice:                 "NO_DEVICE",
	ErrInvalidDevice:            "INVALID_DEVICE",
	ErrInvalidImage:             "INVALID_IMAGE",
	ErrInvalidContext:           "INVALID_CONTEXT",
	ErrNoBinaryForGPU:           "NO_BINARY_FOR_GPU",
	ErrInvalidPTX:               "INVALID_PTX",
	ErrUnsupportedPTXVersion:    "UNSUPPORTED_PTX_VERSION",
	ErrInvalidHandle:            "INVALID_HANDLE",
	ErrIllegalState:             "ILLEGAL_STATE",
	ErrNotFound:                 "NOT_FOUND",
	ErrNotReady:                 "NOT_READY",
	ErrIllegalAddress:           "ILLEGAL_ADDRESS",
	ErrLaunchOutOfResources:     "LAUNCH_OUT_OF_RESOURCES",
	ErrContextIsDestroyed:       "CONTEXT_IS_DESTROYED",
	ErrLaunchFailed:             "LAUNCH_FAILED",
	ErrNotPermitted:             "NOT_PERMITTED",
	ErrNotSupported:             "NOT_SUPPORTED",
	ErrSystemDriverMismatch:     "SYSTEM_DRIVER_MISMATCH",
	ErrStreamCaptureUnsupported: "STREAM_CAPTURE_UNSUPPORTED",
	ErrStreamCaptureInvalidated: "STREAM_CAPTURE_INVALIDATED",
	ErrStreamCaptureMerge:       "STREAM_CAPTURE_MERGE",
	ErrStreamCaptureUnmatched:   "STREAM_CAPTURE_UNMATCHED",
	ErrStreamCaptureUnjoined:    "STREAM_CAPTURE_UNJOINED",
	ErrStreamCaptureIsolation:   "STREAM_CAPTURE_ISOLATION",
	ErrStreamCaptureImplicit:    "STREAM_CAPTURE_IMPLICIT",
	ErrCapturedEvent:            "CAPTURED_EVENT",
	ErrStreamCaptureWrongThread: "STREAM_CAPTURE_WRONG_THREAD",
	ErrGraphExecUpdateFailure:   "GRAPH_EXEC_UPDATE_FAILURE",
	ErrInvalidClusterSize:       "INVALID_CLUSTER_SIZE",
	ErrUnknown:                  "UNKNOWN",
}

// Name returns the code's name in CUDA's headers, or "" if it is not listed here.
func (c Code) Name() string {
	if c == 0 {
		return "CUDA_SUCCESS"
	}
	if name, ok := codeNames[c]; ok {
		return "CUDA_ERROR_" + name
	}
	return ""
}

// Error returns the name and the number.
func (c Code) Error() string { return describe(c, c.Name()) }

// IsCapture reports whether the code says that a call and a stream capture did
// not go together: 900 to 908.
func (c Code) IsCapture() bool {
	return c >= ErrStreamCaptureUnsupported && c <= ErrStreamCaptureWrongThread
}

func describe(c Code, name string) string {
	if name == "" {
		name = "CUDA error"
	}
	return name + " (" + strconv.Itoa(int(c)) + ")"
}

// Error is a failed driver call.
type Error struct {
	Call   string // such as "cuStreamEndCapture"
	Code   Code
	Name   string // such as "CUDA_ERROR_STREAM_CAPTURE_UNJOINED"
	Detail string // the cause in words, if it is known
}

// NewError returns the error of a call that failed with code.
func NewError(call string, code Code, detail string) *Error {
	return &Error{Call: call, Code: code, Name: code.Name(), Detail: detail}
}

// Error returns the call, the code's name and number, and the detail.
func (e *Error) Error() string {
	s := describe(e.Code, e.Name)
	if e.Call != "" {
		s = e.Call + ": " + s
	}
	if e.Detail != "" {
		s += ": " + e.Detail
	}
	return s
}

// Unwrap returns the code.
func (e *Error) Unwrap() error { return e.Code }

// Is makes [ErrNotSupported] match [errors.ErrUnsupported].
func (e *Error) Is(target error) bool {
	return target == errors.ErrUnsupported && e.Code == ErrNotSupported
}

// CodeOf returns the CUDA code in err's chain: 0 for nil, and [ErrUnknown] for an
// error that has none.
func CodeOf(err error) Code {
	if err == nil {
		return 0
	}
	if code, ok := errors.AsType[Code](err); ok {
		return code
	}
	return ErrUnknown
}

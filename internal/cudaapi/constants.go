package cudaapi

// Constant returns the value of an enumerator or macro of the CUDA and HIP
// headers, for code that is read without them.
func Constant(name string) (int64, bool) {
	v, ok := constants[name]
	return v, ok
}

var constants = func() map[string]int64 {
	m := map[string]int64{
		"CUBLAS_STATUS_SUCCESS": 0, "CUDNN_STATUS_SUCCESS": 0, "CUFFT_SUCCESS": 0, "CURAND_STATUS_SUCCESS": 0, "ncclSuccess": 0,
		"CUBLAS_POINTER_MODE_HOST": 0, "CUBLAS_POINTER_MODE_DEVICE": PointerModeDevice,
	}
	for _, c := range []struct {
		runtime, driver string
		value           int64
	}{
		{"Success", "CUDA_SUCCESS", 0},
		{"ErrorNotReady", "CUDA_ERROR_NOT_READY", 600},
		{"StreamCaptureModeGlobal", "CU_STREAM_CAPTURE_MODE_GLOBAL", ModeGlobal},
		{"StreamCaptureModeThreadLocal", "CU_STREAM_CAPTURE_MODE_THREAD_LOCAL", ModeThreadLocal},
		{"StreamCaptureModeRelaxed", "CU_STREAM_CAPTURE_MODE_RELAXED", ModeRelaxed},
		{"StreamCaptureStatusNone", "CU_STREAM_CAPTURE_STATUS_NONE", 0},
		{"StreamCaptureStatusActive", "CU_STREAM_CAPTURE_STATUS_ACTIVE", 1},
		{"StreamCaptureStatusInvalidated", "CU_STREAM_CAPTURE_STATUS_INVALIDATED", 2},
		{"StreamDefault", "CU_STREAM_DEFAULT", 0},
		{"StreamNonBlocking", "CU_STREAM_NON_BLOCKING", StreamNonBlocking},
		{"StreamLegacy", "CU_STREAM_LEGACY", StreamLegacy},
		{"StreamPerThread", "CU_STREAM_PER_THREAD", StreamPerThread},
		{"EventWaitDefault", "CU_EVENT_WAIT_DEFAULT", 0},
		{"EventWaitExternal", "CU_EVENT_WAIT_EXTERNAL", EventExternal},
		{"EventRecordDefault", "CU_EVENT_RECORD_DEFAULT", 0},
		{"EventRecordExternal", "CU_EVENT_RECORD_EXTERNAL", EventExternal},
	} {
		m["cuda"+c.runtime], m["hip"+c.runtime], m[c.driver] = c.value, c.value, c.value
	}
	return m
}()

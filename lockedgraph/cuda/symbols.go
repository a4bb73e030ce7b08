package cuda

import "strings"

// symbol is one entry point of the driver library.
type symbol uint8

const (
	// These need no context.
	cuDriverGetVersion symbol = iota
	cuInit
	cuGetErrorName
	cuDeviceGetCount
	cuDeviceGet
	cuDeviceGetName
	cuDevicePrimaryCtxRetain
	cuDevicePrimaryCtxRelease
	cuCtxGetCurrent
	cuCtxSetCurrent
	cuThreadExchangeStreamCaptureMode

	// These take their context from a handle.
	cuStreamDestroy
	cuStreamGetID
	cuStreamGetFlags
	cuStreamQuery
	cuStreamSynchronize
	cuStreamWaitEvent
	cuStreamIsCapturing
	cuStreamGetCaptureInfo
	cuEventDestroy
	cuEventRecord
	cuEventQuery
	cuEventSynchronize
	cuGraphDestroy
	cuGraphGetNodes
	cuGraphGetEdges
	cuGraphGetEdgesV2
	cuGraphNodeGetType
	cuGraphKernelNodeGetAttribute
	cuGraphChildGraphNodeGetGraph
	cuGraphMemAllocNodeGetParams
	cuGraphLaunch
	cuGraphExecUpdate
	cuStreamGetPriority
	cuEventElapsedTime

	// From here on they use the thread's current context, or may.
	cuCtxSynchronize
	cuStreamCreate
	cuStreamBeginCapture
	cuStreamEndCapture
	cuEventCreate
	cuGraphCreate
	cuGraphClone
	cuGraphAddEmptyNode
	cuGraphAddKernelNode
	cuGraphAddHostNode
	cuGraphAddMemcpyNode
	cuGraphAddMemsetNode
	cuGraphAddChildGraphNode
	cuGraphDebugDotPrint
	cuGraphInstantiateWithFlags
	cuGraphExecDestroy
	cuGraphRetainUserObject
	cuUserObjectCreate
	cuUserObjectRelease
	cuMemAlloc
	cuMemFree
	cuMemAllocAsync
	cuMemFreeAsync
	cuMemAllocHost
	cuMemFreeHost
	cuMemGetInfo
	cuMemcpy
	cuMemcpyHtoD
	cuMemcpyDtoH
	cuMemcpyDtoD
	cuMemcpyAsync
	cuMemcpyHtoDAsync
	cuMemcpyDtoHAsync
	cuMemcpyDtoDAsync
	cuMemsetD8
	cuMemsetD8Async
	cuModuleLoadDataEx
	cuModuleUnload
	cuModuleGetFunction
	cuFuncGetParamInfo
	cuLaunchKernel
	cuLaunchHostFunc
	cuStreamCreateWithPriority
	cuGraphKernelNodeGetParams
	cuGraphKernelNodeSetAttribute
	cuGraphMemcpyNodeGetParams
	cuGraphMemsetNodeGetParams
	cuGraphMemFreeNodeGetParams
	cuGraphExecKernelNodeSetParams
	cuGraphUpload
	cuGraphDestroyNode
	cuDeviceGetGraphMemAttribute
	cuDeviceGraphMemTrim
	cuPointerGetAttribute
	cuFuncGetName
	cuFuncGetAttribute
	cuFuncSetAttribute
	cuKernelGetName
	cuKernelGetParamInfo
	cuLaunchKernelEx

	symbolCount
)

// Looked up by name, a symbol without a suffix is the oldest version of the call,
// whatever the headers map that name to.
var symbolNames = [symbolCount]string{
	cuDriverGetVersion:                "cuDriverGetVersion",
	cuInit:                            "cuInit",
	cuGetErrorName:                    "cuGetErrorName",
	cuDeviceGetCount:                  "cuDeviceGetCount",
	cuDeviceGet:                       "cuDeviceGet",
	cuDeviceGetName:                   "cuDeviceGetName",
	cuDevicePrimaryCtxRetain:          "cuDevicePrimaryCtxRetain",
	cuDevicePrimaryCtxRelease:         "cuDevicePrimaryCtxRelease_v2",
	cuCtxGetCurrent:                   "cuCtxGetCurrent",
	cuCtxSetCurrent:                   "cuCtxSetCurrent",
	cuThreadExchangeStreamCaptureMode: "cuThreadExchangeStreamCaptureMode",
	cuStreamDestroy:                   "cuStreamDestroy_v2",
	cuStreamGetID:                     "cuStreamGetId",
	cuStreamGetFlags:                  "cuStreamGetFlags",
	cuStreamQuery:                     "cuStreamQuery",
	cuStreamSynchronize:               "cuStreamSynchronize",
	cuStreamWaitEvent:                 "cuStreamWaitEvent",
	cuStreamIsCapturing:               "cuStreamIsCapturing",
	cuStreamGetCaptureInfo:            "cuStreamGetCaptureInfo_v2",
	cuEventDestroy:                    "cuEventDestroy_v2",
	cuEventRecord:                     "cuEventRecord",
	cuEventQuery:                      "cuEventQuery",
	cuEventSynchronize:                "cuEventSynchronize",
	cuGraphDestroy:                    "cuGraphDestroy",
	cuGraphGetNodes:                   "cuGraphGetNodes",
	cuGraphGetEdges:                   "cuGraphGetEdges",
	cuGraphGetEdgesV2:                 "cuGraphGetEdges_v2",
	cuGraphNodeGetType:                "cuGraphNodeGetType",
	cuGraphChildGraphNodeGetGraph:     "cuGraphChildGraphNodeGetGraph",
	cuGraphLaunch:                     "cuGraphLaunch",
	cuGraphExecUpdate:                 "cuGraphExecUpdate_v2",
	cuCtxSynchronize:                  "cuCtxSynchronize",
	cuStreamCreate:                    "cuStreamCreate",
	cuStreamBeginCapture:              "cuStreamBeginCapture_v2",
	cuStreamEndCapture:                "cuStreamEndCapture",
	cuEventCreate:                     "cuEventCreate",
	cuGraphCreate:                     "cuGraphCreate",
	cuGraphClone:                      "cuGraphClone",
	cuGraphAddEmptyNode:               "cuGraphAddEmptyNode",
	cuGraphAddKernelNode:              "cuGraphAddKernelNode",
	cuGraphAddHostNode:                "cuGraphAddHostNode",
	cuGraphAddMemcpyNode:              "cuGraphAddMemcpyNode",
	cuGraphAddMemsetNode:              "cuGraphAddMemsetNode",
	cuGraphAddChildGraphNode:          "cuGraphAddChildGraphNode",
	cuGraphDebugDotPrint:              "cuGraphDebugDotPrint",
	cuGraphInstantiateWithFlags:       "cuGraphInstantiateWithFlags",
	cuGraphExecDestroy:                "cuGraphExecDestroy",
	cuGraphRetainUserObject:           "cuGraphRetainUserObject",
	cuUserObjectCreate:                "cuUserObjectCreate",
	cuUserObjectRelease:               "cuUserObjectRelease",
	cuMemAlloc:                        "cuMemAlloc_v2",
	cuMemFree:                         "cuMemFree_v2",
	cuMemAllocAsync:                   "cuMemAllocAsync",
	cuMemFreeAsync:                    "cuMemFreeAsync",
	cuMemAllocHost:                    "cuMemAllocHost_v2",
	cuMemFreeHost:                     "cuMemFreeHost",
	cuMemGetInfo:                      "cuMemGetInfo_v2",
	cuMemcpy:                          "cuMemcpy",
	cuMemcpyHtoD:                      "cuMemcpyHtoD_v2",
	cuMemcpyDtoH:                      "cuMemcpyDtoH_v2",
	cuMemcpyDtoD:                      "cuMemcpyDtoD_v2",
	cuMemcpyAsync:                     "cuMemcpyAsync",
	cuMemcpyHtoDAsync:                 "cuMemcpyHtoDAsync_v2",
	cuMemcpyDtoHAsync:                 "cuMemcpyDtoHAsync_v2",
	cuMemcpyDtoDAsync:                 "cuMemcpyDtoDAsync_v2",
	cuMemsetD8:                        "cuMemsetD8_v2",
	cuMemsetD8Async:                   "cuMemsetD8Async",
	cuModuleLoadDataEx:                "cuModuleLoadDataEx",
	cuModuleUnload:                    "cuModuleUnload",
	cuModuleGetFunction:               "cuModuleGetFunction",
	cuFuncGetParamInfo:                "cuFuncGetParamInfo",
	cuLaunchKernel:                    "cuLaunchKernel",
	cuLaunchHostFunc:                  "cuLaunchHostFunc",
	cuStreamGetPriority:               "cuStreamGetPriority",
	cuEventElapsedTime:                "cuEventElapsedTime",
	cuStreamCreateWithPriority:        "cuStreamCreateWithPriority",
	cuGraphKernelNodeGetParams:        "cuGraphKernelNodeGetParams_v2",
	cuGraphKernelNodeGetAttribute:     "cuGraphKernelNodeGetAttribute",
	cuGraphKernelNodeSetAttribute:     "cuGraphKernelNodeSetAttribute",
	cuGraphMemcpyNodeGetParams:        "cuGraphMemcpyNodeGetParams",
	cuGraphMemsetNodeGetParams:        "cuGraphMemsetNodeGetParams",
	cuGraphMemAllocNodeGetParams:      "cuGraphMemAllocNodeGetParams",
	cuGraphMemFreeNodeGetParams:       "cuGraphMemFreeNodeGetParams",
	cuGraphExecKernelNodeSetParams:    "cuGraphExecKernelNodeSetParams",
	cuGraphUpload:                     "cuGraphUpload",
	cuGraphDestroyNode:                "cuGraphDestroyNode",
	cuDeviceGetGraphMemAttribute:      "cuDeviceGetGraphMemAttribute",
	cuDeviceGraphMemTrim:              "cuDeviceGraphMemTrim",
	cuPointerGetAttribute:             "cuPointerGetAttribute",
	cuFuncGetName:                     "cuFuncGetName",
	cuFuncGetAttribute:                "cuFuncGetAttribute",
	cuFuncSetAttribute:                "cuFuncSetAttribute",
	cuKernelGetName:                   "cuKernelGetName",
	cuKernelGetParamInfo:              "cuKernelGetParamInfo",
	cuLaunchKernelEx:                  "cuLaunchKernelEx",
}

// String returns the name under which the call is documented.
func (s symbol) String() string { return strings.TrimSuffix(symbolNames[s], "_v2") }

func (s symbol) needsContext() bool { return s >= cuCtxSynchronize }

// optional reports whether the symbol is newer than the oldest supported driver.
func (s symbol) optional() bool {
	switch s {
	case cuGraphGetEdgesV2, cuFuncGetParamInfo, cuFuncGetName, cuKernelGetParamInfo, cuKernelGetName:
		return true
	}
	return false
}

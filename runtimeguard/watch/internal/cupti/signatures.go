package cupti

import (
	"slices"
	"strings"
	"sync"
)

const kernel = "_ _32 _32 _32 _32 _32 _32 _32 stream"

// rows gives each watched call's parameters, up to the last that matters. Names
// are exact, since a new version of a call may have other parameters; only the
// per-thread-stream suffix is left off. TestLayoutsMatchHeaders checks every row.
var rows = [...]struct{ signature, names string }{
	{"stream", `cuStreamBeginCapture cuStreamDestroy cuStreamDestroy_v2 cuStreamQuery cuStreamSynchronize
		cuStreamGetId cuStreamGetFlags cuStreamAddCallback cuStreamGetPriority cuStreamGetCtx cuStreamGetCtx_v2
		cuStreamGetDevice cuStreamGetAttribute cuStreamSetAttribute cuStreamAttachMemAsync cuStreamGetCaptureInfo
		cuStreamUpdateCaptureDependencies cuStreamUpdateCaptureDependencies_v2 cuLaunchHostFunc cuLaunchHostFunc_v2
		cuStreamWaitValue32 cuStreamWaitValue64 cuStreamWriteValue32 cuStreamWriteValue64 cuStreamBatchMemOp
		cuStreamWaitValue32_v2 cuStreamWaitValue64_v2 cuStreamWriteValue32_v2 cuStreamWriteValue64_v2
		cuStreamBatchMemOp_v2`},
	{"stream mode", "cuStreamBeginCapture_v2"},
	{"stream graph _ _ _ mode", "cuStreamBeginCaptureToGraph"},
	{"stream *out", "cuStreamEndCapture"},
	{"stream _ _ *lent", "cuStreamGetCaptureInfo_v2 cuStreamGetCaptureInfo_v3"},
	{"*mode", "cuThreadExchangeStreamCaptureMode"},
	{"*out flags", "cuStreamCreate cuStreamCreateWithPriority"},
	{"*out _ flags", "cuGreenCtxStreamCreate"},
	{"", "cuCtxSynchronize"},
	{"context", "cuCtxSynchronize_v2"},

	{"*out", "cuEventCreate cuIpcOpenEventHandle cuGraphCreate"},
	{"event", "cuEventDestroy cuEventDestroy_v2 cuEventQuery cuEventSynchronize"},
	{"_ event", "cuEventElapsedTime cuEventElapsedTime_v2"},
	{"event stream", "cuEventRecord"},
	{"event stream flags", "cuEventRecordWithFlags"},
	{"stream event flags", "cuStreamWaitEvent"},

	{kernel, "cuLaunchKernel cuLaunchCooperativeKernel"},
	{"*launch", "cuLaunchKernelEx"},
	{"_ _ _32 stream", "cuSignalExternalSemaphoresAsync cuWaitExternalSemaphoresAsync cuMemPrefetchAsync"},
	{"address address _ stream", "cuMemcpyAsync cuMemcpyHtoDAsync_v2 cuMemcpyDtoHAsync_v2 cuMemcpyDtoDAsync_v2"},
	{"address address _ _ stream", "cuMemcpyWithAttributesAsync"},
	{"address _ address _ _ stream", "cuMemcpyPeerAsync"},
	{"_ _ address _ stream", "cuMemcpyHtoAAsync_v2"},
	{"address _ _ _ stream", "cuMemcpyAtoHAsync_v2"},
	{"*copy2D stream", "cuMemcpy2DAsync_v2"},
	{"*copy3D stream", "cuMemcpy3DAsync_v2 cuMemcpy3DPeerAsync"},
	{"_ _ stream", "cuMemcpy3DWithAttributesAsync"},
	{"_ _ _ stream", "cuMemcpy3DBatchAsync_v2"},
	{"_ _ _ _ stream", "cuMemcpy3DBatchAsync"},
	{"_ _ _ _ _ _ _ stream", "cuMemcpyBatchAsync_v2"},
	{"_ _ _ _ _ _ _ _ stream", "cuMemcpyBatchAsync"},
	{"address _8 _ stream", "cuMemsetD8Async"},
	{"address _16 _ stream", "cuMemsetD16Async"},
	{"address _32 _ stream", "cuMemsetD32Async"},
	{"address _ _8 _ _ stream", "cuMemsetD2D8Async"},
	{"address _ _16 _ _ stream", "cuMemsetD2D16Async"},
	{"address _ _32 _ _ stream", "cuMemsetD2D32Async"},
	{"", `cuMemcpy cuMemcpyPeer cuMemcpyHtoD_v2 cuMemcpyDtoH_v2 cuMemcpyDtoD_v2 cuMemcpy2D_v2
		cuMemcpy2DUnaligned_v2 cuMemcpy3D_v2 cuMemcpy3DPeer cuMemsetD8_v2 cuMemsetD16_v2 cuMemsetD32_v2
		cuMemsetD2D8_v2 cuMemsetD2D16_v2 cuMemsetD2D32_v2`},

	{"*out size", "cuMemAlloc_v2 cuMemAllocManaged cuMemAllocHost_v2 cuMemHostAlloc"},
	{"*out *pitch _ height", "cuMemAllocPitch_v2"},
	{"*out size stream", "cuMemAllocAsync"},
	{"*out size _ stream", "cuMemAllocFromPoolAsync"},
	{"address", "cuMemFree_v2 cuMemFreeHost"},
	{"address stream", "cuMemFreeAsync"},

	{"*out graph", `cuGraphAddEmptyNode cuGraphAddKernelNode cuGraphAddKernelNode_v2 cuGraphAddHostNode
		cuGraphAddMemAllocNode cuGraphAddMemFreeNode cuGraphAddBatchMemOpNode
		cuGraphAddExternalSemaphoresSignalNode cuGraphAddExternalSemaphoresWaitNode cuGraphClone
		cuGraphInstantiate cuGraphInstantiate_v2 cuGraphInstantiateWithFlags cuGraphInstantiateWithParams`},
	{"*out graph _ _ event", "cuGraphAddEventRecordNode cuGraphAddEventWaitNode"},
	{"*out graph _ _ *copy3D", "cuGraphAddMemcpyNode"},
	{"*out graph _ _ *memset", "cuGraphAddMemsetNode"},
	{"*out graph _ _ child", "cuGraphAddChildGraphNode"},
	{"*out graph _ _ *nodeParams", "cuGraphAddNode"},
	{"*out graph _ _ _ *nodeParams", "cuGraphAddNode_v2"},
	{"graph", `cuGraphDestroy cuGraphGetNodes cuGraphGetRootNodes cuGraphGetEdges cuGraphGetEdges_v2
		cuGraphAddDependencies cuGraphAddDependencies_v2 cuGraphRemoveDependencies cuGraphRemoveDependencies_v2
		cuGraphDebugDotPrint cuGraphRetainUserObject cuGraphReleaseUserObject`},
	{"_ graph", "cuGraphConditionalHandleCreate"},
	{"_ _ graph", "cuGraphNodeFindInClone"},
	{"node", "cuGraphDestroyNode cuGraphKernelNodeSetParams cuGraphKernelNodeSetParams_v2 cuGraphHostNodeSetParams"},
	{"node *copy3D", "cuGraphMemcpyNodeSetParams"},
	{"node *memset", "cuGraphMemsetNodeSetParams"},
	{"node *nodeParams", "cuGraphNodeSetParams"},
	{"node *lent", "cuGraphChildGraphNodeGetGraph cuGraphNodeGetContainingGraph"},
	{"node *lentAny", "cuGraphNodeGetParams"},

	{"exec", "cuGraphExecDestroy cuGraphExecGetFlags cuGraphNodeGetEnabled"},
	{"exec stream", "cuGraphLaunch cuGraphUpload"},
	{"exec graph", "cuGraphExecUpdate cuGraphExecUpdate_v2"},
	{"exec node", `cuGraphExecKernelNodeSetParams cuGraphExecKernelNodeSetParams_v2 cuGraphExecHostNodeSetParams
		cuGraphExecBatchMemOpNodeSetParams cuGraphExecExternalSemaphoresSignalNodeSetParams
		cuGraphExecExternalSemaphoresWaitNodeSetParams cuGraphNodeSetEnabled`},
	{"exec node event", "cuGraphExecEventRecordNodeSetEvent cuGraphExecEventWaitNodeSetEvent"},
	{"exec node *copy3D", "cuGraphExecMemcpyNodeSetParams"},
	{"exec node *memset", "cuGraphExecMemsetNodeSetParams"},
	{"exec node child", "cuGraphExecChildGraphNodeSetParams"},
	{"exec node *nodeParams", "cuGraphExecNodeSetParams"},
}

var signatures = sync.OnceValue(func() map[string]string {
	m := map[string]string{}
	for _, row := range rows {
		for name := range strings.FieldsSeq(row.names) {
			m[name] = row.signature
		}
	}
	return m
})

// suspect reports whether a call, in any version, is one that the driver may refuse
// during a capture. These are slow or rare, and their parameters are not read.
func suspect(base string) bool {
	return slices.Contains(suspects(), base)
}

var suspects = sync.OnceValue(func() []string {
	return strings.Fields(`
		cuModuleLoad cuModuleLoadData cuModuleLoadDataEx cuModuleLoadFatBinary cuModuleUnload cuFuncLoad
		cuLibraryLoadData cuLibraryLoadFromFile cuLibraryUnload
		cuMemHostRegister cuMemHostUnregister cuMemAdvise cuIpcOpenMemHandle cuIpcCloseMemHandle
		cuMemCreate cuMemRelease cuMemMap cuMemUnmap cuMemSetAccess cuMemAddressReserve cuMemAddressFree
		cuMemPoolCreate cuMemPoolDestroy cuMemPoolTrimTo cuMemPoolSetAttribute cuMemPoolSetAccess
		cuArrayCreate cuArray3DCreate cuArrayDestroy cuMipmappedArrayCreate cuMipmappedArrayDestroy
		cuMemcpyHtoA cuMemcpyAtoH cuMemcpyDtoA cuMemcpyAtoD cuMemcpyAtoA
		cuTexObjectCreate cuTexObjectDestroy cuSurfObjectCreate cuSurfObjectDestroy
		cuCtxCreate cuCtxDestroy cuCtxSetLimit cuCtxEnablePeerAccess cuCtxDisablePeerAccess
		cuCtxRecordEvent cuCtxWaitEvent cuDevicePrimaryCtxReset cuDeviceGraphMemTrim cuStreamCopyAttributes`)
})

package cupti

import (
	"slices"
	"strings"
	"sync"

	"github.com/graphvet/graphvet/internal/cudaapi"
	"github.com/graphvet/graphvet/runtimeguard/watch/internal/event"
)

const (
	launchKernel = "function dim dim dim dim dim dim _32 stream *args"
	addNode      = "*out graph *from count"
)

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
		cuStreamBatchMemOp_v2 cuStreamCopyAttributes cuStreamGetDevResource cuStreamGetGreenCtx`},
	{"stream mode", "cuStreamBeginCapture_v2"},
	{"stream graph _ _ _ mode", "cuStreamBeginCaptureToGraph"},
	{"stream mode graph", "cuStreamBeginRecaptureToGraph"},
	{"stream *out", "cuStreamEndCapture"},
	{"stream _ _ *lent", "cuStreamGetCaptureInfo_v2 cuStreamGetCaptureInfo_v3"},
	{"*mode", "cuThreadExchangeStreamCaptureMode"},
	{"*out flags", "cuStreamCreate cuStreamCreateWithPriority"},
	{"*out _ flags", "cuGreenCtxStreamCreate"},
	{"context event", "cuCtxRecordEvent cuCtxWaitEvent"},
	{"_ event", "cuGreenCtxRecordEvent cuGreenCtxWaitEvent"},
	{"", "cuCtxSynchronize"},
	{"context", "cuCtxSynchronize_v2 cuCtxSetCurrent cuCtxPushCurrent cuCtxPushCurrent_v2 cuCtxDestroy cuCtxDestroy_v2"},
	{"*out", "cuCtxCreate cuCtxCreate_v2 cuCtxCreate_v3 cuCtxCreate_v4"},
	{"*out device", "cuDevicePrimaryCtxRetain"},
	{"device", "cuDevicePrimaryCtxRelease cuDevicePrimaryCtxRelease_v2 cuDevicePrimaryCtxReset cuDevicePrimaryCtxReset_v2"},

	{"*out *image", "cuModuleLoadData cuModuleLoadDataEx cuModuleLoadFatBinary cuLibraryLoadData"},
	{"*out *path", "cuModuleLoad cuLibraryLoadFromFile"},
	{"module", "cuModuleUnload cuLibraryUnload"},
	{"*out module", "cuLibraryGetModule"},
	{"*out module *name", "cuModuleGetFunction cuLibraryGetKernel"},
	{"*out function", "cuKernelGetFunction"},
	{"*out *size module *name", "cuModuleGetGlobal_v2 cuLibraryGetGlobal cuLibraryGetManaged"},

	{"*out", "cuEventCreate cuIpcOpenEventHandle cuGraphCreate"},
	{"event", "cuEventDestroy cuEventDestroy_v2 cuEventQuery cuEventSynchronize"},
	{"_ event lastEvent", "cuEventElapsedTime cuEventElapsedTime_v2"},
	{"event stream", "cuEventRecord"},
	{"event stream flags", "cuEventRecordWithFlags"},
	{"stream event flags", "cuStreamWaitEvent"},

	{launchKernel + " *extra", "cuLaunchKernel"},
	{launchKernel, "cuLaunchCooperativeKernel"},
	{"_ _32 _32 stream", "cuLaunchGridAsync"},
	{"_ _ _ _32 stream", "cuMemPrefetchAsync_v2"},
	{"*launch function *args *extra", "cuLaunchKernelEx"},
	{"_ _ _32 stream", "cuSignalExternalSemaphoresAsync cuWaitExternalSemaphoresAsync cuMemPrefetchAsync"},
	{"target source size", "cuMemcpy cuMemcpyHtoD_v2 cuMemcpyDtoH_v2 cuMemcpyDtoD_v2"},
	{"target source size stream", "cuMemcpyAsync cuMemcpyHtoDAsync_v2 cuMemcpyDtoHAsync_v2 cuMemcpyDtoDAsync_v2"},
	{"target source size _ stream", "cuMemcpyWithAttributesAsync"},
	{"target _ source _ size", "cuMemcpyPeer"},
	{"target _ source _ size stream", "cuMemcpyPeerAsync"},
	{"_ _ source size", "cuMemcpyHtoA_v2 cuMemcpyDtoA_v2"},
	{"_ _ source size stream", "cuMemcpyHtoAAsync_v2"},
	{"target _ _ size", "cuMemcpyAtoH_v2 cuMemcpyAtoD_v2"},
	{"target _ _ size stream", "cuMemcpyAtoHAsync_v2"},
	{"*copy2D", "cuMemcpy2D_v2 cuMemcpy2DUnaligned_v2"},
	{"*copy3D", "cuMemcpy3D_v2 cuMemcpy3DPeer"},
	{"*copy2D stream", "cuMemcpy2DAsync_v2"},
	{"*copy3D stream", "cuMemcpy3DAsync_v2 cuMemcpy3DPeerAsync"},
	{"_ _ stream", "cuMemcpy3DWithAttributesAsync"},
	{"_ _ _ stream", "cuMemcpy3DBatchAsync_v2"},
	{"_ _ _ _ stream", "cuMemcpy3DBatchAsync cuMemDiscardBatchAsync"},
	{"_ _ _ _ _ _ _ stream", "cuMemPrefetchBatchAsync cuMemDiscardAndPrefetchBatchAsync"},
	{"*targets *sources *sizes count _ _ _ stream", "cuMemcpyBatchAsync_v2"},
	{"*targets *sources *sizes count _ _ _ _ stream", "cuMemcpyBatchAsync"},
	{"target fill8 size", "cuMemsetD8_v2"},
	{"target fill8 size stream", "cuMemsetD8Async"},
	{"target fill16 size", "cuMemsetD16_v2"},
	{"target fill16 size stream", "cuMemsetD16Async"},
	{"target fill32 size", "cuMemsetD32_v2"},
	{"target fill32 size stream", "cuMemsetD32Async"},
	{"target pitch fill8 size height", "cuMemsetD2D8_v2"},
	{"target pitch fill8 size height stream", "cuMemsetD2D8Async"},
	{"target pitch fill16 size height", "cuMemsetD2D16_v2"},
	{"target pitch fill16 size height stream", "cuMemsetD2D16Async"},
	{"target pitch fill32 size height", "cuMemsetD2D32_v2"},
	{"target pitch fill32 size height stream", "cuMemsetD2D32Async"},

	{"*out size", "cuMemAlloc_v2 cuMemAllocManaged cuMemAllocHost_v2"},
	{"*out size flags", "cuMemHostAlloc"},
	{"*out *size _ height", "cuMemAllocPitch_v2"},
	{"*out *size", "cuGraphicsResourceGetMappedPointer_v2"},
	{"*out _ *buffer", "cuExternalMemoryGetMappedBuffer"},
	{"*out", "cuIpcOpenMemHandle cuIpcOpenMemHandle_v2 cuMemPoolImportPointer"},
	{"address size", "cuMemHostRegister cuMemHostRegister_v2 cuMemMap cuMemUnmap"},
	{"*out size stream", "cuMemAllocAsync"},
	{"*out size _ stream", "cuMemAllocFromPoolAsync"},
	{"address", "cuMemFree_v2 cuMemFreeHost cuMemHostUnregister cuIpcCloseMemHandle"},
	{"address stream", "cuMemFreeAsync"},

	{"*out graph", `cuGraphClone cuGraphInstantiate cuGraphInstantiate_v2 cuGraphInstantiateWithFlags
		cuGraphInstantiateWithParams`},
	{addNode, `cuGraphAddEmptyNode cuGraphAddHostNode cuGraphAddMemFreeNode cuGraphAddBatchMemOpNode
		cuGraphAddExternalSemaphoresSignalNode cuGraphAddExternalSemaphoresWaitNode`},
	{addNode + " *kernelNode", "cuGraphAddKernelNode cuGraphAddKernelNode_v2"},
	{addNode + " *allocNode", "cuGraphAddMemAllocNode"},
	{addNode + " event", "cuGraphAddEventRecordNode cuGraphAddEventWaitNode"},
	{addNode + " *copy3D", "cuGraphAddMemcpyNode"},
	{addNode + " *memset", "cuGraphAddMemsetNode"},
	{addNode + " child", "cuGraphAddChildGraphNode"},
	{addNode + " *nodeParams", "cuGraphAddNode"},
	{"*out graph *from _ count *nodeParams", "cuGraphAddNode_v2"},
	{"graph *from *to count", "cuGraphAddDependencies cuGraphRemoveDependencies"},
	{"graph *from *to _ count", "cuGraphAddDependencies_v2 cuGraphRemoveDependencies_v2"},
	{"graph *to *count", "cuGraphGetNodes"},
	{"graph", `cuGraphDestroy cuGraphGetRootNodes cuGraphGetEdges cuGraphGetEdges_v2 cuGraphDebugDotPrint
		cuGraphRetainUserObject cuGraphReleaseUserObject cuGraphGetId`},
	{"_ graph", "cuGraphConditionalHandleCreate"},
	{"_ _ graph", "cuGraphNodeFindInClone"},
	{"node", `cuGraphDestroyNode cuGraphHostNodeSetParams
		cuGraphNodeGetType cuGraphNodeGetLocalId cuGraphNodeGetToolsId cuGraphNodeGetDependencies cuGraphNodeGetDependencies_v2
		cuGraphNodeGetDependentNodes cuGraphNodeGetDependentNodes_v2 cuGraphKernelNodeGetParams cuGraphKernelNodeGetParams_v2
		cuGraphKernelNodeGetAttribute cuGraphKernelNodeSetAttribute cuGraphKernelNodeCopyAttributes cuGraphHostNodeGetParams
		cuGraphMemcpyNodeGetParams cuGraphMemsetNodeGetParams cuGraphMemAllocNodeGetParams cuGraphMemFreeNodeGetParams
		cuGraphEventRecordNodeGetEvent cuGraphEventWaitNodeGetEvent cuGraphBatchMemOpNodeGetParams cuGraphBatchMemOpNodeSetParams
		cuGraphExternalSemaphoresSignalNodeGetParams cuGraphExternalSemaphoresSignalNodeSetParams
		cuGraphExternalSemaphoresWaitNodeGetParams cuGraphExternalSemaphoresWaitNodeSetParams`},
	{"node event", "cuGraphEventRecordNodeSetEvent cuGraphEventWaitNodeSetEvent"},
	{"node *kernelNode", "cuGraphKernelNodeSetParams cuGraphKernelNodeSetParams_v2"},
	{"node *copy3D", "cuGraphMemcpyNodeSetParams"},
	{"node *memset", "cuGraphMemsetNodeSetParams"},
	{"node *nodeParams", "cuGraphNodeSetParams"},
	{"node *lent", "cuGraphChildGraphNodeGetGraph cuGraphNodeGetContainingGraph"},
	{"node *lentAny", "cuGraphNodeGetParams"},

	{"exec", "cuGraphExecDestroy cuGraphExecGetFlags cuGraphExecGetId cuGraphNodeGetEnabled"},
	{"exec stream", "cuGraphLaunch cuGraphUpload"},
	{"exec graph", "cuGraphExecUpdate cuGraphExecUpdate_v2"},
	{"exec node", `cuGraphExecHostNodeSetParams cuGraphExecBatchMemOpNodeSetParams
		cuGraphExecExternalSemaphoresSignalNodeSetParams cuGraphExecExternalSemaphoresWaitNodeSetParams`},
	{"exec node flags", "cuGraphNodeSetEnabled"},
	{"exec node *kernelNode", "cuGraphExecKernelNodeSetParams cuGraphExecKernelNodeSetParams_v2"},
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

// needsNoParameters reports whether a call is watched although it has no row. The table
// of calls says what such a call does, and that it names no stream, event or graph.
func needsNoParameters(api *event.API) bool {
	if api.Op == cudaapi.OpNone {
		base, _, _ := strings.Cut(api.Name, "_")
		return slices.Contains(unmeasured(), base)
	}
	return !strings.ContainsAny(api.Roles, handleRoles) && !hasRow(api.Name)
}

const handleRoles = string(cudaapi.Stream) + string(cudaapi.Config) + string(cudaapi.Event) +
	string(cudaapi.Graph) + string(cudaapi.Exec) + string(cudaapi.Node)

// hasRow reports whether a later version of the call has a row. A first version that
// has none of its own takes 32-bit addresses.
func hasRow(name string) bool { return signatures()[name+"_v2"] != "" }

// unmeasured are slow or rare calls that the table lacks, and that the driver may
// refuse during a capture. They are reported if it does.
var unmeasured = sync.OnceValue(func() []string {
	return strings.Fields(`
		cuFuncLoad cuMemSetAccess cuMemPoolSetAttribute cuMemPoolSetAccess cuSurfObjectCreate cuSurfObjectDestroy
		cuCtxEnablePeerAccess cuCtxDisablePeerAccess`)
})

#pragma once
#include <stddef.h>
#include <stdint.h>

int hipStreamCreateWithFlags(void **a0, size_t a1);
int hipStreamBeginCapture(void *a0, size_t a1);
int hipStreamEndCapture(void *a0, void **a1);
int hipStreamQuery(void *a0);
int hipStreamSynchronize(void *a0);
int hipStreamIsCapturing(void *a0, uint32_t *a1);
int hipStreamGetCaptureInfo(void *a0, uint32_t *a1, uint64_t *a2);
int hipStreamGetId(void *a0, uint64_t *a1);
int hipStreamGetFlags(void *a0, uint32_t *a1);
int hipMemsetAsync(void *a0, size_t a1, size_t a2, void *a3);
int hipMemcpyAsync(void *a0, void *a1, size_t a2, size_t a3, void *a4);
int hipMallocAsync(void **a0, size_t a1, void *a2);
int hipFreeAsync(void *a0, void *a1);
int hipEventRecord(void *a0, void *a1);
int hipStreamWaitEvent(void *a0, void *a1, size_t a2);
int hipStreamDestroy(void *a0);
int hipGraphCreate(void **a0, size_t a1);
int hipGraphAddEmptyNode(void **a0, void *a1, size_t a2, size_t a3);
int hipGraphClone(void **a0, void *a1);
int hipGraphInstantiateWithFlags(void **a0, void *a1, size_t a2);
int hipGraphDestroy(void *a0);
int hipGraphLaunch(void *a0, void *a1);
int hipGraphExecUpdate(void *a0, void *a1, void *a2);
int hipGraphExecDestroy(void *a0);
int hipEventCreateWithFlags(void **a0, size_t a1);
int hipEventQuery(void *a0);
int hipEventSynchronize(void *a0);
int hipMalloc(void **a0, size_t a1);
int hipFree(void *a0);
int hipMemcpy(void *a0, void *a1, size_t a2, size_t a3);
int hipDeviceSynchronize(void);
int hipSetDevice(int a0);
int hipThreadExchangeStreamCaptureMode(uint32_t *a0);

#define gpuStreamCreateWithFlags hipStreamCreateWithFlags
#define gpuStreamBeginCapture hipStreamBeginCapture
#define gpuStreamEndCapture hipStreamEndCapture
#define gpuStreamQuery hipStreamQuery
#define gpuStreamSynchronize hipStreamSynchronize
#define gpuStreamIsCapturing hipStreamIsCapturing
#define gpuStreamGetCaptureInfo hipStreamGetCaptureInfo
#define gpuStreamGetId hipStreamGetId
#define gpuStreamGetFlags hipStreamGetFlags
#define gpuMemsetAsync hipMemsetAsync
#define gpuMemcpyAsync hipMemcpyAsync
#define gpuMallocAsync hipMallocAsync
#define gpuFreeAsync hipFreeAsync
#define gpuEventRecord hipEventRecord
#define gpuStreamWaitEvent hipStreamWaitEvent
#define gpuStreamDestroy hipStreamDestroy
#define gpuGraphCreate hipGraphCreate
#define gpuGraphAddEmptyNode hipGraphAddEmptyNode
#define gpuGraphClone hipGraphClone
#define gpuGraphInstantiateWithFlags hipGraphInstantiateWithFlags
#define gpuGraphDestroy hipGraphDestroy
#define gpuGraphLaunch hipGraphLaunch
#define gpuGraphExecUpdate hipGraphExecUpdate
#define gpuGraphExecDestroy hipGraphExecDestroy
#define gpuEventCreateWithFlags hipEventCreateWithFlags
#define gpuEventQuery hipEventQuery
#define gpuEventSynchronize hipEventSynchronize
#define gpuMalloc hipMalloc
#define gpuFree hipFree
#define gpuMemcpy hipMemcpy
#define gpuDeviceSynchronize hipDeviceSynchronize
#define gpuSetDevice hipSetDevice
#define gpuThreadExchangeStreamCaptureMode hipThreadExchangeStreamCaptureMode

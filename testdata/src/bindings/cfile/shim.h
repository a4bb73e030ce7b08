#pragma once
#include <stddef.h>
#include <stdint.h>

int shimStreamCreateWithFlags(void **a0, size_t a1);
int shimStreamBeginCapture(void *a0, size_t a1);
int shimStreamEndCapture(void *a0, void **a1);
int shimStreamQuery(void *a0);
int shimStreamSynchronize(void *a0);
int shimStreamIsCapturing(void *a0, uint32_t *a1);
int shimStreamGetCaptureInfo(void *a0, uint32_t *a1, uint64_t *a2);
int shimStreamGetId(void *a0, uint64_t *a1);
int shimStreamGetFlags(void *a0, uint32_t *a1);
int shimMemsetAsync(void *a0, size_t a1, size_t a2, void *a3);
int shimMemcpyAsync(void *a0, void *a1, size_t a2, size_t a3, void *a4);
int shimMallocAsync(void **a0, size_t a1, void *a2);
int shimFreeAsync(void *a0, void *a1);
int shimEventRecord(void *a0, void *a1);
int shimStreamWaitEvent(void *a0, void *a1, size_t a2);
int shimStreamDestroy(void *a0);
int shimGraphCreate(void **a0, size_t a1);
int shimGraphAddEmptyNode(void **a0, void *a1, size_t a2, size_t a3);
int shimGraphClone(void **a0, void *a1);
int shimGraphInstantiateWithFlags(void **a0, void *a1, size_t a2);
int shimGraphDestroy(void *a0);
int shimGraphLaunch(void *a0, void *a1);
int shimGraphExecUpdate(void *a0, void *a1, void *a2);
int shimGraphExecDestroy(void *a0);
int shimEventCreateWithFlags(void **a0, size_t a1);
int shimEventQuery(void *a0);
int shimEventSynchronize(void *a0);
int shimMalloc(void **a0, size_t a1);
int shimFree(void *a0);
int shimMemcpy(void *a0, void *a1, size_t a2, size_t a3);
int shimDeviceSynchronize(void);
int shimSetDevice(int a0);
int shimThreadExchangeStreamCaptureMode(uint32_t *a0);

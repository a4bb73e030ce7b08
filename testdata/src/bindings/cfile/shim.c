#include "shim.h"

int cudaStreamCreateWithFlags(void **a0, size_t a1);
int cudaStreamBeginCapture(void *a0, size_t a1);
int cudaStreamEndCapture(void *a0, void **a1);
int cudaStreamQuery(void *a0);
int cudaStreamSynchronize(void *a0);
int cudaStreamIsCapturing(void *a0, uint32_t *a1);
int cudaStreamGetCaptureInfo(void *a0, uint32_t *a1, uint64_t *a2);
int cudaStreamGetId(void *a0, uint64_t *a1);
int cudaStreamGetFlags(void *a0, uint32_t *a1);
int cudaMemsetAsync(void *a0, size_t a1, size_t a2, void *a3);
int cudaMemcpyAsync(void *a0, void *a1, size_t a2, size_t a3, void *a4);
int cudaMallocAsync(void **a0, size_t a1, void *a2);
int cudaFreeAsync(void *a0, void *a1);
int cudaEventRecord(void *a0, void *a1);
int cudaStreamWaitEvent(void *a0, void *a1, size_t a2);
int cudaStreamDestroy(void *a0);
int cudaGraphCreate(void **a0, size_t a1);
int cudaGraphAddEmptyNode(void **a0, void *a1, size_t a2, size_t a3);
int cudaGraphClone(void **a0, void *a1);
int cudaGraphInstantiateWithFlags(void **a0, void *a1, size_t a2);
int cudaGraphDestroy(void *a0);
int cudaGraphLaunch(void *a0, void *a1);
int cudaGraphExecUpdate(void *a0, void *a1, void *a2);
int cudaGraphExecDestroy(void *a0);
int cudaEventCreateWithFlags(void **a0, size_t a1);
int cudaEventQuery(void *a0);
int cudaEventSynchronize(void *a0);
int cudaMalloc(void **a0, size_t a1);
int cudaFree(void *a0);
int cudaMemcpy(void *a0, void *a1, size_t a2, size_t a3);
int cudaDeviceSynchronize(void);
int cudaSetDevice(int a0);
int cudaThreadExchangeStreamCaptureMode(uint32_t *a0);
int cudaGetLastError(void);

#define TRY(call)                \
  do {                           \
    if ((status = (call)) != 0)  \
      goto failed;               \
  } while (0)

/* Clears the sticky error, so that "cudaStreamQuery(s)" does not see it later. */
#define SHIM(name, params, ...)    \
  int shim##name params {          \
    int status;                    \
    TRY(cuda##name(__VA_ARGS__));  \
    return 0;                      \
  failed:                          \
    cudaGetLastError();            \
    return status;                 \
  }

SHIM(StreamCreateWithFlags, (void **a0, size_t a1), a0, a1)
SHIM(StreamBeginCapture, (void *a0, size_t a1), a0, a1)
SHIM(StreamEndCapture, (void *a0, void **a1), a0, a1)
SHIM(StreamQuery, (void *a0), a0)
SHIM(StreamSynchronize, (void *a0), a0)
SHIM(StreamIsCapturing, (void *a0, uint32_t *a1), a0, a1)
SHIM(StreamGetCaptureInfo, (void *a0, uint32_t *a1, uint64_t *a2), a0, a1, a2)
SHIM(StreamGetId, (void *a0, uint64_t *a1), a0, a1)
SHIM(StreamGetFlags, (void *a0, uint32_t *a1), a0, a1)
SHIM(MemsetAsync, (void *a0, size_t a1, size_t a2, void *a3), a0, a1, a2, a3)
SHIM(MemcpyAsync, (void *a0, void *a1, size_t a2, size_t a3, void *a4), a0, a1, a2, a3, a4)
SHIM(MallocAsync, (void **a0, size_t a1, void *a2), a0, a1, a2)
SHIM(FreeAsync, (void *a0, void *a1), a0, a1)
SHIM(EventRecord, (void *a0, void *a1), a0, a1)
SHIM(StreamWaitEvent, (void *a0, void *a1, size_t a2), a0, a1, a2)
SHIM(StreamDestroy, (void *a0), a0)
SHIM(GraphCreate, (void **a0, size_t a1), a0, a1)
SHIM(GraphAddEmptyNode, (void **a0, void *a1, size_t a2, size_t a3), a0, a1, a2, a3)
SHIM(GraphClone, (void **a0, void *a1), a0, a1)
SHIM(GraphInstantiateWithFlags, (void **a0, void *a1, size_t a2), a0, a1, a2)
SHIM(GraphDestroy, (void *a0), a0)
SHIM(GraphLaunch, (void *a0, void *a1), a0, a1)
SHIM(GraphExecUpdate, (void *a0, void *a1, void *a2), a0, a1, a2)
SHIM(GraphExecDestroy, (void *a0), a0)
SHIM(EventCreateWithFlags, (void **a0, size_t a1), a0, a1)
SHIM(EventQuery, (void *a0), a0)
SHIM(EventSynchronize, (void *a0), a0)
SHIM(Malloc, (void **a0, size_t a1), a0, a1)
SHIM(Free, (void *a0), a0)
SHIM(Memcpy, (void *a0, void *a1, size_t a2, size_t a3), a0, a1, a2, a3)
SHIM(DeviceSynchronize, (void), )
SHIM(SetDevice, (int a0), a0)
SHIM(ThreadExchangeStreamCaptureMode, (uint32_t *a0), a0)

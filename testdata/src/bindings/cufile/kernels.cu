#include "kernels.h"
#include <cstdio>
#include <cuda_runtime.h>

#ifdef KERNEL_DEBUG
#define SETTLE() cudaDeviceSynchronize()
#else
#define SETTLE() (void)0
#endif

#define CHECK(call)                                                   \
  do {                                                                \
    cudaError_t e_ = (call);                                          \
    if (e_ != cudaSuccess) {                                          \
      fprintf(stderr, "%s: %s\n", #call, cudaGetErrorString(e_));     \
      return (int)e_;                                                 \
    }                                                                 \
    SETTLE();                                                         \
  } while (0)

template <typename T> __global__ void fill(T *p, T value, size_t n) {
  size_t i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) p[i] = value;
}

extern "C" int shimStreamCreateWithFlags(void **a0, size_t a1) {
  CHECK(cudaStreamCreateWithFlags((cudaStream_t *)a0, a1));
  return 0;
}

extern "C" int shimStreamBeginCapture(void *a0, size_t a1) {
  CHECK(cudaStreamBeginCapture((cudaStream_t)a0, (cudaStreamCaptureMode)a1));
  return 0;
}

extern "C" int shimStreamEndCapture(void *a0, void **a1) {
  CHECK(cudaStreamEndCapture((cudaStream_t)a0, (cudaGraph_t *)a1));
  return 0;
}

extern "C" int shimStreamQuery(void *a0) {
  CHECK(cudaStreamQuery((cudaStream_t)a0));
  return 0;
}

extern "C" int shimStreamSynchronize(void *a0) {
  CHECK(cudaStreamSynchronize((cudaStream_t)a0));
  return 0;
}

extern "C" int shimStreamIsCapturing(void *a0, uint32_t *a1) {
  CHECK(cudaStreamIsCapturing((cudaStream_t)a0, a1));
  return 0;
}

extern "C" int shimStreamGetCaptureInfo(void *a0, uint32_t *a1, uint64_t *a2) {
  CHECK(cudaStreamGetCaptureInfo((cudaStream_t)a0, a1, a2));
  return 0;
}

extern "C" int shimStreamGetId(void *a0, uint64_t *a1) {
  CHECK(cudaStreamGetId((cudaStream_t)a0, a1));
  return 0;
}

extern "C" int shimStreamGetFlags(void *a0, uint32_t *a1) {
  CHECK(cudaStreamGetFlags((cudaStream_t)a0, a1));
  return 0;
}

extern "C" int shimMemsetAsync(void *a0, size_t a1, size_t a2, void *a3) {
  fill<unsigned char><<<(a2 + 255) / 256, 256, 0, (cudaStream_t)a3>>>((unsigned char *)a0, a1, a2);
  CHECK(cudaGetLastError());
  return 0;
}

extern "C" int shimMemcpyAsync(void *a0, void *a1, size_t a2, size_t a3, void *a4) {
  CHECK(cudaMemcpyAsync(a0, a1, a2, a3, (cudaStream_t)a4));
  return 0;
}

extern "C" int shimMallocAsync(void **a0, size_t a1, void *a2) {
  CHECK(cudaMallocAsync(a0, a1, (cudaStream_t)a2));
  return 0;
}

extern "C" int shimFreeAsync(void *a0, void *a1) {
  CHECK(cudaFreeAsync(a0, (cudaStream_t)a1));
  return 0;
}

extern "C" int shimEventRecord(void *a0, void *a1) {
  CHECK(cudaEventRecord((cudaEvent_t)a0, (cudaStream_t)a1));
  return 0;
}

extern "C" int shimStreamWaitEvent(void *a0, void *a1, size_t a2) {
  CHECK(cudaStreamWaitEvent((cudaStream_t)a0, (cudaEvent_t)a1, a2));
  return 0;
}

extern "C" int shimStreamDestroy(void *a0) {
  CHECK(cudaStreamDestroy((cudaStream_t)a0));
  return 0;
}

extern "C" int shimGraphCreate(void **a0, size_t a1) {
  CHECK(cudaGraphCreate((cudaGraph_t *)a0, a1));
  return 0;
}

extern "C" int shimGraphAddEmptyNode(void **a0, void *a1, size_t a2, size_t a3) {
  CHECK(cudaGraphAddEmptyNode((cudaGraphNode_t *)a0, (cudaGraph_t)a1, a2, a3));
  return 0;
}

extern "C" int shimGraphClone(void **a0, void *a1) {
  CHECK(cudaGraphClone((cudaGraph_t *)a0, (cudaGraph_t)a1));
  return 0;
}

extern "C" int shimGraphInstantiateWithFlags(void **a0, void *a1, size_t a2) {
  CHECK(cudaGraphInstantiateWithFlags((cudaGraphExec_t *)a0, (cudaGraph_t)a1, a2));
  return 0;
}

extern "C" int shimGraphDestroy(void *a0) {
  CHECK(cudaGraphDestroy((cudaGraph_t)a0));
  return 0;
}

extern "C" int shimGraphLaunch(void *a0, void *a1) {
  CHECK(cudaGraphLaunch((cudaGraphExec_t)a0, (cudaStream_t)a1));
  return 0;
}

extern "C" int shimGraphExecUpdate(void *a0, void *a1, void *a2) {
  CHECK(cudaGraphExecUpdate((cudaGraphExec_t)a0, (cudaGraph_t)a1, a2));
  return 0;
}

extern "C" int shimGraphExecDestroy(void *a0) {
  CHECK(cudaGraphExecDestroy((cudaGraphExec_t)a0));
  return 0;
}

extern "C" int shimEventCreateWithFlags(void **a0, size_t a1) {
  CHECK(cudaEventCreateWithFlags((cudaEvent_t *)a0, a1));
  return 0;
}

extern "C" int shimEventQuery(void *a0) {
  CHECK(cudaEventQuery((cudaEvent_t)a0));
  return 0;
}

extern "C" int shimEventSynchronize(void *a0) {
  CHECK(cudaEventSynchronize((cudaEvent_t)a0));
  return 0;
}

extern "C" int shimMalloc(void **a0, size_t a1) {
  CHECK(cudaMalloc(a0, a1));
  return 0;
}

extern "C" int shimFree(void *a0) {
  CHECK(cudaFree(a0));
  return 0;
}

extern "C" int shimMemcpy(void *a0, void *a1, size_t a2, size_t a3) {
  CHECK(cudaMemcpy(a0, a1, a2, a3));
  return 0;
}

extern "C" int shimDeviceSynchronize(void) {
  CHECK(cudaDeviceSynchronize());
  return 0;
}

extern "C" int shimSetDevice(int a0) {
  CHECK(cudaSetDevice(a0));
  return 0;
}

extern "C" int shimThreadExchangeStreamCaptureMode(uint32_t *a0) {
  CHECK(cudaThreadExchangeStreamCaptureMode(a0));
  return 0;
}

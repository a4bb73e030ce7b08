#include "shim.h"

extern "C" {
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
}

namespace {

struct Queue {
  void *stream;
  Queue() : stream(nullptr) {}
  int begin(size_t mode) { return cudaStreamBeginCapture(stream, mode); }
};

void *unwrap(void *queue) { return static_cast<Queue *>(queue)->stream; }

} // namespace

void *shimDefaultQueue(void) { return new Queue(); }

int shimStreamCreateWithFlags(void **a0, size_t a1) {
  auto *q = new Queue();
  *a0 = q;
  return cudaStreamCreateWithFlags(&q->stream, a1);
}

int shimStreamBeginCapture(void *a0, size_t a1) {
  return static_cast<Queue *>(a0)->begin(a1);
}

int shimStreamEndCapture(void *a0, void **a1) {
  return cudaStreamEndCapture(unwrap(a0), a1);
}

int shimStreamQuery(void *a0) {
  return cudaStreamQuery(unwrap(a0));
}

int shimStreamSynchronize(void *a0) {
  return cudaStreamSynchronize(unwrap(a0));
}

int shimStreamIsCapturing(void *a0, uint32_t *a1) {
  return cudaStreamIsCapturing(unwrap(a0), a1);
}

int shimStreamGetCaptureInfo(void *a0, uint32_t *a1, uint64_t *a2) {
  return cudaStreamGetCaptureInfo(unwrap(a0), a1, a2);
}

int shimStreamGetId(void *a0, uint64_t *a1) {
  return cudaStreamGetId(unwrap(a0), a1);
}

int shimStreamGetFlags(void *a0, uint32_t *a1) {
  return cudaStreamGetFlags(unwrap(a0), a1);
}

int shimMemsetAsync(void *a0, size_t a1, size_t a2, void *a3) {
  return cudaMemsetAsync(a0, a1, a2, unwrap(a3));
}

int shimMemcpyAsync(void *a0, void *a1, size_t a2, size_t a3, void *a4) {
  return cudaMemcpyAsync(a0, a1, a2, a3, unwrap(a4));
}

int shimMallocAsync(void **a0, size_t a1, void *a2) {
  return cudaMallocAsync(a0, a1, unwrap(a2));
}

int shimFreeAsync(void *a0, void *a1) {
  return cudaFreeAsync(a0, unwrap(a1));
}

int shimEventRecord(void *a0, void *a1) {
  return cudaEventRecord(a0, unwrap(a1));
}

int shimStreamWaitEvent(void *a0, void *a1, size_t a2) {
  return cudaStreamWaitEvent(unwrap(a0), a1, a2);
}

int shimStreamDestroy(void *a0) {
  return cudaStreamDestroy(unwrap(a0));
}

int shimGraphCreate(void **a0, size_t a1) {
  return cudaGraphCreate(a0, a1);
}

int shimGraphAddEmptyNode(void **a0, void *a1, size_t a2, size_t a3) {
  return cudaGraphAddEmptyNode(a0, a1, a2, a3);
}

int shimGraphClone(void **a0, void *a1) {
  return cudaGraphClone(a0, a1);
}

int shimGraphInstantiateWithFlags(void **a0, void *a1, size_t a2) {
  return cudaGraphInstantiateWithFlags(a0, a1, a2);
}

int shimGraphDestroy(void *a0) {
  return cudaGraphDestroy(a0);
}

int shimGraphLaunch(void *a0, void *a1) {
  return cudaGraphLaunch(a0, unwrap(a1));
}

int shimGraphExecUpdate(void *a0, void *a1, void *a2) {
  return cudaGraphExecUpdate(a0, a1, a2);
}

int shimGraphExecDestroy(void *a0) {
  return cudaGraphExecDestroy(a0);
}

int shimEventCreateWithFlags(void **a0, size_t a1) {
  return cudaEventCreateWithFlags(a0, a1);
}

int shimEventQuery(void *a0) {
  return cudaEventQuery(a0);
}

int shimEventSynchronize(void *a0) {
  return cudaEventSynchronize(a0);
}

int shimMalloc(void **a0, size_t a1) {
  return cudaMalloc(a0, a1);
}

int shimFree(void *a0) {
  return cudaFree(a0);
}

int shimMemcpy(void *a0, void *a1, size_t a2, size_t a3) {
  return cudaMemcpy(a0, a1, a2, a3);
}

int shimDeviceSynchronize(void) {
  return cudaDeviceSynchronize();
}

int shimSetDevice(int a0) {
  return cudaSetDevice(a0);
}

int shimThreadExchangeStreamCaptureMode(uint32_t *a0) {
  return cudaThreadExchangeStreamCaptureMode(a0);
}

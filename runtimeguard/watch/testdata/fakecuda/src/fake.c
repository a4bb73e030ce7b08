// A stand-in for both libcuda and libcupti, so that the way from C into the watcher
// can be tested without a GPU. Its calls do nothing but tell the subscriber.
#include <pthread.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

struct data {
  int site;
  const char *name;
  const void *params;
  int *result;
  const char *symbol;
  void *context;
  uint32_t context_id;
  uint64_t *correlation;
  uint32_t correlation_id;
};

static const char *const names[] = {
    0, "cuInit", "cuStreamBeginCapture_v2", "cuStreamEndCapture", "cuStreamQuery", "cuCtxSynchronize",
    "cuStreamIsCapturing", "cuCtxSetLimit", "cuGraphLaunch", "cuStreamDestroy_v2", "cuStreamCreate",
    "cuMemAlloc_v2", "cuMemFree_v2", "cuMemsetD8Async", "cuLaunchKernel", "cuModuleLoadData", "cuModuleGetFunction",
    "cuModuleUnload", "cuLibraryLoadData", "cuLibraryGetKernel", "cuCtxSetCurrent", "cuEventQuery", "cuGraphInstantiateWithFlags",
    "cuLaunchHostFunc_v2",  // known to this CUPTI, but not to this driver
};
enum { count = sizeof names / sizeof *names };

static void (*volatile callback)(void *, uint32_t, uint32_t, const struct data *);
static volatile char enabled[count];

// setting returns the result that the environment asks for, or 0.
static int setting(const char *name) {
  const char *value = getenv(name);
  return value ? atoi(value) : 0;
}

int cuptiSubscribe(void **subscriber, void *fn, void *user) {
  if (callback) return 39;
  if (setting("FAKE_SUBSCRIBE")) return setting("FAKE_SUBSCRIBE");
  callback = fn;
  *subscriber = (void *)names;
  return 0;
}

int cuptiUnsubscribe(void *subscriber) {
  memset((char *)enabled, 0, count);
  callback = 0;
  return 0;
}

int cuptiEnableCallback(uint32_t on, void *subscriber, int domain, uint32_t id) {
  if (domain != 1 || id >= count - 1) return 1;
  enabled[id] = on;
  return 0;
}

int cuptiGetCallbackName(int domain, uint32_t id, const char **name) {
  if (!callback) abort();  // as CUPTI 13.2 does, in its own way
  if (domain != 1 || id == 0 || id >= count) return 1;
  *name = names[id];
  return 0;
}

int fakeEnabled(uint32_t id) { return enabled[id]; }

static __thread uintptr_t current = 0x1000;

static int report(uint32_t id, int result, const void *params) {
  uint64_t correlation = 0;
  struct data d = {0, names[id], params, &result, 0, (void *)current, 1, &correlation, 0};
  for (; d.site < 2; d.site++) {
    void (*fn)(void *, uint32_t, uint32_t, const struct data *) = callback;
    if (fn && enabled[id]) fn(0, 1, id, &d);
  }
  return result;
}

#define call(id, result, ...) report(id, result, (uintptr_t[]){__VA_ARGS__})

// made sets a call's result, if it has a place for one, to a new handle or address.
static uintptr_t made(uintptr_t *out) {
  static uintptr_t last = 0x7000000000;
  if (out) *out = __sync_add_and_fetch(&last, 1 << 20);
  return (uintptr_t)out;
}

int cuDriverGetVersion(int *version) {
  *version = 13000;
  return setting("FAKE_VERSION");
}

int cuInit(unsigned flags) { return setting("FAKE_INIT"); }
int cuStreamBeginCapture_v2(uintptr_t stream, int mode) { return call(2, 0, stream, mode); }
int cuStreamEndCapture(uintptr_t stream, uintptr_t *graph) { return call(3, 0, stream, made(graph)); }
int cuStreamQuery(uintptr_t stream) { return call(4, 0, stream, 0); }
int cuCtxSynchronize(void) { return call(5, 0, 0, 0); }
int cuStreamIsCapturing(uintptr_t stream, int *status) { return call(6, 0, stream, (uintptr_t)status); }
int cuCtxSetLimit(int limit, size_t value) { return call(7, 900, limit, value); }
int cuGraphLaunch(uintptr_t exec, uintptr_t stream) { return call(8, 0, exec, stream); }
int cuStreamDestroy_v2(uintptr_t stream) { return call(9, 0, stream, 0); }
int cuStreamCreate(uintptr_t *stream, unsigned flags) { return call(10, 0, made(stream), flags); }
int cuMemAlloc_v2(uintptr_t *addr, size_t size) { return call(11, 0, made(addr), size); }
int cuMemFree_v2(uintptr_t addr) { return call(12, 0, addr); }
int cuMemsetD8Async(uintptr_t addr, int value, size_t size, uintptr_t stream) { return call(13, 0, addr, value, size, stream); }
int cuModuleLoadData(uintptr_t *module, uintptr_t image) { return call(15, 0, made(module), image); }
int cuModuleUnload(uintptr_t module) { return call(17, 0, module); }
int cuLibraryLoadData(uintptr_t *library, uintptr_t image) { return call(18, 0, made(library), image); }
int cuEventQuery(uintptr_t event) { return call(21, current ? 0 : 201, event); }
int cuGraphInstantiateWithFlags(uintptr_t *exec, uintptr_t graph) { return call(22, 0, made(exec), graph, 0); }

int cuCtxSetCurrent(uintptr_t context) {
  call(20, 0, context);
  current = context;
  return 0;
}

// A kernel has as many parameters as fakeParams last said, each of eight bytes.
struct kernel { int of_library; size_t params; char *name; uintptr_t owner; };
static size_t params;
int fakeParams(size_t count) { return params = count; }

static int get(uint32_t id, struct kernel **out, uintptr_t owner, const char *name) {
  *out = malloc(sizeof **out);
  **out = (struct kernel){id == 19, params, strdup(name), owner};
  return setting("FAKE_UNSEEN_KERNELS") ? 0 : call(id, 0, (uintptr_t)out, owner, (uintptr_t)name);
}

static int param(struct kernel *k, int of_library, size_t i, size_t *offset, size_t *size) {
  if (k->of_library != of_library) return 400;
  *offset = 8 * i, *size = 8;
  return i >= k->params;
}

int cuModuleGetFunction(struct kernel **out, uintptr_t module, const char *name) { return get(16, out, module, name); }
int cuLibraryGetKernel(struct kernel **out, uintptr_t library, const char *name) { return get(19, out, library, name); }
int cuFuncGetParamInfo(struct kernel *k, size_t i, size_t *offset, size_t *size) { return param(k, 0, i, offset, size); }
int cuKernelGetParamInfo(struct kernel *k, size_t i, size_t *offset, size_t *size) { return param(k, 1, i, offset, size); }
int cuFuncGetName(char **name, struct kernel *k) { return *name = k->name, 0; }
int cuKernelGetName(char **name, struct kernel *k) { return *name = k->name, 0; }
int cuFuncGetModule(uintptr_t *owner, struct kernel *k) { return *owner = k->owner, 0; }
int cuKernelGetLibrary(uintptr_t *owner, struct kernel *k) { return *owner = k->owner, 0; }

// This takes fewer arguments than the real one: the grid is one block.
int cuLaunchKernel(uintptr_t kernel, unsigned threads, uintptr_t stream, uintptr_t args, uintptr_t extra) {
  struct { uintptr_t kernel; unsigned dims[6], shared; uintptr_t stream, args, extra; } p = {
      kernel, {1, 1, 1, threads, 1, 1}, 0, stream, args, extra};
  return report(14, 0, &p);
}

// fakeOnThread calls fn(first, second) on a thread of its own, and waits.
struct job { int (*fn)(uintptr_t, uintptr_t); uintptr_t first, second; };

static void *work(void *p) {
  struct job *j = p;
  j->fn(j->first, j->second);
  return 0;
}

int fakeOnThread(void *fn, uintptr_t first, uintptr_t second) {
  struct job j = {fn, first, second};
  pthread_t thread;
  return pthread_create(&thread, 0, work, &j) || pthread_join(thread, 0);
}

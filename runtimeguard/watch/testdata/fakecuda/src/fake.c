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

static int call(uint32_t id, int result, uintptr_t first, uintptr_t second) {
  uintptr_t params[] = {first, second};
  uint64_t correlation = 0;
  struct data d = {0, names[id], params, &result, 0, (void *)names, 1, &correlation, 0};
  for (; d.site < 2; d.site++) {
    void (*fn)(void *, uint32_t, uint32_t, const struct data *) = callback;
    if (fn && enabled[id]) fn(0, 1, id, &d);
  }
  return result;
}

int cuDriverGetVersion(int *version) {
  *version = 13000;
  return setting("FAKE_VERSION");
}

int cuInit(unsigned flags) { return setting("FAKE_INIT"); }
int cuStreamBeginCapture_v2(uintptr_t stream, int mode) { return call(2, 0, stream, mode); }
int cuStreamEndCapture(uintptr_t stream, uintptr_t *graph) { return call(3, 0, stream, (uintptr_t)graph); }
int cuStreamQuery(uintptr_t stream) { return call(4, 0, stream, 0); }
int cuCtxSynchronize(void) { return call(5, 0, 0, 0); }
int cuStreamIsCapturing(uintptr_t stream, int *status) { return call(6, 0, stream, (uintptr_t)status); }
int cuCtxSetLimit(int limit, size_t value) { return call(7, 900, limit, value); }
int cuGraphLaunch(uintptr_t exec, uintptr_t stream) { return call(8, 0, exec, stream); }
int cuStreamDestroy_v2(uintptr_t stream) { return call(9, 0, stream, 0); }
int cuStreamCreate(uintptr_t *stream, unsigned flags) { return call(10, 0, (uintptr_t)stream, flags); }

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

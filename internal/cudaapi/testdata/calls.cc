// Measures what the calls that capture-matrix.tsv lacks do to an open capture, and prints calls.tsv.
//
//	g++ -o calls calls.cc -I$CUDA_HOME/include -lcuda -ldl -pthread && ./calls > calls.tsv
//
// Given names, it measures only those calls. It needs CUDA 13. A library that is not installed is passed over, with a line on standard error.
#include <cuda.h>
#include <dlfcn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <functional>
#include <string>
#include <thread>
#include <vector>

static const char ptx[] = ".version 7.0\n.target sm_70\n.address_size 64\n.visible .entry nop() { ret; }\n";
static const size_t page = 2 << 20;

// What a row's calls work on. s is the capturing stream.
static CUcontext ctx, second;
static CUstream s, idle;
static CUevent inside, before, after;
static CUdeviceptr dev, p;
static CUgraph graph, clone_;
static CUgraphExec exec;
static CUarray array;
static CUmodule module;
static CUlibrary library;
static CUmemoryPool pool;
static CUtexObject texture;
static CUmemGenericAllocationHandle physical;
static CUmemAllocationProp physicalProp;
static CUmemLocation device = {CU_MEM_LOCATION_TYPE_DEVICE, 0};
static void *host, *handle;
static int plan;
static float result, one = 1;

// lib calls a function of a library whose arguments are all integers or pointers.
template <typename... Args> static int lib(const char *name, Args... args) {
  static const char *files[] = {"libcublas.so.13", "libcublasLt.so.13", "libcudnn.so.9", "libcufft.so.12", "libcurand.so.10", "libnccl.so.2"};
  static const char *prefixes[] = {"cublas", "cublasLt", "cudnn", "cufft", "curand", "nccl"};
  void *f = nullptr;
  for (int i = 5; i >= 0 && !f; i--) {
    if (std::string(name).rfind(prefixes[i], 0)) continue;
    if (void *opened = dlopen(files[i], RTLD_NOW)) f = dlsym(opened, name);
  }
  if (!f) fprintf(stderr, "%s is not installed\n", name), _exit(0);
  return ((int (*)(Args...))f)(args...);
}

using Step = std::function<int()>;
struct Row { const char *name, *on; Step call, prepare; };
#define DO(...) []() -> int { return __VA_ARGS__; }

static int makeArray() {
  CUDA_ARRAY_DESCRIPTOR d = {8, 8, CU_AD_FORMAT_FLOAT, 1};
  return cuArrayCreate(&array, &d);
}
static int makeTexture() {
  CUDA_RESOURCE_DESC r = {CU_RESOURCE_TYPE_ARRAY};
  CUDA_TEXTURE_DESC t = {};
  r.res.array.hArray = array;
  return cuTexObjectCreate(&texture, &r, &t, nullptr);
}
static int makePool() {
  CUmemPoolProps props = {CU_MEM_ALLOCATION_TYPE_PINNED};
  props.location = device;
  return cuMemPoolCreate(&pool, &props);
}
static int makePhysical() {
  physicalProp.type = CU_MEM_ALLOCATION_TYPE_PINNED, physicalProp.location = device;
  return cuMemCreate(&physical, page, &physicalProp, 0);
}
static int reserve() { return cuMemAddressReserve(&p, page, 0, 0, 0); }
static int mapped() { return makePhysical() || reserve() || cuMemMap(p, page, 0, physical, 0); }
static int managed() { return cuMemAllocManaged(&p, 4096, CU_MEM_ATTACH_GLOBAL); }
static int registered() { return cuMemHostRegister(host = aligned_alloc(4096, 1 << 16), 1 << 16, 0); }
static int loadLibrary() { return cuLibraryLoadData(&library, ptx, nullptr, nullptr, 0, nullptr, nullptr, 0); }
static int makeContext() { return cuCtxCreate(&second, nullptr, 0, 0) || cuCtxSetCurrent(ctx); }
static int makeExec() {
  return cuStreamBeginCapture(idle, CU_STREAM_CAPTURE_MODE_RELAXED) || cuMemsetD8Async(dev, 0, 8, idle) || cuStreamEndCapture(idle, &graph) ||
         cuGraphInstantiate(&exec, graph, 0);
}
static int copyBatch() {
  CUdeviceptr to = dev + 64;
  size_t size = 8, index = 0;
  CUmemcpyAttributes a = {CU_MEMCPY_SRC_ACCESS_ORDER_STREAM};
  return cuMemcpyBatchAsync(&to, &dev, &size, 1, &a, &index, 1, s);
}
static int prefetchBatch() {
  size_t size = 4096, index = 0;
  return cuMemPrefetchBatchAsync(&p, &size, 1, &device, &index, 1, 0, s);
}
static int discardBatch() {
  size_t size = 4096;
  return cuMemDiscardBatchAsync(&p, &size, 1, 0, s);
}
static int attribute(bool set) {
  CUstreamAttrValue v = {};
  return set ? cuStreamSetAttribute(s, CU_LAUNCH_ATTRIBUTE_ACCESS_POLICY_WINDOW, &v) : cuStreamGetAttribute(s, CU_LAUNCH_ATTRIBUTE_ACCESS_POLICY_WINDOW, &v);
}
static int blas() { return lib("cublasCreate_v2", &handle); }
static int scale() { return lib("cublasSscal_v2", handle, 8, &one, dev, 1); }
static int dot(void *to) { return lib("cublasSdot_v2", handle, 8, dev, 1, dev, 1, to); }
static int blasOn(CUstream on) { return blas() || lib("cublasSetStream_v2", handle, on) || scale() || dot(&result); }
static int fft() { return lib("cufftPlan1d", &plan, 64, 0x29, 1); }
static int transform() { return lib("cufftExecC2C", plan, dev, dev, -1); }
static int generator() { return lib("curandCreateGenerator", &handle, 100); }
static int generate() { return lib("curandGenerateUniform", handle, dev, size_t{8}); }
static int communicator() { return lib("ncclCommInitAll", &handle, 1, nullptr); }

// on says what the call names: the capturing stream, the legacy stream, another stream, an event of the capture, or nothing.
static const std::vector<Row> rows = {
    {"cuStreamGetCtx", "capturing", DO(cuStreamGetCtx(s, &second))},
    {"cuStreamGetDevice", "capturing", DO(cuStreamGetDevice(s, &plan))},
    {"cuStreamGetAttribute", "capturing", DO(attribute(false))},
    {"cuStreamSetAttribute", "capturing", DO(attribute(true))},
    {"cuStreamCopyAttributes", "capturing", DO(cuStreamCopyAttributes(s, idle))},
    {"cuStreamAttachMemAsync", "capturing", DO(cuStreamAttachMemAsync(s, p, 0, CU_MEM_ATTACH_GLOBAL)), managed},
    {"cuMemPrefetchAsync", "capturing", DO(cuMemPrefetchAsync(p, 4096, device, 0, s)), managed},
    {"cuMemPrefetchAsync", "other", DO(cuMemPrefetchAsync(p, 4096, device, 0, idle)), managed},
    {"cuMemPrefetchBatchAsync", "capturing", prefetchBatch, managed},
    {"cuMemDiscardBatchAsync", "capturing", discardBatch, managed},
    {"cuMemcpyBatchAsync", "capturing", copyBatch},
    {"cuStreamWriteValue32", "capturing", DO(cuStreamWriteValue32(s, dev, 1, 0))},
    {"cuStreamWaitValue32", "capturing", DO(cuStreamWaitValue32(s, dev, 0, 0))},
    {"cuGraphUpload", "capturing", DO(cuGraphUpload(exec, s)), makeExec},
    {"cuGraphUpload", "other", DO(cuGraphUpload(exec, idle)), makeExec},
    {"cuGraphClone", "nothing", DO(cuGraphClone(&clone_, graph)), makeExec},
    {"cuEventRecord", "legacy", DO(cuEventRecord(after, CU_STREAM_LEGACY))},
    {"cuStreamWaitEvent", "legacy", DO(cuStreamWaitEvent(CU_STREAM_LEGACY, before, 0))},
    {"cuMemAllocAsync", "legacy", DO(cuMemAllocAsync(&p, 8, CU_STREAM_LEGACY))},
    {"cuMemFreeAsync", "legacy", DO(cuMemFreeAsync(p, CU_STREAM_LEGACY)), DO(cuMemAllocAsync(&p, 8, idle))},
    {"cuGraphLaunch", "legacy", DO(cuGraphLaunch(exec, CU_STREAM_LEGACY)), makeExec},
    {"cuStreamGetFlags", "legacy", DO(cuStreamGetFlags(CU_STREAM_LEGACY, (unsigned *)&plan))},
    {"cuMemcpyDtoD", "legacy", DO(cuMemcpyDtoD(dev + 64, dev, 8))},
    {"cuEventElapsedTime", "event", DO(cuEventElapsedTime(&result, inside, inside))},
    {"cuEventElapsedTime", "nothing", DO(cuEventElapsedTime(&result, before, after))},
    {"cuCtxRecordEvent", "nothing", DO(cuCtxRecordEvent(ctx, after))},
    {"cuCtxWaitEvent", "nothing", DO(cuCtxWaitEvent(ctx, before))},
    {"cuMemHostRegister", "nothing", registered},
    {"cuMemHostUnregister", "nothing", DO(cuMemHostUnregister(host)), registered},
    {"cuMemAllocManaged", "nothing", managed},
    {"cuMemAdvise", "nothing", DO(cuMemAdvise(p, 4096, CU_MEM_ADVISE_SET_READ_MOSTLY, device)), managed},
    {"cuArrayCreate", "nothing", makeArray},
    {"cuArrayDestroy", "nothing", DO(cuArrayDestroy(array)), makeArray},
    {"cuTexObjectCreate", "nothing", makeTexture, makeArray},
    {"cuTexObjectDestroy", "nothing", DO(cuTexObjectDestroy(texture)), DO(makeArray() || makeTexture())},
    {"cuMemCreate", "nothing", makePhysical},
    {"cuMemRelease", "nothing", DO(cuMemRelease(physical)), makePhysical},
    {"cuMemAddressReserve", "nothing", reserve},
    {"cuMemAddressFree", "nothing", DO(cuMemAddressFree(p, page)), reserve},
    {"cuMemMap", "nothing", DO(cuMemMap(p, page, 0, physical, 0)), DO(makePhysical() || reserve())},
    {"cuMemUnmap", "nothing", DO(cuMemUnmap(p, page)), mapped},
    {"cuMemPoolCreate", "nothing", makePool},
    {"cuMemPoolDestroy", "nothing", DO(cuMemPoolDestroy(pool)), makePool},
    {"cuMemPoolTrimTo", "nothing", DO(cuMemPoolTrimTo(pool, 0)), makePool},
    {"cuDeviceGraphMemTrim", "nothing", DO(cuDeviceGraphMemTrim(0))},
    {"cuModuleLoadData", "nothing", DO(cuModuleLoadData(&module, ptx))},
    {"cuModuleUnload", "nothing", DO(cuModuleUnload(module)), DO(cuModuleLoadData(&module, ptx))},
    {"cuLibraryLoadData", "nothing", loadLibrary},
    {"cuLibraryUnload", "nothing", DO(cuLibraryUnload(library)), loadLibrary},
    {"cuCtxSetLimit", "nothing", DO(cuCtxSetLimit(CU_LIMIT_MALLOC_HEAP_SIZE, 16 << 20))},
    {"cuCtxResetPersistingL2Cache", "nothing", DO(cuCtxResetPersistingL2Cache())},
    {"cublasCreate", "nothing", blas, blas},
    {"cublasDestroy", "nothing", DO(lib("cublasDestroy_v2", handle)), blas},
    {"cublasSetStream", "nothing", DO(lib("cublasSetStream_v2", handle, s)), blas},
    {"cublasSscal", "capturing", scale, DO(blasOn(s))},
    {"cublasSscal", "legacy", scale, DO(blasOn(nullptr))},
    {"cublasSdot", "capturing", DO(dot(&result)), DO(blasOn(s))},
    {"cublasSdot", "other", DO(dot(&result)), DO(blasOn(idle))},
    {"cublasGetVector", "legacy", DO(lib("cublasGetVector", 1, 4, dev, 1, &result, 1)), blas},
    {"cublasLtCreate", "nothing", DO(lib("cublasLtCreate", &handle)), DO(lib("cublasLtCreate", &handle))},
    {"cublasLtDestroy", "nothing", DO(lib("cublasLtDestroy", handle)), DO(lib("cublasLtCreate", &handle))},
    {"cudnnCreate", "nothing", DO(lib("cudnnCreate", &handle)), DO(lib("cudnnCreate", &handle))},
    {"cudnnDestroy", "nothing", DO(lib("cudnnDestroy", handle)), DO(lib("cudnnCreate", &handle))},
    {"cufftCreate", "nothing", DO(lib("cufftCreate", &plan)), fft},
    {"cufftPlan1d", "nothing", fft, fft},
    {"cufftDestroy", "nothing", DO(lib("cufftDestroy", plan)), fft},
    {"cufftExecC2C", "capturing", transform, DO(fft() || lib("cufftSetStream", plan, s) || transform())},
    {"curandCreateGenerator", "nothing", generator, generator},
    {"curandDestroyGenerator", "nothing", DO(lib("curandDestroyGenerator", handle)), generator},
    {"curandGenerateUniform", "capturing", generate, DO(generator() || lib("curandSetStream", handle, s) || generate())},
    {"ncclCommInitAll", "nothing", communicator, communicator},
    {"ncclCommDestroy", "nothing", DO(lib("ncclCommDestroy", handle)), communicator},
    {"cuCtxCreate", "nothing", makeContext},
    {"cuCtxDestroy", "nothing", DO(cuCtxDestroy(second)), makeContext},
};

static void cell(const Row &row, int mode, bool blocking, bool other) {
  cuStreamCreate(&s, !blocking), cuStreamCreate(&idle, CU_STREAM_NON_BLOCKING);
  for (CUevent *e : {&inside, &before, &after}) cuEventCreate(e, 0), cuEventRecord(*e, idle);
  if (int failed = row.prepare ? row.prepare() : 0) fprintf(stderr, "%s: preparing gave %d\n", row.name, failed), _exit(0);
  cuCtxSynchronize();
  cuStreamBeginCapture(s, (CUstreamCaptureMode)mode), cuMemsetD8Async(dev, 0, 8, s), cuEventRecord(inside, s);
  int got;
  auto call = [&] { cuCtxSetCurrent(ctx), got = row.call(); };
  other ? std::thread(call).join() : call();
  CUgraph made;
  size_t nodes = 0;
  int end = cuStreamEndCapture(s, &made);
  if (!end) cuGraphGetNodes(made, nullptr, &nodes);
  const char *modes[] = {"global", "thread-local", "relaxed"};
  printf("%s\t%s\t%s\t%s\t%s\t%d\t%d\t%zu\n", row.name, row.on, modes[mode], blocking ? "blocking" : "non-blocking",
         other ? "other-thread" : "capturing-thread", got, end, nodes);
  fflush(stdout);
}

// Each row has a process of its own, since a call can spoil the context. Eight run at a time.
int main(int argc, char **argv) {
  puts("call\ton\tcapture_mode\tcapturing_stream\tcaller\tcall_result\tend_result\tnodes"), fflush(stdout);
  for (size_t i = 0, started = 0; i < rows.size(); i++) {
    if (argc > 1 && std::find(argv + 1, argv + argc, std::string(rows[i].name)) == argv + argc) continue;
    if (started++ >= 8) wait(nullptr);
    if (fork()) continue;
    alarm(55);
    if (cuInit(0) || cuDevicePrimaryCtxRetain(&ctx, 0) || cuCtxSetCurrent(ctx) || cuMemAlloc(&dev, 4096)) fputs("no GPU\n", stderr), _exit(1);
    for (int n = 0; n < 12; n++) cell(rows[i], n / 4, n / 2 % 2, n % 2);
    _exit(0);
  }
  while (wait(nullptr) > 0) {}
}

// The part of the CUDA driver API that PyCUDA needs, on host memory. Queued work runs only when
// the host waits for it, so a missing synchronisation shows as stale data.
#include <cuda.h>
#include <dlfcn.h>
#include <elf.h>
#include <sys/mman.h>
#include <unistd.h>

#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

struct CUctx_st {
  CUdevice device;
  size_t total_bytes, used_bytes = 0;
  std::shared_ptr<CUresult> sticky_error;  // shared by all contexts of the process
  bool kernels_queued = false;
  std::vector<std::function<void()>> queue = {};
};
struct CUmod_st { CUcontext owner; void* library; };
struct CUfunc_st {
  CUcontext owner;
  void (*run)(const unsigned* shape, const char* arguments, size_t size);
  unsigned shared_limit = 48 << 10;
};
struct CUevent_st { std::chrono::steady_clock::time_point reached; bool sleeps; };

namespace {

long setting(const char* name, long otherwise) {
  const char* text = getenv(name);
  return text ? atol(text) : otherwise;
}

struct Allocation { CUcontext owner; size_t size; };
using Allocations = std::map<CUdeviceptr, Allocation>;

constexpr size_t kPage = 65536;
constexpr int kSharedOptIn = 227 << 10;
const int device_count = setting("CUDASIM_DEVICES", 2);
size_t device_bytes = size_t(setting("CUDASIM_MEMORY_MB", 2048)) << 20;
long launches_until_fault = setting("CUDASIM_FAULT_AT_LAUNCH", 0);
long wrong_device = setting("CUDASIM_WRONG_DEVICE", -1);
long capability = setting("CUDASIM_CAPABILITY", 90);
long float64_slowdown = setting("CUDASIM_FLOAT64_SLOWDOWN", 2);
auto process_error = std::make_shared<CUresult>(CUDA_SUCCESS);
std::map<std::string, long> counts;

std::recursive_mutex lock;
Allocations device_memory, pinned_memory;
std::map<CUdevice, CUcontext> primary_contexts;
thread_local std::vector<CUcontext> context_stack;

size_t round_up(size_t n, size_t step) { return (n + step - 1) / step * step; }

const Allocation* holding(const Allocations& all, CUdeviceptr at, size_t size = 1) {
  auto after = all.upper_bound(at);
  if (after == all.begin()) return nullptr;
  const auto& [start, allocation] = *--after;
  return at + size <= start + allocation.size ? &allocation : nullptr;
}

bool owns(CUcontext context, CUdeviceptr at, size_t size) {
  const Allocation* allocation = holding(device_memory, at, size);
  return size == 0 || (allocation && allocation->owner == context);
}

bool pinned(const void* at) { return holding(pinned_memory, CUdeviceptr(at)); }

CUresult drain(CUcontext context) {
  for (auto& work : context->queue) work();
  context->queue.clear();
  context->kernels_queued = false;
  return *context->sticky_error;
}

// A wait that costs something on a real GPU, if it finds a kernel to wait for.
CUresult drain(CUcontext context, const char* cost) {
  counts[cost] += context->kernels_queued;
  return drain(context);
}

CUcontext new_context(CUdevice device) {
  ++counts["contexts"];
  return new CUctx_st{device, device_bytes, 0, process_error};
}

CUresult enqueue(CUcontext context, std::function<void()> work) {
  context->queue.push_back(work);
  return CUDA_SUCCESS;
}

template <class T, class U>
CUresult give(T* out, U value) { *out = value; return CUDA_SUCCESS; }

}  // namespace

#define LOCKED std::lock_guard guard(lock)
#define IN_CONTEXT                                                \
  LOCKED;                                                         \
  if (context_stack.empty()) return CUDA_ERROR_INVALID_CONTEXT;   \
  const CUcontext context = context_stack.back();                 \
  if (*context->sticky_error) return *context->sticky_error

// For tests in one process: contexts opened from now on are those of fresh GPUs in a fresh process.
extern "C" void cudasim_replace_gpus(long memory_mb, long wrong, long new_capability, long slowdown) {
  LOCKED;
  primary_contexts.clear();
  counts.clear();
  process_error = std::make_shared<CUresult>(CUDA_SUCCESS);
  device_bytes = size_t(memory_mb) << 20;
  wrong_device = wrong, capability = new_capability, float64_slowdown = slowdown;
}
extern "C" long cudasim_count(const char* name) { LOCKED; return counts[name]; }
extern "C" void cudasim_fault_at_launch(long launch) { LOCKED; launches_until_fault = launch; }

// Devices.
CUresult cuInit(unsigned) { return device_count ? CUDA_SUCCESS : CUDA_ERROR_NO_DEVICE; }
CUresult cuDriverGetVersion(int* out) { return give(out, CUDA_VERSION); }
CUresult cuGetErrorString(CUresult error, const char** out) {
  thread_local std::string text;
  text = "simulated driver error " + std::to_string(error);
  return give(out, text.c_str());
}
CUresult cuDeviceGetCount(int* out) { return give(out, device_count); }
CUresult cuDeviceGet(CUdevice* out, int index) {
  return index >= 0 && index < device_count ? give(out, index) : CUDA_ERROR_INVALID_DEVICE;
}
CUresult cuDeviceGetName(char* out, int size, CUdevice device) {
  snprintf(out, size, "Simulated GPU %d", device);
  return CUDA_SUCCESS;
}
CUresult cuDeviceTotalMem(size_t* out, CUdevice) { return give(out, device_bytes); }
CUresult cuDeviceComputeCapability(int* major, int* minor, CUdevice) {
  *minor = capability % 10;
  return give(major, capability / 10);
}
CUresult cuDeviceGetAttribute(int* out, CUdevice_attribute attribute, CUdevice) {
  switch (attribute) {
    case CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR: return give(out, capability / 10);
    case CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR: return give(out, capability % 10);
    case CU_DEVICE_ATTRIBUTE_SINGLE_TO_DOUBLE_PRECISION_PERF_RATIO: return give(out, float64_slowdown);
    case CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT: return give(out, 2);
    case CU_DEVICE_ATTRIBUTE_WARP_SIZE: return give(out, 32);
    case CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK: return give(out, 1024);
    case CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR: return give(out, 2048);
    case CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_X: return give(out, 0x7fffffff);
    case CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Y: return give(out, 65535);
    case CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK: return give(out, 48 << 10);
    case CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN: return give(out, kSharedOptIn);
    case CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_MULTIPROCESSOR: return give(out, 228 << 10);
    case CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE: return give(out, 50 << 20);
    default: return give(out, 0);
  }
}

// Contexts.
CUresult cuCtxPushCurrent(CUcontext context) { context_stack.push_back(context); return CUDA_SUCCESS; }
CUresult cuCtxPopCurrent(CUcontext* out) {
  if (context_stack.empty()) return CUDA_ERROR_INVALID_CONTEXT;
  if (out) *out = context_stack.back();
  context_stack.pop_back();
  return CUDA_SUCCESS;
}
CUresult cuCtxCreate(CUcontext* out, CUctxCreateParams*, unsigned, CUdevice device) {
  LOCKED;
  return cuCtxPushCurrent(*out = new_context(device));
}
CUresult cuCtxDetach(CUcontext context) {
  if (!context_stack.empty() && context_stack.back() == context) context_stack.pop_back();
  return CUDA_SUCCESS;
}
CUresult cuDevicePrimaryCtxRetain(CUcontext* out, CUdevice device) {
  LOCKED;
  if (*process_error) return *process_error;
  CUcontext& primary = primary_contexts[device];
  return give(out, primary ? primary : primary = new_context(device));
}
CUresult cuDevicePrimaryCtxRelease(CUdevice) { return CUDA_SUCCESS; }
CUresult cuCtxGetDevice(CUdevice* out) { IN_CONTEXT; return give(out, context->device); }
CUresult cuCtxSynchronize() { IN_CONTEXT; return drain(context, "spinning waits"); }

// Memory. A fresh allocation reads as NaN and ends at an unmapped page.
CUresult cuMemGetInfo(size_t* free, size_t* total) {
  IN_CONTEXT;
  *total = context->total_bytes;
  return give(free, context->total_bytes - context->used_bytes);
}
CUresult cuMemAlloc(CUdeviceptr* out, size_t size) {
  IN_CONTEXT;
  if (size == 0) return CUDA_ERROR_INVALID_VALUE;
  if (size > context->total_bytes - context->used_bytes) return CUDA_ERROR_OUT_OF_MEMORY;
  context->used_bytes += size;
  const size_t span = round_up(size, kPage);
  auto* base = (char*)mmap(nullptr, span + kPage, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  mprotect(base, span, PROT_READ | PROT_WRITE);
  memset(base, 0xff, span);
  *out = CUdeviceptr(base + span - round_up(size, 16));
  device_memory[*out] = {context, size};
  return CUDA_SUCCESS;
}
CUresult cuMemFree(CUdeviceptr at) {
  IN_CONTEXT;
  if (!device_memory.count(at)) return CUDA_ERROR_INVALID_VALUE;
  const auto [owner, size] = device_memory.extract(at).mapped();
  drain(owner, "stalled frees");
  owner->used_bytes -= size;
  munmap((char*)at + round_up(size, 16) - round_up(size, kPage), round_up(size, kPage) + kPage);
  return CUDA_SUCCESS;
}
CUresult cuMemHostAlloc(void** out, size_t size, unsigned) {
  IN_CONTEXT;
  *out = memset(aligned_alloc(4096, round_up(size + 1, 4096)), 0xff, size);
  pinned_memory[CUdeviceptr(*out)] = {context, size};
  return CUDA_SUCCESS;
}
CUresult cuMemFreeHost(void* at) {
  IN_CONTEXT;
  drain(context, "stalled frees");
  pinned_memory.erase(CUdeviceptr(at));
  free(at);
  return CUDA_SUCCESS;
}
CUresult cuMemcpyHtoDAsync(CUdeviceptr to, const void* from, size_t size, CUstream) {
  IN_CONTEXT;
  if (!owns(context, to, size)) return CUDA_ERROR_INVALID_VALUE;
  enqueue(context, [=] { memcpy((void*)to, from, size); });
  return pinned(from) ? CUDA_SUCCESS : drain(context);
}
CUresult cuMemcpyDtoHAsync(void* to, CUdeviceptr from, size_t size, CUstream) {
  IN_CONTEXT;
  if (!owns(context, from, size)) return CUDA_ERROR_INVALID_VALUE;
  enqueue(context, [=] {
    memcpy(to, (void*)from, size);
    if (context->device == wrong_device && size >= 2) ((char*)to)[size - 2] ^= 0x40;
  });
  return pinned(to) ? CUDA_SUCCESS : drain(context);
}
CUresult cuMemcpyDtoDAsync(CUdeviceptr to, CUdeviceptr from, size_t size, CUstream) {
  IN_CONTEXT;
  if (!owns(context, from, size) || !owns(context, to, size)) return CUDA_ERROR_INVALID_VALUE;
  return enqueue(context, [=] { memmove((void*)to, (void*)from, size); });
}
CUresult cuMemsetD32Async(CUdeviceptr to, unsigned word, size_t count, CUstream) {
  IN_CONTEXT;
  if (!owns(context, to, count * 4)) return CUDA_ERROR_INVALID_VALUE;
  return enqueue(context, [=] { std::fill_n((unsigned*)to, count, word); });
}
CUresult cuMemsetD8Async(CUdeviceptr to, unsigned char byte, size_t count, CUstream) {
  IN_CONTEXT;
  if (!owns(context, to, count)) return CUDA_ERROR_INVALID_VALUE;
  return enqueue(context, [=] { memset((void*)to, byte, count); });
}
static CUresult then_wait(CUresult queued) { return queued ? queued : cuCtxSynchronize(); }
CUresult cuMemcpyHtoD(CUdeviceptr to, const void* from, size_t n) { return then_wait(cuMemcpyHtoDAsync(to, from, n, 0)); }
CUresult cuMemcpyDtoH(void* to, CUdeviceptr from, size_t n) { return then_wait(cuMemcpyDtoHAsync(to, from, n, 0)); }
CUresult cuMemcpyDtoD(CUdeviceptr to, CUdeviceptr from, size_t n) { return cuMemcpyDtoDAsync(to, from, n, 0); }
CUresult cuMemsetD32(CUdeviceptr to, unsigned word, size_t n) { return cuMemsetD32Async(to, word, n, 0); }
CUresult cuMemsetD8(CUdeviceptr to, unsigned char byte, size_t n) { return cuMemsetD8Async(to, byte, n, 0); }

// Streams and events. A context's streams share one queue.
CUresult cuStreamCreate(CUstream* out, unsigned) { IN_CONTEXT; return give(out, (CUstream)malloc(1)); }
CUresult cuStreamDestroy(CUstream stream) { free(stream); return CUDA_SUCCESS; }
CUresult cuStreamSynchronize(CUstream) { return cuCtxSynchronize(); }
CUresult cuStreamQuery(CUstream) { return cuCtxSynchronize(); }
CUresult cuStreamWaitEvent(CUstream, CUevent, unsigned) { IN_CONTEXT; return CUDA_SUCCESS; }
CUresult cuEventCreate(CUevent* out, unsigned flags) {
  IN_CONTEXT;
  return give(out, new CUevent_st{{}, bool(flags & CU_EVENT_BLOCKING_SYNC)});
}
CUresult cuEventDestroy(CUevent event) { IN_CONTEXT; drain(context); delete event; return CUDA_SUCCESS; }
CUresult cuEventRecord(CUevent event, CUstream) {
  IN_CONTEXT;
  return enqueue(context, [=] { event->reached = std::chrono::steady_clock::now(); });
}
CUresult cuEventSynchronize(CUevent event) {
  IN_CONTEXT;
  return event->sleeps ? drain(context) : cuCtxSynchronize();
}
CUresult cuEventQuery(CUevent) { return cuCtxSynchronize(); }
CUresult cuEventElapsedTime(float* out, CUevent start, CUevent end) {
  return give(out, std::chrono::duration<float, std::milli>(end->reached - start->reached).count());
}

// Modules. An image is the shared library that bin/nvcc wrote.
CUresult cuModuleLoadDataEx(CUmodule* out, const void* image, unsigned options, CUjit_option* keys, void** values) {
  IN_CONTEXT;
  for (unsigned i = 0; i < options; ++i)
    if (keys[i] == CU_JIT_INFO_LOG_BUFFER_SIZE_BYTES || keys[i] == CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES) values[i] = 0;
  const auto* elf = (const Elf64_Ehdr*)image;
  if (memcmp(elf->e_ident, ELFMAG, SELFMAG)) return CUDA_ERROR_INVALID_IMAGE;
  const int file = memfd_create("module", MFD_CLOEXEC);  // Stays open: its number is the library's name.
  if (write(file, image, elf->e_shoff + elf->e_shnum * elf->e_shentsize) < 0) return CUDA_ERROR_UNKNOWN;
  void* library = dlopen(("/proc/self/fd/" + std::to_string(file)).c_str(), RTLD_NOW);
  const auto* target = library ? (const int*)dlsym(library, "cudasim_target") : nullptr;
  if (!target) return CUDA_ERROR_INVALID_IMAGE;
  const int built_for = target[0], is_ptx = target[1];
  if (built_for > capability || (!is_ptx && built_for / 10 != capability / 10)) return CUDA_ERROR_NO_BINARY_FOR_GPU;
  return give(out, new CUmod_st{context, library});
}
CUresult cuModuleUnload(CUmodule module) { delete module; return CUDA_SUCCESS; }
CUresult cuModuleGetFunction(CUfunction* out, CUmodule module, const char* name) {
  void* entry = dlsym(module->library, (std::string("cudasim_launch_") + name).c_str());
  return entry ? give(out, new CUfunc_st{module->owner, decltype(CUfunc_st::run)(entry)}) : CUDA_ERROR_NOT_FOUND;
}
CUresult cuFuncGetAttribute(int* out, CUfunction_attribute attribute, CUfunction) {
  return give(out, attribute == CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK ? 1024 : 0);
}
CUresult cuFuncSetAttribute(CUfunction function, CUfunction_attribute attribute, int value) {
  if (attribute != CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES) return CUDA_SUCCESS;
  return value <= kSharedOptIn ? give(&function->shared_limit, value) : CUDA_ERROR_INVALID_VALUE;
}
CUresult cuFuncSetCacheConfig(CUfunction, CUfunc_cache) { return CUDA_SUCCESS; }
CUresult cuFuncSetBlockShape(CUfunction, int, int, int) { return CUDA_SUCCESS; }

CUresult cuLaunchKernel(CUfunction function, unsigned gx, unsigned gy, unsigned gz, unsigned bx, unsigned by,
                        unsigned bz, unsigned shared, CUstream, void**, void** extra) {
  IN_CONTEXT;
  if (function->owner != context) return CUDA_ERROR_INVALID_HANDLE;
  const bool empty = !gx || !gy || !gz || !bx || !by || !bz;
  if (empty || gy > 65535 || gz > 65535 || bx * by * bz > 1024 || shared > function->shared_limit)
    return CUDA_ERROR_INVALID_VALUE;

  const std::vector<unsigned> shape = {gx, gy, gz, bx, by, bz, shared};
  const std::string arguments((const char*)extra[1], *(size_t*)extra[3]);
  context->kernels_queued = true;
  ++counts["launches"];
  bool faults = --launches_until_fault == 0;
  for (size_t at = 0; at + 8 <= arguments.size(); at += 8) {
    const Allocation* target = holding(device_memory, *(const CUdeviceptr*)&arguments[at]);
    faults |= target && target->owner != context;
  }
  if (faults) return enqueue(context, [=] { *context->sticky_error = CUDA_ERROR_ILLEGAL_ADDRESS; });
  return enqueue(context, [=] { function->run(shape.data(), arguments.data(), arguments.size()); });
}

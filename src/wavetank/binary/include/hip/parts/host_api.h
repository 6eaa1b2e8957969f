// Declarations that let a file keep its host code. That code is parsed, but never compiled or run.
#pragma once
#include <hip/parts/workgroup.h>

enum hipError_t { hipSuccess };
enum hipMemcpyKind {
  hipMemcpyHostToHost,
  hipMemcpyHostToDevice,
  hipMemcpyDeviceToHost,
  hipMemcpyDeviceToDevice,
  hipMemcpyDefault
};
typedef struct ihipStream_t *hipStream_t;
typedef struct ihipEvent_t *hipEvent_t;
struct hipDeviceProp_t {
  char name[256], gcnArchName[256];
  size_t totalGlobalMem, sharedMemPerBlock;
  int major, minor, warpSize, multiProcessorCount, maxThreadsPerBlock, clockRate;
};

#define __WT_DEFINE(name) template <class... Arguments> hipError_t name(Arguments &&...);
__WT_DEFINE(hipMalloc) __WT_DEFINE(hipMallocManaged) __WT_DEFINE(hipHostMalloc) __WT_DEFINE(hipFree)
__WT_DEFINE(hipHostFree) __WT_DEFINE(hipMemcpy) __WT_DEFINE(hipMemcpyAsync) __WT_DEFINE(hipMemcpyToSymbol)
__WT_DEFINE(hipMemcpyFromSymbol) __WT_DEFINE(hipMemset) __WT_DEFINE(hipMemsetAsync)
__WT_DEFINE(hipGetDevice) __WT_DEFINE(hipSetDevice) __WT_DEFINE(hipGetDeviceCount) __WT_DEFINE(hipGetDeviceProperties)
__WT_DEFINE(hipDeviceSynchronize) __WT_DEFINE(hipDeviceReset) __WT_DEFINE(hipGetLastError)
__WT_DEFINE(hipPeekAtLastError) __WT_DEFINE(hipStreamCreate) __WT_DEFINE(hipStreamSynchronize)
__WT_DEFINE(hipStreamDestroy) __WT_DEFINE(hipEventCreate) __WT_DEFINE(hipEventRecord) __WT_DEFINE(hipEventSynchronize)
__WT_DEFINE(hipEventElapsedTime) __WT_DEFINE(hipEventDestroy)
#undef __WT_DEFINE
const char *hipGetErrorString(hipError_t);
const char *hipGetErrorName(hipError_t);

// What the compiler turns <<<...>>> into.
extern "C" hipError_t __hipPushCallConfiguration(dim3 grid, dim3 block, size_t lds = 0, hipStream_t = nullptr);
extern "C" hipError_t hipLaunchKernel(const void *, dim3 grid, dim3 block, void **, size_t lds, hipStream_t);

#define hipLaunchKernelGGL(kernel, grid, block, lds, stream, ...) kernel<<<grid, block, lds, stream>>>(__VA_ARGS__)
#define hipStreamDefault 0
#define HIP_SYMBOL(name) name

// The C++ forms of host functions, which take a pointer of any type, a variable itself, or a kernel itself.
#pragma once
#include <hip/parts/host_calls.h>

#define __WT_FORWARD inline __attribute__((always_inline)) __WT_NO_DEBUG hipError_t // a finding has the caller's line

template <class T> __WT_FORWARD hipMalloc(T **out, size_t size) { return hipMalloc((void **)out, size); }
template <class T> __WT_FORWARD hipMallocHost(T **out, size_t size) { return hipMallocHost((void **)out, size); }
template <class T> __WT_FORWARD hipHostMalloc(T **out, size_t size, unsigned flags = hipHostMallocDefault) {
  return hipHostMalloc((void **)out, size, flags);
}
template <class T> __WT_FORWARD hipHostAlloc(T **out, size_t size, unsigned flags = hipHostAllocDefault) {
  return hipHostAlloc((void **)out, size, flags);
}
template <class T> __WT_FORWARD hipMallocManaged(T **out, size_t size, unsigned flags = hipMemAttachGlobal) {
  return hipMallocManaged((void **)out, size, flags);
}
template <class T> __WT_FORWARD hipMallocPitch(T **out, size_t *pitch, size_t width, size_t height) {
  return hipMallocPitch((void **)out, pitch, width, height);
}
template <class T> __WT_FORWARD hipMallocAsync(T **out, size_t size, hipStream_t stream) {
  return hipMallocAsync((void **)out, size, stream);
}
template <class T> __WT_FORWARD hipMallocAsync(T **out, size_t size, hipMemPool_t pool, hipStream_t stream) {
  return hipMallocFromPoolAsync((void **)out, size, pool, stream);
}
template <class T> __WT_FORWARD hipMallocFromPoolAsync(T **out, size_t size, hipMemPool_t pool, hipStream_t stream) {
  return hipMallocFromPoolAsync((void **)out, size, pool, stream);
}

template <class T> __WT_FORWARD hipGetSymbolAddress(void **out, const T &symbol) {
  return hipGetSymbolAddress(out, (const void *)&symbol);
}
template <class T> __WT_FORWARD hipGetSymbolSize(size_t *out, const T &symbol) {
  return hipGetSymbolSize(out, (const void *)&symbol);
}
template <class T>
__WT_FORWARD hipMemcpyToSymbol(const T &symbol, const void *from, size_t size, size_t offset = 0,
                               hipMemcpyKind kind = hipMemcpyHostToDevice) {
  return hipMemcpyToSymbol((const void *)&symbol, from, size, offset, kind);
}
template <class T>
__WT_FORWARD hipMemcpyToSymbolAsync(const T &symbol, const void *from, size_t size, size_t offset, hipMemcpyKind kind,
                                    hipStream_t stream = nullptr) {
  return hipMemcpyToSymbolAsync((const void *)&symbol, from, size, offset, kind, stream);
}
template <class T>
__WT_FORWARD hipMemcpyFromSymbol(void *to, const T &symbol, size_t size, size_t offset = 0,
                                 hipMemcpyKind kind = hipMemcpyDeviceToHost) {
  return hipMemcpyFromSymbol(to, (const void *)&symbol, size, offset, kind);
}
template <class T>
__WT_FORWARD hipMemcpyFromSymbolAsync(void *to, const T &symbol, size_t size, size_t offset, hipMemcpyKind kind,
                                      hipStream_t stream = nullptr) {
  return hipMemcpyFromSymbolAsync(to, (const void *)&symbol, size, offset, kind, stream);
}

template <class Kernel>
__WT_FORWARD hipLaunchCooperativeKernel(Kernel kernel, dim3 grid, dim3 block, void **arguments, unsigned lds,
                                        hipStream_t stream) {
  return hipLaunchCooperativeKernel((const void *)kernel, grid, block, arguments, lds, stream);
}

// The addresses of a kernel's arguments, each converted to its parameter's type. They last to the end of the call.
template <class... Parameters> struct __wt_arguments {
  void *addresses[sizeof...(Parameters) + 1];
  __wt_arguments(const Parameters &...values) : addresses{(void *)&values...} {}
  operator void **() { return addresses; }
};
template <class... Parameters, class... Values>
__WT_FORWARD hipLaunchKernelEx(const hipLaunchConfig_t *configuration, void (*kernel)(Parameters...),
                               Values &&...values) {
  return hipLaunchKernelExC(configuration, (const void *)kernel, __wt_arguments<Parameters...>(values...));
}

template <class Kernel>
__WT_FORWARD hipOccupancyMaxActiveBlocksPerMultiprocessor(int *out, Kernel kernel, int block, size_t lds) {
  return hipOccupancyMaxActiveBlocksPerMultiprocessor(out, (const void *)kernel, block, lds);
}
template <class Kernel>
__WT_FORWARD hipOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(int *out, Kernel kernel, int block, size_t lds,
                                                                   unsigned flags) {
  return hipOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(out, (const void *)kernel, block, lds, flags);
}
template <class Kernel>
__WT_FORWARD hipOccupancyAvailableDynamicSMemPerBlock(size_t *out, Kernel kernel, int blocks, int block) {
  return hipOccupancyAvailableDynamicSMemPerBlock(out, (const void *)kernel, blocks, block);
}
template <class Kernel>
__WT_FORWARD hipOccupancyMaxPotentialBlockSize(int *grid, int *block, Kernel kernel, size_t lds = 0, int limit = 0) {
  return hipOccupancyMaxPotentialBlockSize(grid, block, (const void *)kernel, lds, limit);
}
template <class Kernel>
__WT_FORWARD hipOccupancyMaxPotentialBlockSizeWithFlags(int *grid, int *block, Kernel kernel, size_t lds = 0,
                                                        int limit = 0, unsigned = 0) {
  return hipOccupancyMaxPotentialBlockSize(grid, block, (const void *)kernel, lds, limit);
}

// The largest block with which most threads are resident, where a block's LDS depends on its size.
template <class LdsOfBlock, class Kernel>
hipError_t hipOccupancyMaxPotentialBlockSizeVariableSMem(int *grid, int *block, Kernel kernel, LdsOfBlock lds_of,
                                                         int limit = 0) {
  hipFuncAttributes function;
  hipDeviceProp_t device;
  int number;
  hipError_t error = grid && block ? hipFuncGetAttributes(&function, (const void *)kernel) : hipErrorInvalidValue;
  if (error || (error = hipGetDevice(&number)) || (error = hipGetDeviceProperties(&device, number))) return error;
  int size = limit && limit < function.maxThreadsPerBlock ? limit : function.maxThreadsPerBlock, blocks;
  for (*grid = *block = 0; size > 0; size = (size - 1) / device.warpSize * device.warpSize) {
    if ((error = hipOccupancyMaxActiveBlocksPerMultiprocessor(&blocks, kernel, size, lds_of(size)))) return error;
    if (size * blocks * device.multiProcessorCount > *block * *grid)
      *block = size, *grid = blocks * device.multiProcessorCount;
  }
  return hipSuccess;
}
template <class LdsOfBlock, class Kernel>
__WT_FORWARD hipOccupancyMaxPotentialBlockSizeVariableSMemWithFlags(int *grid, int *block, Kernel kernel,
                                                                    LdsOfBlock lds_of, int limit = 0, unsigned = 0) {
  return hipOccupancyMaxPotentialBlockSizeVariableSMem(grid, block, kernel, lds_of, limit);
}

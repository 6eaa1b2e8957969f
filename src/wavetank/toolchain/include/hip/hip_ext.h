// AMD's launches that record an event before and after the kernel.
#pragma once
#include <hip/hip_runtime.h>

#if defined(__cplusplus) && defined(__WT_ALL_CALLS)
template <class... Parameters, class... Values>
inline __attribute__((always_inline)) __WT_NO_DEBUG void hipExtLaunchKernelGGL(
    void (*kernel)(Parameters...), dim3 grid, dim3 block, uint32_t lds, hipStream_t stream, hipEvent_t start,
    hipEvent_t stop, uint32_t flags, Values... values) {
  hipExtLaunchKernel((const void *)kernel, grid, block, __wt_arguments<Parameters...>(values...), lds, stream, start,
                     stop, flags);
}
#endif

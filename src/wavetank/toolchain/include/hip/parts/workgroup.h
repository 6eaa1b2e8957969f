// A thread's place in the grid, barriers and fences.
#pragma once
#include <hip/parts/device_runtime.h>
#include <hip/parts/dim3.h>

#define __WT_THREAD_INDEX(axis) __builtin_amdgcn_workitem_id_##axis()
#define __WT_BLOCK_INDEX(axis) __builtin_amdgcn_workgroup_id_##axis()
#define __WT_BLOCK_SIZE(axis) __builtin_amdgcn_workgroup_size_##axis()
// The dispatch packet, which every code object version has, counts threads.
#define __WT_GRID_SIZE(axis) __builtin_amdgcn_grid_size_##axis() / __WT_BLOCK_SIZE(axis)

#define __WT_AXIS(axis, VALUE)                          \
  __declspec(property(get = get_##axis)) unsigned axis; \
  __WT_INLINE unsigned get_##axis() { return VALUE(axis); }
#define __WT_DEFINE(name, VALUE)                                                 \
  struct __wt_##name {                                                           \
    __WT_AXIS(x, VALUE) __WT_AXIS(y, VALUE) __WT_AXIS(z, VALUE)                  \
    __device__ operator dim3() const { return dim3(get_x(), get_y(), get_z()); } \
    __device__ operator uint3() const { return {get_x(), get_y(), get_z()}; }    \
  };                                                                             \
  static constexpr __wt_##name name{};
__WT_DEFINE(threadIdx, __WT_THREAD_INDEX)
__WT_DEFINE(blockIdx, __WT_BLOCK_INDEX)
__WT_DEFINE(blockDim, __WT_BLOCK_SIZE)
__WT_DEFINE(gridDim, __WT_GRID_SIZE)
#undef __WT_DEFINE

#define hipThreadIdx_x threadIdx.x
#define hipThreadIdx_y threadIdx.y
#define hipThreadIdx_z threadIdx.z
#define hipBlockIdx_x blockIdx.x
#define hipBlockIdx_y blockIdx.y
#define hipBlockIdx_z blockIdx.z
#define hipBlockDim_x blockDim.x
#define hipBlockDim_y blockDim.y
#define hipBlockDim_z blockDim.z
#define hipGridDim_x gridDim.x
#define hipGridDim_y gridDim.y
#define hipGridDim_z gridDim.z

__WT_INLINE void __threadfence_block() { __builtin_amdgcn_fence(__ATOMIC_SEQ_CST, "workgroup"); }
__WT_INLINE void __threadfence() { __WT_FENCE("agent"); }
__WT_INLINE void __threadfence_system() { __WT_FENCE(""); }

__WT_INLINE void __syncthreads() {
  __builtin_amdgcn_fence(__ATOMIC_RELEASE, "workgroup");
  __builtin_amdgcn_s_barrier();
  __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "workgroup");
}

__WT_INLINE int __syncthreads_count(int predicate) {
  __shared__ int count;
  if ((threadIdx.x | threadIdx.y | threadIdx.z) == 0) count = 0;
  __syncthreads();
  if (predicate) __scoped_atomic_fetch_add(&count, 1, __ATOMIC_RELAXED, __MEMORY_SCOPE_WRKGRP);
  __syncthreads();
  int total = count;
  __syncthreads();  // the next call must not clear it before every wave has read it
  return total;
}
__WT_INLINE int __syncthreads_or(int predicate) { return __syncthreads_count(predicate) != 0; }
__WT_INLINE int __syncthreads_and(int predicate) { return __syncthreads_count(!predicate) == 0; }

__WT_INLINE long long clock64() { return __builtin_readcyclecounter(); }
__WT_INLINE long long clock() { return clock64(); }
__WT_INLINE long long __clock64() { return clock64(); }
__WT_INLINE long long __clock() { return clock64(); }
__WT_INLINE long long wall_clock64() { return __builtin_readsteadycounter(); }

// CUDA's loads with a hint for the cache.
#define __WT_DEFINE(name) \
  template <class T> __WT_INLINE T name(const T *address) { return *address; }
__WT_DEFINE(__ldg) __WT_DEFINE(__ldca) __WT_DEFINE(__ldcg) __WT_DEFINE(__ldcs)
#undef __WT_DEFINE

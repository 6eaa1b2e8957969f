// HIP's host functions, which the shim library of wavetank exec answers. Any C or C++ compiler can read this.
#pragma once
#include <hip/hip_common.h>
#include <hip/hip_version.h>
#include <hip/parts/host_calls.h>
#if defined(__cplusplus) && defined(__WT_ALL_CALLS)
#include <hip/parts/host_overloads.h>
#endif

#define HIP_SYMBOL(name) name

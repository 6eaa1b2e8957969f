// The HIP language for kernels, and the host functions. Every .hip file gets this header, whether it asks or not.
#pragma once
#include <hip/parts/cxx_library.h>

#include <float.h>
#include <limits.h>

#include <hip/hip_runtime_api.h>
#include <hip/library_types.h>

#ifdef __HIP__
#include <hip/parts/atomics.h>
#include <hip/parts/bits.h>
#include <hip/parts/conversions.h>
#include <hip/parts/wave.h>
#include <hip/parts/workgroup.h>
#endif

// This comes last, since the standard headers take into namespace std the functions that are declared by then.
#include <hip/parts/built_in.h>

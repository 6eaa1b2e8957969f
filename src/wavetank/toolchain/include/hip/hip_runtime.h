// The HIP language for kernels, and the host functions. Every .hip file gets this header, whether it asks or not.
#pragma once
#include <hip/parts/cxx_library.h>

#include <assert.h>
#include <float.h>
#include <limits.h>

#include <hip/hip_runtime_api.h>

#ifdef __HIP__
#include <hip/parts/atomics.h>
#include <hip/parts/bits.h>
#include <hip/parts/device_runtime.h>
#include <hip/parts/math.h>
#include <hip/parts/printf.h>
#include <hip/parts/wave.h>
#include <hip/parts/workgroup.h>
#endif

// ROCm's header brings these in, and host code relies on that. They are slow, so a source is first tried without.
#ifdef __WT_HOST_CODE
#include <algorithm>
#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#endif

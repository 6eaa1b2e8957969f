// What hipcc gives a file that includes no header of HIP's: the keywords, and the C library for kernels.
#pragma once
#include <hip/parts/cxx_library.h>

#include <assert.h>
#include <limits.h>

#ifdef __HIP__
#include <hip/parts/heap.h>
#include <hip/parts/math.h>
#include <hip/parts/printf.h>
#endif

// These are slow to parse, so a source is first tried without them.
#ifdef __WT_HOST_CODE
#include <hip/parts/rare_math.h>
// ROCm's header brings these in, and host code relies on that.
#include <algorithm>
#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <limits>
#include <new>
#include <tuple>
#include <utility>
#ifdef __GLIBCXX__ // libc++'s is much slower, and brings names such as std::stack with it
#include <complex>
#endif
#elif !defined(__HIP__)
#include <math.h>
#include <stdlib.h>
#include <string.h>
#endif

// Half precision. The scalar is the compiler's own type, so its operators and the matrix builtins just work.
#pragma once
#include <hip/parts/narrow_float.h>

typedef _Float16 __half, half;
typedef HIP_vector_type<_Float16, 2> __half2, half2;

__WT_NARROW_FLOAT(__half, __half2, half)

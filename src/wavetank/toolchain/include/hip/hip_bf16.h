// bfloat16. The scalar is the compiler's own type, so its operators and the matrix builtins just work.
#pragma once
#include <hip/parts/narrow_float.h>

typedef __bf16 __hip_bfloat16;
typedef HIP_vector_type<__bf16, 2> __hip_bfloat162;

__WT_NARROW_FLOAT(__hip_bfloat16, __hip_bfloat162, bfloat16)

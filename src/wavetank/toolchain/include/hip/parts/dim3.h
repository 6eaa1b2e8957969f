// The shape of a grid or a block.
#pragma once
#include <hip/parts/language.h>
#ifdef __cplusplus
#include <hip/parts/vectors.h>
#endif

typedef struct dim3 {
  unsigned x, y, z;
#ifdef __cplusplus
  __WT_ANYWHERE constexpr dim3(unsigned x = 1, unsigned y = 1, unsigned z = 1) : x(x), y(y), z(z) {}
  __WT_ANYWHERE constexpr dim3(uint3 v) : x(v.x), y(v.y), z(v.z) {}
#endif
} dim3;

#include "physics.h"

__device__ int calls;
__constant__ int gravity;
static __device__ int secret = 5;  // main.cpp has one too

__device__ int fall(int height) {
  atomicAdd(&calls, 1);
  return SCALE * height - gravity - DRAG;
}

int secret_of_physics() {
  int value = 0;
  return hipMemcpyFromSymbol(&value, HIP_SYMBOL(secret), sizeof value) == hipSuccess ? value : -1;
}

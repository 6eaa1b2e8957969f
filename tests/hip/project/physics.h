#pragma once
#include <hip/hip_runtime.h>

constexpr int DRAG = 1;
extern __device__ int calls;
extern __constant__ int gravity;
__device__ int fall(int height);
int secret_of_physics();

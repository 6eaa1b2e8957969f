#pragma once
#define __global__ __attribute__((global))
#define __device__ __attribute__((device))

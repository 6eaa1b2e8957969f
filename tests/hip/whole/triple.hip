static __device__ int own = 3;

static __global__ void scale(float *data) { data[threadIdx.x] *= own; }

void triple(float *data, int count) { hipLaunchKernelGGL(scale, 1, count, 0, 0, data); }

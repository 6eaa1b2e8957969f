// An extension as torch's users write them: it takes data_ptr() and a stream's handle.
#include <hip/hip_runtime.h>

__global__ void doubled(float *out, const float *in, int count) {
  int index = blockIdx.x * 64 + threadIdx.x;
  if (index < count) out[index] = 2 * in[index];
}

extern "C" int twice(float *out, const float *in, int count, hipStream_t stream) {
  doubled<<<(count + 63) / 64, 64, 0, stream>>>(out, in, count);
  return hipGetLastError();
}

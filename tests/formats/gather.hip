// The kernel of the stored files. The host sets `offset`, and the array is reached only through a stored pointer.
__device__ int offset;

extern "C" __global__ void gather(int **rows, int *out) {
  unsigned item = blockIdx.x * blockDim.x + threadIdx.x;
  out[item] = rows[0][32 * item] + offset;
}

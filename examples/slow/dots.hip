// out[i][j] is the dot product of a[i] and b[j], which have 32 elements. A workgroup of 32 x 32 takes one tile of it.
__global__ void dots(const float *a, const float *b, float *out, int n) {
  __shared__ float rows[32][32], columns[32][32];
  int x = threadIdx.x, y = threadIdx.y, left = blockIdx.x * 32, top = blockIdx.y * 32;
  rows[y][x] = a[(top + y) * 32 + x];
  columns[y][x] = b[(left + y) * 32 + x];
  __syncthreads();
  float sum = 0;
  for (int k = 0; k < 32; k++) sum += rows[y][k] * columns[x][k];
  out[(top + y) * n + left + x] = sum;
}

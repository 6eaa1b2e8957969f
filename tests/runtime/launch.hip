// Kernels that use each part of the launch ABI.
__device__ unsigned flat(dim3 at, dim3 size) { return (at.z * size.y + at.y) * size.x + at.x; }

__global__ void indices(uint3 *out) {
  dim3 item(threadIdx.x, threadIdx.y, threadIdx.z), items(blockDim.x, blockDim.y, blockDim.z);
  dim3 group(blockIdx.x, blockIdx.y, blockIdx.z), groups(gridDim.x, gridDim.y, gridDim.z);
  out += 3 * (flat(group, groups) * items.x * items.y * items.z + flat(item, items));
  out[0] = make_uint3(item.x, item.y, item.z);
  out[1] = make_uint3(group.x, group.y, group.z);
  out[2] = make_uint3(groups.z, items.z, __popcll(__ballot(1)));
}

__global__ void both_kinds_of_lds(unsigned *out, unsigned last) {
  __shared__ unsigned fixed[101];
  extern __shared__ unsigned dynamic[];
  fixed[threadIdx.x] = blockIdx.x * 1000 + threadIdx.x;
  dynamic[last - threadIdx.x] = threadIdx.x << 16;
  __syncthreads();
  out[blockIdx.x * 101 + threadIdx.x] = fixed[100 - threadIdx.x] + dynamic[last - 100 + threadIdx.x];
}

__attribute__((noinline)) __device__ void fill(unsigned *to, unsigned count, unsigned value) {
  for (unsigned i = 0; i < count; i++) to[i] = value + i;
}

// One function is given generic pointers into scratch, LDS and global memory.
__global__ void address_spaces(unsigned *out) {
  __shared__ unsigned shared[100][2];
  unsigned own[300], id = blockIdx.x * 100 + threadIdx.x;
  fill(own, 300, id * 1000);
  fill(shared[threadIdx.x], 2, id * 10);
  __syncthreads();
  fill(out + id, 1, own[id] + shared[99 - threadIdx.x][1]);
}

__attribute__((noinline)) __device__ unsigned fibonacci(unsigned n) {
  return n < 2 ? n : fibonacci(n - 1) + fibonacci(n - 2);
}
__attribute__((noinline)) __device__ unsigned own_index(unsigned n) { return blockIdx.x * blockDim.x + threadIdx.x + n; }
__device__ unsigned (*functions[])(unsigned) = {fibonacci, own_index};

__global__ void calls(unsigned *out) {
  out[blockIdx.x * blockDim.x + threadIdx.x] = functions[threadIdx.x % 2](threadIdx.x % 11);
}

__device__ unsigned launches, table[4] = {1, 2, 3, 4};
__device__ unsigned *into_table = &table[2];
__constant__ unsigned scale = 10;

__global__ void globals(unsigned *out) {
  out[0] = ++launches;
  out[1] = *into_table * scale;
}

__global__ void halve(float *x) { x[threadIdx.x] *= 0.5f; }

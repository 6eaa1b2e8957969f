__global__ void count(unsigned *counter, unsigned long *wide, float *real, unsigned *tickets) {
  tickets[atomicAdd(counter, 1)] += 1;
  atomicAdd(wide, 1ul << 31);
  atomicAdd(real, 1.0f);
}

// The total is only right if the lock keeps other workgroups out.
__global__ void locked(unsigned *lock, volatile unsigned *total) {
  while (atomicCAS(lock, 0, 1)) {}
  __threadfence();
  *total = *total + 1;
  __threadfence();
  atomicExch(lock, 0);
}

enum Polling { VOLATILE, ACQUIRE, ATOMIC, SLEEPING };

__device__ void await(unsigned *flag, unsigned least, Polling polling) {
  if (polling == VOLATILE) while (*(volatile unsigned *)flag < least) {}
  if (polling == ACQUIRE) while (__hip_atomic_load(flag, __ATOMIC_ACQUIRE, __HIP_MEMORY_SCOPE_AGENT) < least) {}
  if (polling == ATOMIC) while (atomicCAS(flag, ~0u, 0) < least) {}
  if (polling == SLEEPING) while (*(volatile unsigned *)flag < least) __builtin_amdgcn_s_sleep(1);
}

// As in Stream-K, each workgroup needs the partial sums of the next. Its other waves stand at a barrier meanwhile.
__global__ void chain(unsigned *flags, unsigned *sums, Polling polling) {
  bool last = blockIdx.x + 1 == gridDim.x;
  if (threadIdx.x == 0 && !last) await(&flags[blockIdx.x + 1], 1, polling);
  __syncthreads();
  __threadfence();
  unsigned at = blockIdx.x * blockDim.x + threadIdx.x;
  sums[at] = threadIdx.x + (last ? 0 : sums[at + blockDim.x]);
  __threadfence();
  __syncthreads();
  if (threadIdx.x == 0) atomicExch(&flags[blockIdx.x], 1);
}

__global__ void grid_barriers(unsigned *arrived, volatile unsigned *values, unsigned rounds) {
  for (unsigned round = 0; round < rounds; round++) {
    values[(round + 1) * gridDim.x + blockIdx.x] = values[round * gridDim.x + (blockIdx.x + 1) % gridDim.x];
    __threadfence();
    atomicAdd(arrived, 1);
    await(arrived, (round + 1) * gridDim.x, ACQUIRE);
  }
}

__global__ void first_wave_awaits_last(unsigned *out) {
  __shared__ volatile unsigned flag;
  if (threadIdx.x == 0) flag = 0;
  __syncthreads();
  if (threadIdx.x == 0) {
    while (!flag) {}
    out[blockIdx.x] = flag;
  }
  if (threadIdx.x == blockDim.x - 1) flag = blockIdx.x + 1;
}

__global__ void scramble(unsigned *x, unsigned rounds) {
  __shared__ unsigned shared[128];
  unsigned value = x[blockIdx.x * 128 + threadIdx.x];
  for (unsigned round = 0; round < rounds; round++) {
    shared[threadIdx.x] = value;
    __syncthreads();
    value = value * 1664525 + shared[127 - threadIdx.x];
    __syncthreads();
  }
  x[blockIdx.x * 128 + threadIdx.x] = value;
}

__global__ void read_unwritten(unsigned *out, unsigned index) {
  __shared__ volatile unsigned shared[64];
  out[blockIdx.x] = shared[index];
  shared[index] = blockIdx.x + 1;
}

#define KERNEL extern "C" __global__ void

// Races that a GPU always wins, since one side comes a trip to memory later than the other.

KERNEL overwrite_lds(int *out, const int *in) {
  __shared__ volatile int shared;
  if (threadIdx.x == 0) shared = 7;
  __syncthreads();
  out[threadIdx.x] = shared;
  int later = ((const volatile int *)in)[threadIdx.x];
  if (threadIdx.x % 32 == 0) shared = later;
}

KERNEL read_lds_late(int *out, const volatile int *in) {
  __shared__ volatile int shared;
  if (threadIdx.x == blockDim.x - 1) shared = 7;
  int index = in[in[threadIdx.x]];
  out[index + threadIdx.x] = (&shared)[index];
}

KERNEL divide_by_the_first(int *values) {
  int first = values[0], at = blockIdx.x * blockDim.x + threadIdx.x;
  values[at] = values[at] / first;
}

// Each workgroup clears one sum, works, and then adds to them all.
KERNEL split_sum(int *sums, const volatile int *in, int rounds) {
  if (threadIdx.x == 0) sums[blockIdx.x] = 0;
  int total = 1;
  for (int round = 0; round < rounds; ++round) total += in[total];
  if (threadIdx.x < gridDim.x) atomicAdd(&sums[threadIdx.x], total);
}

// Correct kernels.

KERNEL reduce(int *total, int *partial, const int *in) {
  __shared__ int sums[256];
  sums[threadIdx.x] = in[blockIdx.x * 256 + threadIdx.x];
  for (int half = 128; half; half /= 2) {
    __syncthreads();
    if (threadIdx.x < half) sums[threadIdx.x] += sums[threadIdx.x + half];
  }
  if (threadIdx.x == 0) partial[blockIdx.x] += sums[0], atomicAdd(total, sums[0]);
}

// Each workgroup waits for the one before, and each of its other waves for its first.
KERNEL chain(int *counts, int *out) {
  __shared__ int count;
  if (threadIdx.x == 0) count = 0;
  __syncthreads();
  int seen = 0;
  if (threadIdx.x == 0) {
    while (!(seen = __atomic_load_n(&counts[blockIdx.x], __ATOMIC_ACQUIRE))) {}
    __atomic_store_n(&counts[blockIdx.x + 1], seen + 1, __ATOMIC_RELEASE);
    __atomic_store_n(&count, seen, __ATOMIC_RELEASE);
  }
  if (threadIdx.x / 64 == 1) {
    while (!(seen = __atomic_load_n(&count, __ATOMIC_ACQUIRE))) {}
    out[blockIdx.x * 64 + threadIdx.x - 64] = seen;
  }
}

KERNEL draw_tickets(int *out) {
  if (threadIdx.x == 0) out[1 + blockIdx.x] = atomicAdd(out, 1);
}

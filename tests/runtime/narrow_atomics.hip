#define RELAXED __ATOMIC_RELAXED, __HIP_MEMORY_SCOPE_AGENT
#define KERNEL(name, T) extern "C" __global__ void name(T *x, int first, int step)
#define ELEMENT (x + first + step * (int)threadIdx.x)
typedef _Float16 half2 __attribute__((ext_vector_type(2)));

template <class T> __device__ T *opaque(T *pointer) {
  asm volatile("" : "+v"(pointer));
  return pointer;
}

KERNEL(add_half, _Float16) { __hip_atomic_fetch_add(ELEMENT, (_Float16)1, RELAXED); }
KERNEL(add_uniform, _Float16) { __hip_atomic_fetch_add(x + first, (_Float16)1, RELAXED); }
KERNEL(add_flat, _Float16) { __hip_atomic_fetch_add(opaque(ELEMENT), (_Float16)1, RELAXED); }
KERNEL(add_bfloat, __bf16) { __hip_atomic_fetch_add(ELEMENT, (__bf16)1, RELAXED); }
KERNEL(add_byte, unsigned char) { __hip_atomic_fetch_add(ELEMENT, 1, RELAXED); }
KERNEL(or_byte, unsigned char) { __hip_atomic_fetch_or(ELEMENT, 0x11, RELAXED); }
KERNEL(xor_short, short) { __hip_atomic_fetch_xor(ELEMENT, 0x101, RELAXED); }
KERNEL(and_short, short) { __hip_atomic_fetch_and(ELEMENT, 0x102, RELAXED); }
KERNEL(exchange_short, short) { __hip_atomic_exchange(ELEMENT, 9, RELAXED); }
KERNEL(swap_short, short) { atomicCAS(ELEMENT, 3, 9); }

// As libraries write it, with a fresh load for each attempt.
KERNEL(add_by_hand, short) {
  volatile unsigned *word = (unsigned *)((size_t)ELEMENT & ~3ul);
  unsigned shift = (size_t)ELEMENT & 2 ? 16 : 0, old, sum;
  do {
    old = *word;
    sum = (old & ~(0xffffu << shift)) | (((old >> shift) + 1) & 0xffff) << shift;
  } while (atomicCAS((unsigned *)word, old, sum) != old);
}

extern "C" __global__ void add_in_lds(_Float16 *out, int at, int flat) {
  __shared__ _Float16 sums[3];
  if (threadIdx.x < 3) sums[threadIdx.x] = 0;
  __syncthreads();
  if (flat) __hip_atomic_fetch_add(opaque(sums + at), (_Float16)1, RELAXED);
  else __hip_atomic_fetch_add(sums + at, (_Float16)1, RELAXED);
  __syncthreads();
  if (threadIdx.x < 3) out[threadIdx.x] = sums[threadIdx.x];
}

// What it loads goes into a compare-and-swap loop, but is not what that expects.
extern "C" __global__ void sum_pairs(const half2 *pairs, _Float16 *total) {
  half2 pair = pairs[threadIdx.x];
  __hip_atomic_fetch_add(total, pair.x + pair.y, RELAXED);
}

extern "C" __global__ void add_int(void *x) { atomicAdd((int *)x + 1, 1); }

extern "C" __global__ void add_and_store(_Float16 *x) {
  if (blockIdx.x) x[2] = 1;
  else __hip_atomic_fetch_add(x + 2 + threadIdx.x, (_Float16)1, RELAXED);
}

// Triton adds whole pairs with a packed atomic, and the odd element with a loop.
extern "C" __global__ void add_both_ways(_Float16 *x) {
#ifdef __gfx90a__
  if (blockIdx.x % 2) __builtin_amdgcn_global_atomic_fadd_v2f16((half2 *)x, half2{1, 1});
  else __hip_atomic_fetch_add(x + threadIdx.x, (_Float16)1, RELAXED);
#endif
}

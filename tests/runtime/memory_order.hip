#include <hip/hip_runtime.h>

// One workgroup keeps storing values whose dwords are all alike, and the other counts the loads in which they differ.
template <int DWORDS>
__device__ void store_beside_loads(const unsigned long long *addresses, unsigned *torn, unsigned rounds) {
  typedef unsigned Value __attribute__((ext_vector_type(DWORDS)));
  volatile Value *cell = (volatile Value *)addresses[threadIdx.x];
  unsigned count = 0;
  for (unsigned round = 0; round < rounds; round++) {
    if (blockIdx.x) {
      *cell = Value(round);
      continue;
    }
    Value seen = *cell;
    count += !__builtin_reduce_and(seen == seen.x);
  }
  atomicAdd(torn, count);
}

// The same with bytes, of which a vector would be split by the compiler.
extern "C" __global__ void tear2(const unsigned long long *addresses, unsigned *torn, unsigned rounds) {
  volatile unsigned short *cell = (volatile unsigned short *)addresses[threadIdx.x];
  unsigned count = 0;
  for (unsigned round = 0; round < rounds; round++) {
    if (blockIdx.x) *cell = round % 256 * 0x101;
    else count += *cell % 0x101 != 0;
  }
  atomicAdd(torn, count);
}

extern "C" __global__ void tear8(const unsigned long long *addresses, unsigned *torn, unsigned rounds) {
  store_beside_loads<2>(addresses, torn, rounds);
}

extern "C" __global__ void tear16(const unsigned long long *addresses, unsigned *torn, unsigned rounds) {
  store_beside_loads<4>(addresses, torn, rounds);
}

#ifdef __gfx942__
// Hand-written code polls with scalar loads too.
extern "C" __global__ void tear_scalar(volatile unsigned long long *cell, unsigned *torn, unsigned rounds) {
  unsigned count = 0;
  for (unsigned round = 0; round < rounds; round++) {
    if (blockIdx.x) {
      *cell = round * 0x100000001ull;
      continue;
    }
    unsigned long long seen;
    asm volatile("s_load_dwordx2 %0, %1, 0 glc\ns_waitcnt lgkmcnt(0)" : "=&s"(seen) : "s"(cell));
    count += unsigned(seen) != seen >> 32;
  }
  atomicAdd(torn, count);
}
#endif

// The litmus test "store buffering": each of two workgroups stores its round, and then loads the other's.
extern "C" __global__ void store_then_load(unsigned *rounds_begun, unsigned *seen, unsigned rounds) {
  unsigned *own = rounds_begun + 64 * blockIdx.x, *other = rounds_begun + 64 * (1 - blockIdx.x);
  for (unsigned round = 0; round < rounds; round++) {
    for (int tries = 0; tries < 20; tries++)  // which keeps them roughly in step
      if (__hip_atomic_load(other, __ATOMIC_RELAXED, __HIP_MEMORY_SCOPE_AGENT) >= round) break;
    __hip_atomic_store(own, round + 1, __ATOMIC_SEQ_CST, __HIP_MEMORY_SCOPE_AGENT);
    seen[blockIdx.x * rounds + round] = __hip_atomic_load(other, __ATOMIC_SEQ_CST, __HIP_MEMORY_SCOPE_AGENT);
  }
}

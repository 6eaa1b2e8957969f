// Kernels with one fault each, built twice: FIXED=1 corrects them all. Every kernel takes the same arguments, and runs
// as two workgroups of 256. `in` and `out` have n = 512 elements, and `flags` starts as zeros.
#define KERNEL(name) extern "C" __global__ void name(const int *in, int *out, int *flags, int n)
#define ITEM (blockIdx.x * 256 + threadIdx.x)
#define LOAD(flag, scope) __hip_atomic_load(flag, __ATOMIC_ACQUIRE, __HIP_MEMORY_SCOPE_##scope)
#define STORE(flag, order, scope) __hip_atomic_store(flag, 1, order, __HIP_MEMORY_SCOPE_##scope)

// The compiler must neither see through these nor move accesses across them.
__device__ int opaque(int value) {
  asm volatile("" : "+v"(value) : : "memory");
  return value;
}
__device__ void barrier_if_fixed() {
  opaque(0);
  if (FIXED) __syncthreads();
}

KERNEL(reads_past_the_end) { out[ITEM] = in[FIXED ? ITEM : ITEM + 1]; }

KERNEL(writes_one_byte_before) { ((char *)out)[(int)ITEM - !FIXED] = 1; }

KERNEL(overruns_lds) {
  __shared__ char tile[255 + FIXED];
  tile[opaque(threadIdx.x)] = in[ITEM];
  __syncthreads();
  out[ITEM] = tile[opaque(threadIdx.x % 255)];
}

KERNEL(overruns_scratch) {
  volatile int own[8];
  for (int k = 0; k < 8; k++) own[opaque(k)] = k;
  out[ITEM] = own[opaque(FIXED ? 7 : 40)];
}

KERNEL(uses_a_scalar_load_past_the_end) {
  typedef int four __attribute__((ext_vector_type(4), aligned(4)));
  four last = *(__attribute__((address_space(4))) four *)(in + n - 2);
  asm volatile("" : "+s"(last));
  out[ITEM] = last[FIXED ? 1 : 2];
}

KERNEL(searches_for_ever) {
  int at = threadIdx.x;
  while (in[at] != (FIXED ? 300 : -1)) at++;
  out[ITEM] = at;
}

KERNEL(reads_lds_before_the_barrier) {
  __shared__ int tile[256];
  tile[threadIdx.x] = 0;
  __syncthreads();
  tile[threadIdx.x] = opaque(in[ITEM] + 1);
  barrier_if_fixed();
  out[ITEM] = tile[255 - threadIdx.x];
}

KERNEL(reuses_a_reduction_slot) {
  __shared__ int slot;
  if (threadIdx.x == 0) slot = in[1];
  __syncthreads();
  out[ITEM] = slot;
  barrier_if_fixed();
  if (threadIdx.x == 0) *(volatile int *)&slot = in[2];
}

KERNEL(trusts_volatile_between_waves) {
  __shared__ volatile int part[256];
  part[threadIdx.x] = in[ITEM];
  __syncthreads();
  if (threadIdx.x < 128) part[threadIdx.x] += part[threadIdx.x + 128];
  barrier_if_fixed();
  if (threadIdx.x < 64) out[ITEM] = part[threadIdx.x + 64];
}

KERNEL(zeroes_a_counter_too_late) {
  __shared__ int count;
  if (threadIdx.x == 0) count = 0;
  __syncthreads();
  if (threadIdx.x == 0) count = opaque(5);
  barrier_if_fixed();
  atomicAdd(&count, threadIdx.x & 1);
  __syncthreads();
  out[ITEM] = count;
}

KERNEL(loads_what_another_wave_stores) {
  out[ITEM] = in[ITEM] + 1;
  barrier_if_fixed();
  flags[ITEM] = out[blockIdx.x * 256 + 255 - threadIdx.x];
}

KERNEL(adds_without_atomics) {
  if (FIXED) atomicAdd(out + threadIdx.x, in[ITEM] + 1);
  else out[threadIdx.x] += in[ITEM] + 1;
}

KERNEL(wraps_a_store_offset) {
  unsigned long long wide = (unsigned long long)opaque(blockIdx.x) << 32;
  out[(FIXED ? wide : (unsigned)wide) >> 24 | threadIdx.x] = ITEM + 1;
}

// Workgroup 0 waits for workgroup 1, as in Stream-K.
KERNEL(sets_a_flag_too_soon) {
  if (threadIdx.x >= 32) return;
  if (blockIdx.x == 1) {
    out[threadIdx.x] = in[ITEM];
    opaque(0);
    if (threadIdx.x == 0) STORE(flags, FIXED ? __ATOMIC_RELEASE : __ATOMIC_RELAXED, AGENT);
  } else {
    while (!LOAD(flags, AGENT)) __builtin_amdgcn_s_sleep(1);
    out[256 + threadIdx.x] = out[threadIdx.x];
  }
}

KERNEL(waits_for_the_wrong_flag) {
  if (blockIdx.x == 0) {
    if (threadIdx.x == 0) STORE(flags, __ATOMIC_RELEASE, AGENT);
    out[threadIdx.x] = in[ITEM] + 1;
    __syncthreads();
    if (threadIdx.x == 0) STORE(flags + 1, __ATOMIC_RELEASE, AGENT);
  } else {
    if (threadIdx.x == 0)
      while (!LOAD(flags + FIXED, AGENT)) {}
    __syncthreads();
    out[ITEM] = out[threadIdx.x];
  }
}

KERNEL(skips_one_lds_write) {
  __shared__ float tile[256];
  if (FIXED || threadIdx.x != 77) tile[threadIdx.x] = in[ITEM];
  __syncthreads();
  out[ITEM] = tile[threadIdx.x ^ 64] * 2;
}

KERNEL(indexes_by_unwritten_scratch) {
  volatile int own[8];
  own[opaque(FIXED ? 3 : 2)] = 1;
  out[ITEM] = in[own[opaque(3)] & 255];
}

KERNEL(branches_on_an_unwritten_register) {
  int value = 1;
  if (!FIXED) asm volatile("v_mov_b32 %0, v40" : "=v"(value) : : "v40");
  if (opaque(value) == 7) out[ITEM] = 1;
}

KERNEL(goes_round_a_barrier) {
  if (FIXED || __builtin_amdgcn_readfirstlane(threadIdx.x) < 128) __syncthreads();
  out[ITEM] = opaque(1);
}

// The rest are correct, and resemble faults.

KERNEL(fine_masks_unwritten_lds) {
  __shared__ int tile[256];
  if (threadIdx.x < 100) ((short *)tile)[2 * threadIdx.x] = in[ITEM];
  __syncthreads();
  int value = opaque(tile[threadIdx.x]);
  out[ITEM] = opaque(threadIdx.x < 100 ? value : 0) & 0xFFFF;
}

KERNEL(fine_writes_bytes_of_one_dword) {
  __shared__ char tile[256];
  int place = threadIdx.x % 64 * 4 + threadIdx.x / 64;
  tile[place] = in[ITEM] + 1;
  ((char *)flags)[blockIdx.x * 256 + place] = 1;
  __syncthreads();
  out[ITEM] = tile[threadIdx.x];
}

KERNEL(fine_writes_the_same_value) {
  __shared__ int tile[32];
  tile[threadIdx.x % 32] = in[threadIdx.x % 32] + 1;
  opaque(0);
  out[ITEM] = tile[31 - threadIdx.x % 32];
  flags[0] = 1;
}

KERNEL(fine_last_workgroup_sums) {
  __shared__ bool is_last;
  out[ITEM] = in[ITEM];
  __threadfence();
  __syncthreads();
  if (threadIdx.x == 0) is_last = atomicAdd(flags, 1) == gridDim.x - 1;
  __syncthreads();
  if (is_last) __threadfence();
  if (is_last) flags[1 + threadIdx.x] = out[threadIdx.x] + out[256 + threadIdx.x];
  if (is_last && threadIdx.x == 0) flags[0] = 0;
}

KERNEL(fine_takes_a_lock) {
  if (threadIdx.x == 0) {
    while (atomicCAS(flags, 0, 1)) {}
    __threadfence();
  }
  __syncthreads();
  out[threadIdx.x] += in[ITEM];
  __syncthreads();
  if (threadIdx.x == 0) __hip_atomic_store(flags, 0, __ATOMIC_RELEASE, __HIP_MEMORY_SCOPE_AGENT);
}

KERNEL(fine_hands_over_through_lds) {
  __shared__ int tile[32], ready;
  if (threadIdx.x == 0) ready = 0;
  __syncthreads();
  if (threadIdx.x >= 224) {
    tile[threadIdx.x % 32] = in[ITEM];
    if (threadIdx.x == 224) STORE(&ready, __ATOMIC_RELEASE, WORKGROUP);
  } else if (threadIdx.x < 64) {
    while (!LOAD(&ready, WORKGROUP)) __builtin_amdgcn_s_sleep(1);
    out[ITEM] = tile[threadIdx.x % 32];
  }
}

KERNEL(fine_swaps_in_a_loop) {
  int seen = *out, old;
  do old = seen;
  while ((seen = atomicCAS(out, old, old * 3 + 1)) != old);
}

KERNEL(fine_ends_some_waves_early) {
  __shared__ int tile[128];
  if (threadIdx.x >= 128) return;
  tile[threadIdx.x] = in[ITEM];
  __syncthreads();
  out[ITEM] = tile[127 - threadIdx.x];
}

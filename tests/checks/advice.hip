// Each kernel has a fault. With CURED, it has what the finding's fix asks for, and nothing more.
#define KERNEL(name) extern "C" __global__ void name(const int *in, int *box, int *flags, int *out)
#define LANE ((int)threadIdx.x)
#define ITEM ((int)blockIdx.x * 128 + LANE)
#ifdef __GFX12__
#define BARE_BARRIER asm volatile("s_barrier_signal -1\ns_barrier_wait -1" ::: "memory")
#define LOAD "global_load_b32 %0, %1, off\n"
#define LOAD_WAIT "s_wait_loadcnt 0x0"
#else
#define BARE_BARRIER asm volatile("s_barrier" ::: "memory")
#define LOAD "global_load_dword %0, %1, off\n"
#define LOAD_WAIT "s_waitcnt vmcnt(0)"
#endif

KERNEL(reads_unwritten_lds) {
  __shared__ int tile[128];
  if (CURED || LANE < 100) tile[LANE] = in[ITEM];
  __syncthreads();
  out[ITEM] = tile[127 - LANE];
}

KERNEL(reads_an_unwritten_local_array) {
  volatile int local[4];
  for (int n = 0; n < (CURED ? 4 : 3); n++) local[n] = n;
  out[ITEM] = local[in[ITEM] & 3];
}

KERNEL(has_a_barrier_in_an_if) {
  __shared__ int tile[128];
  tile[LANE] = in[ITEM];
  if (CURED || LANE < 64) __syncthreads();
  out[ITEM] = tile[127 - LANE];
}

KERNEL(passes_a_bare_barrier) {
  __shared__ int tile[128];
  tile[LANE] = in[ITEM];
  if (CURED) __syncthreads();
  else BARE_BARRIER;
  out[ITEM] = tile[127 - LANE];
}

KERNEL(loads_in_inline_assembly) {
  int value;
  if (CURED) asm volatile(LOAD LOAD_WAIT : "=v"(value) : "v"(in + ITEM));
  else asm volatile(LOAD : "=v"(value) : "v"(in + ITEM));
  out[ITEM] = 2 * value;
}

KERNEL(counts_without_atomics) {
  int *bin = out + blockIdx.x * 8 + (in[ITEM] & 7);
  if (CURED) atomicAdd(bin, 1);
  else ++*bin;
}

KERNEL(sets_a_flag_for_the_whole_block) {
  __shared__ bool is_last;
  box[ITEM] = in[ITEM];
  if (CURED) __syncthreads();
  if (!LANE) {
    if (CURED) __threadfence();
    is_last = atomicAdd(flags, 1) == 1;
  }
  __syncthreads();
  if (!is_last) return;
  __threadfence();
  out[LANE] = box[LANE] + box[128 + LANE];
}

#ifdef __GFX9__
template <bool Meets> static __device__ __forceinline__ void copy_and_read(const int *in, int *out) {
  __shared__ int tile[128];
  unsigned start = __builtin_amdgcn_readfirstlane((unsigned)(unsigned long)(tile + (LANE & 64)));
  tile[LANE] = 0;
  __syncthreads();
  asm volatile("s_mov_b32 m0, %0\ns_nop 0\nglobal_load_lds_dword %1, off" : : "s"(start), "v"(in + ITEM) : "memory");
  if (CURED) asm volatile("s_waitcnt vmcnt(0)" ::: "memory");
  if (Meets) __syncthreads();
  out[ITEM] = tile[Meets ? LANE ^ 64 : LANE];
}
KERNEL(reads_its_own_copy) { copy_and_read<false>(in, out); }
KERNEL(reads_another_waves_copy) { copy_and_read<true>(in, out); }
#endif

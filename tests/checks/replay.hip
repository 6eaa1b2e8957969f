// Kernels that only a replay can judge. Each is correct if its last argument is 0 and faulty if it is 1, and runs as
// two workgroups of 1,024. `in` holds 2,000 ones, `data` 4,096 ones, and `out` 4,096 zeros.
#define KERNEL(name) extern "C" __global__ void name(const float *in, float *data, float *out, int faulty)
#define ITEM (blockIdx.x * 1024 + threadIdx.x)
using four = float __attribute__((ext_vector_type(4)));

// The compiler must neither see through this nor move accesses across it.
template <class T> __device__ T opaque(T value) {
  asm volatile("" : "+v"(value) : : "memory");
  return value;
}
__device__ void let_others_run() { __builtin_amdgcn_s_sleep(1); }

// Reads

KERNEL(spare_waves_load_the_tile) {
  float *own = data + blockIdx.x * 32 + threadIdx.x % 32, value = opaque(*own + 1);
  if (threadIdx.x < 32) *own = value;
  if (faulty && threadIdx.x == 700) out[blockIdx.x] = value;
}

// All waves read before one writes, which is more than a dword's history holds.
KERNEL(one_of_many_early_readers) {
  __shared__ float slot;
  if (threadIdx.x == 0) slot = in[0];
  __syncthreads();
  float value = opaque(slot);
  let_others_run();
  if (threadIdx.x == 0) *(volatile float *)&slot = value + 1;
  if (threadIdx.x == (faulty ? 512 : 0)) out[blockIdx.x] = value;
}

KERNEL(a_later_read_supersedes_it) {
  __shared__ float slot;
  if (threadIdx.x == 0) slot = in[0];
  __syncthreads();
  if (threadIdx.x == 64) {
    float first = *(volatile float *)&slot;
    opaque(*(volatile float *)&slot);
    if (faulty) out[blockIdx.x] = first;
  }
  let_others_run();
  let_others_run();
  if (threadIdx.x == 0) *(volatile float *)&slot = 2;
}

KERNEL(one_dword_of_a_wide_read_races) {
  __shared__ four tile;
  if (threadIdx.x == 0) tile = in[0];
  __syncthreads();
  if (threadIdx.x == 0) ((volatile float *)&tile)[2] = 5;
  four value = opaque(tile);
  out[ITEM] = faulty ? value.z : value.y;
}

KERNEL(a_scalar_load_races) {
  if (ITEM == 0) data[3] = 2;
  opaque(0);
  four value = *(__attribute__((address_space(4))) four *)data;
  asm volatile("" : "+s"(value));
  out[ITEM] = faulty ? value.w : value.x;
}

KERNEL(the_value_waits_in_lds) {
  __shared__ float tile[1024];
  float *own = data + blockIdx.x * 32 + threadIdx.x % 32;
  tile[threadIdx.x] = *own;
  opaque(0);
  if (threadIdx.x < 32) *own = 2;
  __syncthreads();
  out[ITEM] = tile[threadIdx.x % 32 + 64 * faulty];
}

KERNEL(spare_waves_diverge_on_it) {
  float *own = data + blockIdx.x * 32 + threadIdx.x % 32, value = *own, result;
  if (value > 1.5f) {
    asm volatile("v_mov_b32 %0, 1.0" : "=v"(result));
  } else {
    asm volatile("v_mov_b32 %0, 2.0" : "=v"(result));
  }
  if (threadIdx.x < 32) *own = result;
  if (faulty && threadIdx.x == 700) out[blockIdx.x] = result;
}

KERNEL(it_skips_arithmetic) {
  float *own = data + blockIdx.x * 32 + threadIdx.x % 32, result = opaque(2.0f);
  if (*own > 100) asm volatile("v_mov_b32 %0, 1.0" : "+v"(result));
  if (threadIdx.x < 32) *own = result;
  if (faulty && threadIdx.x == 700) out[blockIdx.x] = result;
}

KERNEL(a_whole_wave_branches_on_it) {
  float *own = data + blockIdx.x, result;
  if (__builtin_amdgcn_readfirstlane(__builtin_bit_cast(int, opaque(*own))) > 0) {
    asm volatile("v_mov_b32 %0, 1.0" : "=v"(result));
  } else {
    asm volatile("v_mov_b32 %0, 2.0" : "=v"(result));
  }
  if (threadIdx.x == 0) *own = result + 1;
  if (faulty && threadIdx.x == 700) out[blockIdx.x] = result;
}

#ifdef __GFX12__
#define AWAIT_SALU "s_wait_alu 0xfffe\n"
#else
#define AWAIT_SALU ""
#endif
KERNEL(a_branch_round_loads_counts) {
  float *own = data + blockIdx.x;
  int seen = __builtin_amdgcn_readfirstlane(__builtin_bit_cast(int, opaque(*own))), count = 0, loaded;
  asm volatile(AWAIT_SALU "s_cmp_eq_u32 %2, 0\n s_cbranch_scc1 1f\n"
               "s_load_dword %1, %3, 0\n s_waitcnt lgkmcnt(0)\n s_add_u32 %0, %0, 1\n" AWAIT_SALU "s_cmp_eq_u32 %0, 5\n 1:"
               : "+s"(count), "=&s"(loaded) : "s"(seen), "s"(in) : "scc");
  if (threadIdx.x == 0) *own = 3;
  if (faulty && threadIdx.x == 700) out[blockIdx.x] = count;
}

KERNEL(it_skips_a_store) {
  float *own = data + blockIdx.x * 32 + threadIdx.x % 32, value = opaque(*own);
  if (threadIdx.x < 32) *own = 2;
  if (faulty && value > 100) out[ITEM] = 1;
}

KERNEL(a_tail_loads_past_the_end) {
  float value = opaque(in[ITEM]);
  out[ITEM] = ITEM < 2000 + faulty ? value : 0;
}

KERNEL(a_wide_load_straddles_the_end) {
  four value = opaque(*(four *)(in + opaque(1998)));
  out[ITEM] = faulty ? value.z : value.y;
}

KERNEL(a_tail_leaves_the_last_page) {
  float value = opaque(in[ITEM + faulty]);
  out[ITEM] = ITEM < 1999 ? value : 0;
}

KERNEL(spare_lanes_load_past_lds) {
  __shared__ float tile[768];
  if (threadIdx.x < 768) tile[threadIdx.x] = in[threadIdx.x];
  __syncthreads();
  float value = opaque(tile[opaque(threadIdx.x)]);
  if (threadIdx.x < 768 + faulty) out[ITEM] = value;
}

// Writes

KERNEL(waves_store_the_same_element) {
  __shared__ float tile[32];
  tile[threadIdx.x % 32] = in[faulty ? threadIdx.x : threadIdx.x % 32] * 3;
  __syncthreads();
  out[ITEM] = tile[31 - threadIdx.x % 32];
}

KERNEL(workgroups_store_the_same_element) { out[threadIdx.x] = data[faulty ? ITEM : threadIdx.x] + 1; }

KERNEL(a_clearing_store_meets_a_result) {
  __shared__ float tile[32];
  if (threadIdx.x < 32) tile[threadIdx.x] = 0;
  opaque(0);
  if (!faulty) __syncthreads();
  if (threadIdx.x / 32 == 5) tile[threadIdx.x % 32] = in[threadIdx.x] - 1;
  __syncthreads();
  out[ITEM] = tile[threadIdx.x % 32];
}

// Every other wave adds the same three terms in another order, which loses the small one.
KERNEL(waves_add_in_other_orders) {
  __shared__ float sum;
  if (threadIdx.x == 0) data[blockIdx.x * 4] = 1e8f, data[blockIdx.x * 4 + 1] = -1e8f;
  __syncthreads();
  const float *terms = data + blockIdx.x * 4;
  int turn = threadIdx.x / 64 % 2 * 2;
  float total = opaque(terms[turn] + terms[1]) + terms[2 - turn + (faulty && !turn)];
  if (threadIdx.x % 64 == 0) sum = total;
  __syncthreads();
  out[ITEM] = sum;
}

// The values are one step apart, and have the same input from memory.
KERNEL(waves_differ_by_their_number) {
  __shared__ float slot;
  float value = in[0] + faulty * (threadIdx.x / 64 % 2) * 0x1p-23f;
  if (threadIdx.x % 64 == 0) slot = value;
  __syncthreads();
  out[ITEM] = slot;
}

KERNEL(data_chooses_the_address) {
  int value = in[threadIdx.x] + faulty * (threadIdx.x / 64);
  out[(int)data[ITEM]] = value;
}

KERNEL(two_stores_raise_one_flag) {
  if (threadIdx.x == 0) out[0] = 1;
  opaque(0);
  if (threadIdx.x == 64) out[0] = 1 + faulty;
}

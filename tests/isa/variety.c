// A kernel that is only compiled, never run. It draws many kinds of instruction out of the compiler.
#define GLOBAL __attribute__((address_space(1)))
#define LOCAL __attribute__((address_space(3)))

typedef _Float16 half2 __attribute__((ext_vector_type(2)));
typedef float float4 __attribute__((ext_vector_type(4)));

static LOCAL float tile[256] __attribute__((loader_uninitialized));

__attribute__((noinline)) static double refine(double *values, int count) {
  double total = 1;
  for (int i = 0; i < count; i++) total = __builtin_sqrt(total) / values[i] + 0.3;
  return total;
}

__attribute__((amdgpu_kernel)) void variety(GLOBAL float4 *floats, GLOBAL half2 *halves, GLOBAL long *longs,
                                            GLOBAL short *shorts, GLOBAL unsigned char *bytes, int count) {
  unsigned item = __builtin_amdgcn_workitem_id_x(), i = __builtin_amdgcn_workgroup_id_x() * 256 + item;
  double spilled[40];
  for (int k = 0; k < count; k++) spilled[k % 40] = longs[k] / (longs[i] | 1);

  tile[item] = floats[i].x / floats[i].y;
  __builtin_amdgcn_s_barrier();
  floats[i] = floats[i] * tile[item ^ 5] - __builtin_fabsf(tile[count]) + (float)refine(spilled, count);

  halves[i] = halves[i] * halves[i + 1].yx + (_Float16)floats[i].w;
  halves[i].y /= halves[i + 2].x;
  shorts[i] = shorts[i] < bytes[i] ? shorts[i + 1] >> 3 : bytes[i + 1] * shorts[i + 2];

  int moved = __builtin_amdgcn_update_dpp(0, count - 1, 0x111, 15, 15, 1) + __builtin_amdgcn_ds_swizzle(i, 0x41f);
  if (moved > __builtin_amdgcn_readfirstlane(moved)) bytes[i] = __builtin_popcountl(longs[i]) % count;
  longs[i] = __atomic_fetch_add(longs, moved, __ATOMIC_SEQ_CST) + __builtin_readcyclecounter();
}

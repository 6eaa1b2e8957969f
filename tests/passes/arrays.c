// Loads from several arrays, which compilers interleave.
#define GLOBAL __attribute__((address_space(1)))
#define KERNEL __attribute__((amdgpu_kernel, visibility("protected"), amdgpu_flat_work_group_size(1, 256))) void
#define ITEM (__builtin_amdgcn_workgroup_id_x() * 64 + __builtin_amdgcn_workitem_id_x())

KERNEL products(GLOBAL const int *w, GLOBAL const int *x, GLOBAL int *sums, unsigned rounds, unsigned mask) {
  int sum = 0;
  for (unsigned round = 0; round < rounds; round++) {
#pragma unroll
    for (unsigned j = 0; j < 16; j++) {
      unsigned at = (16 * (128 * round + ITEM) + j) & mask;
      sum = 3 * sum + (w[at] ^ x[at]);
    }
  }
  sums[ITEM] = sum;
}

// The indices come from memory, and only some lanes take part.
KERNEL gathers(GLOBAL const int *indices, GLOBAL const short *x, GLOBAL long *sums, unsigned rounds, unsigned mask) {
  long sum = ITEM;
  for (unsigned round = 0; round < rounds + ITEM % 3; round++) {
#pragma unroll
    for (unsigned j = 0; j < 6; j++) sum = 5 * sum + x[indices[(ITEM * 7 + round + 11 * j) & mask] & mask];
  }
  sums[ITEM] = sum;
}

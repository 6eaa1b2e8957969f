// The packed-integer workload in its four variants. -DACO_ORDER gives the loads as Mesa's ACO compiler issues them:
// buffer loads with 32-bit offsets, in clauses of 13 and 3 words of w and then 16 of x. Build that with -mwavefrontsize64.
#define GLOBAL __attribute__((address_space(1)))
#define FENCE __builtin_amdgcn_sched_barrier(0)
#define EACH(j, from, to) _Pragma("unroll") for (unsigned j = from; j < to; j++)
#ifndef BLOCK
#define BLOCK 64
#endif

static inline int dot(int w, int x, int sum) { return __builtin_amdgcn_sudot4(1, w, 1, x, sum, 0); }
static inline int add_q8(int w, int x, int sum) { return dot(w, x, sum); }
static inline int add_q4(int w, int x, int sum) { return __builtin_amdgcn_sudot4(0, w, 1, x, sum, 0); }
static inline int add_q6(int w, int x, int sum) { return sum + (add_q4(w, x, 0) - 32 * dot(0x01010101, x, 0)); }
static inline int add_scalar(int w, int x, int sum) {
  EACH(byte, 0, 4) sum += (((w >> 8 * byte) & 15) - 8) * (signed char)(x >> 8 * byte);
  return sum;
}

#ifdef ACO_ORDER
#define BUFFER(pointer) __builtin_amdgcn_make_buffer_rsrc((void *)pointer, 0, 0x7fffffff, 0x31016000)
#define LOAD(pointer, offset) __builtin_amdgcn_raw_buffer_load_b32(BUFFER(pointer), offset, 0, 0)
#define ROUND(add)                                                                                                     \
  int at[16], ws[16], xs[16];                                                                                          \
  EACH(j, 0, 13) { at[j] = 4 * ((first + j) & mask); __asm volatile("" : "+v"(at[j])); }                               \
  FENCE;                                                                                                               \
  EACH(j, 0, 13) ws[j] = LOAD(w, at[j]);                                                                               \
  FENCE;                                                                                                               \
  EACH(j, 13, 16) { at[j] = 4 * ((first + j) & mask); __asm volatile("" : "+v"(at[j])); }                              \
  FENCE;                                                                                                               \
  EACH(j, 13, 16) ws[j] = LOAD(w, at[j]);                                                                              \
  FENCE;                                                                                                               \
  EACH(j, 0, 16) xs[j] = LOAD(x, at[j]);                                                                               \
  FENCE;                                                                                                               \
  EACH(j, 0, 16) sum = add(ws[j], xs[j], sum);
#else
#define ROUND(add) EACH(j, 0, 16) sum = add(w[(first + j) & mask], x[(first + j) & mask], sum);
#endif

#define VARIANT(name)                                                                                                  \
  __attribute__((amdgpu_kernel, visibility("protected"), amdgpu_flat_work_group_size(1, 256))) void name(              \
      GLOBAL const int *w, GLOBAL const int *x, GLOBAL int *sums, unsigned items, unsigned rounds, unsigned mask) {    \
    unsigned item = __builtin_amdgcn_workgroup_id_x() * BLOCK + __builtin_amdgcn_workitem_id_x();                      \
    if (item >= items) return;                                                                                         \
    int sum = 0;                                                                                                       \
    for (unsigned r = 0; r < rounds; r++) {                                                                            \
      unsigned first = (16 * (items * r + item)) & mask;                                                               \
      ROUND(add_##name)                                                                                                \
    }                                                                                                                  \
    sums[item] = sum;                                                                                                  \
  }

VARIANT(q8)
VARIANT(q4)
VARIANT(q6)
VARIANT(scalar)

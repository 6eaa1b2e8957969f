// Small kernels in the manner of the published microbenchmarks, for CDNA. Workgroups of 256.
#define KERNEL __attribute__((amdgpu_kernel, visibility("protected"), amdgpu_flat_work_group_size(1, 256))) void
#define GLOBAL __attribute__((address_space(1)))
#define ITEM __builtin_amdgcn_workitem_id_x()
#define INDEX (__builtin_amdgcn_workgroup_id_x() * 256 + ITEM)
#define VECTOR(type, n) type __attribute__((ext_vector_type(n)))
#define UNROLL _Pragma("unroll")

typedef VECTOR(float, 4) f32x4;

KERNEL copy(GLOBAL double *a, GLOBAL double *b, GLOBAL double *c) { a[INDEX] = b[INDEX]; }
KERNEL write(GLOBAL double *a, GLOBAL double *b, GLOBAL double *c) { a[INDEX] = 1; }
KERNEL triad(GLOBAL double *a, GLOBAL double *b, GLOBAL double *c) { a[INDEX] = b[INDEX] * 3 + c[INDEX]; }
KERNEL read(GLOBAL double *a, GLOBAL double *b, GLOBAL double *c) {
  if (b[INDEX] == 123) a[INDEX] = 0;
}

// One lane follows byte offsets.
KERNEL chase(GLOBAL char *chain, GLOBAL unsigned *out, unsigned steps) {
  unsigned at = ITEM;
  for (unsigned step = 0; step < steps; step += 16) {
    UNROLL for (int j = 0; j < 16; j++) at = *(GLOBAL unsigned *)(chain + at);
  }
  *out = at;
}

// Workgroups read runs of 4 KiB again and again, each starting from a place of its own. `runs` is a power of two.
KERNEL reread(GLOBAL f32x4 *data, GLOBAL f32x4 *out, unsigned runs, unsigned runs_apart, unsigned steps) {
  data += __builtin_amdgcn_workgroup_id_x() * runs_apart * 256;
  f32x4 sum = 0;
  unsigned first = __builtin_amdgcn_workgroup_id_x() * 2654435761u >> 8;
  for (unsigned step = 0; step < steps; step += 4) {
    UNROLL for (int j = 0; j < 4; j++) sum += data[((first + step + j) & (runs - 1)) * 256 + ITEM];
  }
  if (sum.x + sum.y + sum.z + sum.w == 123) *out = sum;
}

static __attribute__((address_space(3), loader_uninitialized)) float words[256];

KERNEL reread_lds(GLOBAL float *out, unsigned steps) {
  float sum = 0;
  words[ITEM] = 0;
  for (unsigned step = 0; step < steps; step += 8) {
    UNROLL for (int j = 0; j < 8; j++) sum += ((volatile __attribute__((address_space(3))) float *)words)[ITEM];
  }
  if (sum == 123) *out = sum;
}

// Eight independent chains of one instruction.
#define RATE(name, result, factor, step)                                                                               \
  KERNEL name(GLOBAL result *out, unsigned steps) {                                                                    \
    result sums[8] = {0};                                                                                              \
    factor a = ITEM;                                                                                                   \
    UNROLL for (int j = 0; j < 8; j++) sums[j] += (char)j;                                                             \
    for (unsigned done = 0; done < steps; done += 64) {                                                                \
      UNROLL for (int j = 0; j < 64; j++) { result sum = sums[j % 8]; sums[j % 8] = step; }                            \
    }                                                                                                                  \
    if (steps == 1) UNROLL for (int j = 0; j < 8; j++) out[8 * ITEM + j] = sums[j];                                    \
  }

typedef VECTOR(_Float16, 4) f16x4;
typedef VECTOR(short, 4) i16x4;
typedef VECTOR(int, 4) i32x4;
typedef VECTOR(double, 4) f64x4;

RATE(vector_f32, float, float, __builtin_fmaf(a, a, sum))
RATE(vector_f64, double, double, __builtin_fma(a, a, sum))
RATE(matrix_f16, f32x4, f16x4, __builtin_amdgcn_mfma_f32_16x16x16f16(a, a, sum, 0, 0, 0))
RATE(matrix_bf16, f32x4, i16x4, __builtin_amdgcn_mfma_f32_16x16x16bf16_1k(a, a, sum, 0, 0, 0))
RATE(matrix_f32, f32x4, float, __builtin_amdgcn_mfma_f32_16x16x4f32(a, a, sum, 0, 0, 0))
RATE(matrix_f64, f64x4, double, __builtin_amdgcn_mfma_f64_16x16x4f64(a, a, sum, 0, 0, 0))
#ifdef __gfx90a__
RATE(matrix_i8, i32x4, int, __builtin_amdgcn_mfma_i32_16x16x16i8(a, a, sum, 0, 0, 0))
#else
RATE(matrix_i8, i32x4, long, __builtin_amdgcn_mfma_i32_16x16x32_i8(a, a, sum, 0, 0, 0))
#endif

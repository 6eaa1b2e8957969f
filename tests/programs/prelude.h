// What every random program starts with. The helpers make each operation defined for all inputs, and keep out of the
// results whatever C leaves open: which NaN comes back, and which zero is the smaller.
typedef unsigned char u8;
typedef signed char i8;
typedef unsigned short u16;
typedef short i16;
typedef unsigned u32;
typedef int i32;
typedef unsigned long long u64;
typedef long long i64;
typedef _Float16 f16;
typedef float f32;
typedef double f64;

#define VECTOR(T, N) typedef T T##x##N __attribute__((ext_vector_type(N)));
VECTOR(u8, 4) VECTOR(u16, 2) VECTOR(u16, 4) VECTOR(i16, 2) VECTOR(i16, 4) VECTOR(u32, 3) VECTOR(u32, 16) VECTOR(u64, 2)
VECTOR(f16, 2) VECTOR(f16, 4) VECTOR(f32, 2) VECTOR(f32, 8) VECTOR(f64, 2)

#define HELPER static inline

// LLVM 22 miscompiles __builtin_bswap64 at -O0 with real-true16: it copies each half with a 16-bit move.
HELPER u64 swap_all_bytes(u64 a) { return (u64)__builtin_bswap32(a) << 32 | __builtin_bswap32(a >> 32); }

#define INTEGER(T, U, BITS)                                                                                          \
  HELPER T add_##T(T a, T b) { return (T)(0u + (U)a + (U)b); }                                                       \
  HELPER T sub_##T(T a, T b) { return (T)(0u + (U)a - (U)b); }                                                       \
  HELPER T mul_##T(T a, T b) { return (T)(1u * (U)a * (U)b); }                                                       \
  HELPER T divisor_##T(T b) { return b == 0 || b == (T)-1 ? 7 : b; }                                                 \
  HELPER T div_##T(T a, T b) { return a / divisor_##T(b); }                                                          \
  HELPER T rem_##T(T a, T b) { return a % divisor_##T(b); }                                                          \
  HELPER T shl_##T(T a, u32 n) { return (T)(0u + (U)a << (n & BITS - 1)); }                                          \
  HELPER T shr_##T(T a, u32 n) { return a >> (n & BITS - 1); }                                                       \
  HELPER T rotate_##T(T a, u32 n) { return __builtin_rotateleft##BITS(a, n); }                                       \
  HELPER T and_##T(T a, T b) { return a & b; }                                                                       \
  HELPER T or_##T(T a, T b) { return a | b; }                                                                        \
  HELPER T xor_##T(T a, T b) { return a ^ b; }                                                                       \
  HELPER T not_##T(T a) { return ~a; }                                                                               \
  HELPER T neg_##T(T a) { return sub_##T(0, a); }                                                                    \
  HELPER T abs_##T(T a) { return a < 0 ? neg_##T(a) : a; }                                                           \
  HELPER T min_##T(T a, T b) { return a < b ? a : b; }                                                               \
  HELPER T max_##T(T a, T b) { return a > b ? a : b; }                                                               \
  HELPER T add_sat_##T(T a, T b) { return __builtin_elementwise_add_sat(a, b); }                                     \
  HELPER T sub_sat_##T(T a, T b) { return __builtin_elementwise_sub_sat(a, b); }                                     \
  HELPER T mul_high_##T(T a, T b) { return (T)((unsigned __int128)a * (unsigned __int128)b >> BITS); }               \
  HELPER T add_overflows_##T(T a, T b) { return __builtin_add_overflow(a, b, &a); }                                  \
  HELPER T sub_overflows_##T(T a, T b) { return __builtin_sub_overflow(a, b, &a); }                                  \
  HELPER T mul_overflows_##T(T a, T b) { return __builtin_mul_overflow(a, b, &a); }                                  \
  HELPER T popcount_##T(T a) { return __builtin_popcountg((U)a); }                                                   \
  HELPER T clz_##T(T a) { return __builtin_clzg((U)a, BITS); }                                                       \
  HELPER T ctz_##T(T a) { return __builtin_ctzg((U)a, -1); }                                                         \
  HELPER T reverse_##T(T a) { return __builtin_bitreverse##BITS(a); }                                                \
  HELPER T swap_bytes_##T(T a) { return (T)(swap_all_bytes((U)a) >> 64 - BITS); }                                    \
  HELPER T mad_##T(T a, T b, T c) { return add_##T(mul_##T(a, b), c); }                                              \
  HELPER T blend_##T(T a, T b, T c) { return a & b | ~a & c; }                                                       \
  HELPER T median_##T(T a, T b, T c) { return max_##T(min_##T(a, b), min_##T(max_##T(a, b), c)); }                   \
  HELPER U bits_##T(T a) { return a; }                                                                               \
  HELPER T T##_from_f64(f64 a) { return a >= ((T)-1 < 0 ? -0x1p##BITS / 2 : 0) && a < LIMIT(T, BITS) ? (T)a : 1; }   \
  HELPER T T##_from_f32(f32 a) { return a >= ((T)-1 < 0 ? -0x1p##BITS##f / 2 : 0) && a < (f32)LIMIT(T, BITS) ? (T)a : 1; } \
  HELPER T T##_from_f16(f16 a) { return a >= ((T)-1 < 0 ? -127 : 0) && a < (f16)(BITS == 8 ? 127 : 32000) ? (T)a : 1; }
#define LIMIT(T, BITS) ((T)-1 < 0 ? 0x1p##BITS / 2 : 0x1p##BITS)

INTEGER(u8, u8, 8) INTEGER(i8, u8, 8) INTEGER(u16, u16, 16) INTEGER(i16, u16, 16)
INTEGER(u32, u32, 32) INTEGER(i32, u32, 32) INTEGER(u64, u64, 64) INTEGER(i64, u64, 64)

#define FLOAT(T, U, SUFFIX)                                                                                          \
  HELPER T add_##T(T a, T b) { return a + b; }                                                                       \
  HELPER T sub_##T(T a, T b) { return a - b; }                                                                       \
  HELPER T mul_##T(T a, T b) { return a * b; }                                                                       \
  HELPER T div_##T(T a, T b) { return a / b; }                                                                       \
  HELPER T neg_##T(T a) { return -a; }                                                                               \
  HELPER T abs_##T(T a) { return __builtin_elementwise_abs(a); }                                                     \
  HELPER T root_##T(T a) { return __builtin_elementwise_sqrt(a < -100 ? a : abs_##T(a)); }                           \
  HELPER T floor_##T(T a) { return __builtin_elementwise_floor(a); }                                                 \
  HELPER T ceil_##T(T a) { return __builtin_elementwise_ceil(a); }                                                   \
  HELPER T trunc_##T(T a) { return __builtin_elementwise_trunc(a); }                                                 \
  HELPER T rint_##T(T a) { return __builtin_elementwise_rint(a); }                                                   \
  HELPER T round_##T(T a) { return __builtin_elementwise_round(a); }                                                 \
  HELPER T fma_##T(T a, T b, T c) { return __builtin_elementwise_fma(a, b, c); }                                     \
  HELPER T min_##T(T a, T b) { return __builtin_fmin##SUFFIX(a, b) + (T)0; }                                         \
  HELPER T max_##T(T a, T b) { return __builtin_fmax##SUFFIX(a, b) + (T)0; }                                         \
  HELPER T minimum_##T(T a, T b) { return __builtin_elementwise_minimum(a, b); }                                     \
  HELPER T maximum_##T(T a, T b) { return __builtin_elementwise_maximum(a, b); }                                     \
  HELPER T saturate_##T(T a) { return min_##T(max_##T(a, 0), 1); }                                                   \
  HELPER T median_##T(T a, T b, T c) { return max_##T(min_##T(a, b), min_##T(max_##T(a, b), c)); }                   \
  HELPER T copysign_##T(T a, T b) { return __builtin_elementwise_copysign(a, b == b ? b : (T)1); }                   \
  HELPER T scale_##T(T a, u32 n) { return __builtin_ldexp##SUFFIX(a, (i32)(n % 41) - 20); }                          \
  HELPER U bits_##T(T a) { return a == a ? (union { T number; U bits; }){a}.bits : (U)-1; }                          \
  HELPER T T##_from_bits(U bits) { T a = (union { U bits; T number; }){bits}.number; return a == a ? a : (T)1; }

FLOAT(f16, u16, f16) FLOAT(f32, u32, f) FLOAT(f64, u64, )

struct Input {
  u64 u64s[4];
  f64 f64s[4];
  u32 u32s[4];
  f32 f32s[4];
  u16 u16s[4];
  f16 f16s[4];
  u8 u8s[8];
};

#ifdef __AMDGPU__
#define GLOBAL __attribute__((address_space(1)))
#define CONSTANT __attribute__((address_space(4)))
#else
#define GLOBAL
#define CONSTANT
#endif

HELPER void work(GLOBAL u64 *trace, GLOBAL const struct Input *mine, CONSTANT const struct Input *ours, u32 item);

#ifdef __AMDGPU__
__attribute__((amdgpu_kernel, visibility("protected"), amdgpu_flat_work_group_size(1, 256)))
void program(GLOBAL u64 *traces, GLOBAL const struct Input *by_item, GLOBAL const struct Input *by_group) {
  u32 group = __builtin_amdgcn_workgroup_id_x(), item = group * GROUP_SIZE + __builtin_amdgcn_workitem_id_x();
  work(traces + item * SLOTS, by_item + item, (CONSTANT const struct Input *)(u64)(by_group + group), item);
}
#else
void program(u64 *traces, const struct Input *by_item, const struct Input *by_group) {
  for (u32 item = 0; item < GROUPS * GROUP_SIZE; item++)
    work(traces + item * SLOTS, by_item + item, by_group + item / GROUP_SIZE, item);
}
#endif

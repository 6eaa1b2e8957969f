#include <hip/hip_bf16.h>
#include <hip/hip_fp16.h>

typedef float real;
enum class Mode : short { OFF, ON };
struct Point { real x, y; static double unit; };
struct Tagged : Point { int tag; };
struct Gain { float value; };
struct OwnHalf { unsigned short bits; };
struct __hip_fp8_e4m3 { unsigned char __x; };

#define NUMBERS(Real) double *out, Real a, double b, __half c, __hip_bfloat16 d, unsigned e, bool f
#define STORE out[0] = a, out[1] = b, out[2] = c, out[3] = d, out[4] = e, out[5] = f
extern "C" __global__ void numbers(NUMBERS(real)) { STORE; }
template <class T, bool B> __global__ void templated(NUMBERS(T), T *, T again) { STORE, out[6] = again; }
template __global__ void templated<float, (1 > 2)>(NUMBERS(float), float *, float);

extern "C" __global__ void wrapped(float *out, Mode mode, Gain gain, OwnHalf own, __hip_fp8_e4m3 narrow, float2 pair) {
  out[0] = (short)mode, out[1] = gain.value, out[2] = own.bits, out[3] = narrow.__x, out[4] = pair.y;
}

#define POINTER(name, ...)                           \
  extern "C" __global__ void c_##name(__VA_ARGS__) {} \
  __global__ void name(__VA_ARGS__) {}
POINTER(reals, const real *__restrict__)
POINTER(vectors, float4 *)
POINTER(rows, float (*)[4])
POINTER(reference, float &)
POINTER(counts, volatile unsigned *)
POINTER(halves, __half2 *)
POINTER(bfloats, __hip_bfloat16 *)
POINTER(eights, __hip_fp8_e4m3 *)
POINTER(flags, bool *)
POINTER(quantised, signed char *)
POINTER(table, float **)
POINTER(anything, const void *)
POINTER(text, char *)
POINTER(modes, Mode *)
POINTER(points, Point *)
POINTER(tagged, Tagged *)
POINTER(own, OwnHalf *)

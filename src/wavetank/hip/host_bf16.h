// The conversions that the compiler calls for bfloat16 in host code, which zig's runtime library lacks.

extern "C" __bf16 __truncsfbf2(float x) {
  unsigned bits = __builtin_bit_cast(unsigned, x);
  bits = x != x ? bits | 0x400000 : bits + 0x7fff + (bits >> 16 & 1);
  return __builtin_bit_cast(__bf16, (unsigned short)(bits >> 16));
}

// Rounding to an odd float first keeps the second rounding from seeing a tie that was not there.
extern "C" __bf16 __truncdfbf2(double x) {
  float near = x;
  unsigned bits = __builtin_bit_cast(unsigned, near) - (__builtin_fabsf(near) > __builtin_fabs(x));
  return __truncsfbf2(__builtin_bit_cast(float, bits | (near != x)));
}

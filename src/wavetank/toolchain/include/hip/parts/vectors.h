// float4 and its relatives, with arithmetic on each component.
#pragma once
#include <hip/parts/language.h>

template <class T, int N> struct HIP_vector_type;

#define __WT_VECTOR_MEMBERS                                     \
  HIP_vector_type() = default;                                  \
  __WT_ANYWHERE T &operator[](int i) { return ((T *)this)[i]; } \
  __WT_ANYWHERE const T &operator[](int i) const { return ((T *)this)[i]; }

template <class T> struct HIP_vector_type<T, 1> {
  T x;
  __WT_VECTOR_MEMBERS
  __WT_ANYWHERE constexpr HIP_vector_type(T x) : x(x) {}
};

// The constructors are templates so that braces may hold numbers of another type, as in float2{i, j}.
template <class T> struct alignas(2 * sizeof(T)) HIP_vector_type<T, 2> {
  T x, y;
  __WT_VECTOR_MEMBERS
  __WT_ANYWHERE constexpr explicit HIP_vector_type(T all) : x(all), y(all) {}
  template <class X, class Y> __WT_ANYWHERE constexpr HIP_vector_type(X x, Y y) : x(x), y(y) {}
};

template <class T> struct HIP_vector_type<T, 3> {
  T x, y, z;
  __WT_VECTOR_MEMBERS
  __WT_ANYWHERE constexpr explicit HIP_vector_type(T all) : x(all), y(all), z(all) {}
  template <class X, class Y, class Z> __WT_ANYWHERE constexpr HIP_vector_type(X x, Y y, Z z) : x(x), y(y), z(z) {}
};

template <class T> struct alignas(4 * sizeof(T)) HIP_vector_type<T, 4> {
  T x, y, z, w;
  __WT_VECTOR_MEMBERS
  __WT_ANYWHERE constexpr explicit HIP_vector_type(T all) : x(all), y(all), z(all), w(all) {}
  template <class X, class Y, class Z, class W>
  __WT_ANYWHERE constexpr HIP_vector_type(X x, Y y, Z z, W w) : x(x), y(y), z(z), w(w) {}
};

#define __WT_VECTOR HIP_vector_type<T, N>
#define __WT_VECTOR_FUNCTION template <class T, int N> __WT_ANYWHERE
#define __WT_DEFINE(op)                                                                                               \
  __WT_VECTOR_FUNCTION __WT_VECTOR &operator op##=(__WT_VECTOR &a, __WT_VECTOR b) {                                   \
    for (int i = 0; i < N; i++) a[i] op##= b[i];                                                                      \
    return a;                                                                                                         \
  }                                                                                                                   \
  __WT_VECTOR_FUNCTION __WT_VECTOR &operator op##=(__WT_VECTOR &a, __wt_same<T> b) { return a op##= __WT_VECTOR(b); } \
  __WT_VECTOR_FUNCTION __WT_VECTOR operator op(__WT_VECTOR a, __WT_VECTOR b) { return ::operator op##=<T, N>(a, b); } \
  __WT_VECTOR_FUNCTION __WT_VECTOR operator op(__WT_VECTOR a, __wt_same<T> b) { return a op __WT_VECTOR(b); }         \
  __WT_VECTOR_FUNCTION __WT_VECTOR operator op(__wt_same<T> a, __WT_VECTOR b) { return __WT_VECTOR(a) op b; }
__WT_DEFINE(+) __WT_DEFINE(-) __WT_DEFINE(*) __WT_DEFINE(/) __WT_DEFINE(%)
__WT_DEFINE(&) __WT_DEFINE(|) __WT_DEFINE(^) __WT_DEFINE(<<) __WT_DEFINE(>>)
#undef __WT_DEFINE

__WT_VECTOR_FUNCTION __WT_VECTOR operator-(__WT_VECTOR a) {
  for (int i = 0; i < N; i++) a[i] = -a[i];
  return a;
}
__WT_VECTOR_FUNCTION __WT_VECTOR operator+(__WT_VECTOR a) { return a; }
__WT_VECTOR_FUNCTION __WT_VECTOR operator~(__WT_VECTOR a) { return a ^ T(-1); }
__WT_VECTOR_FUNCTION __WT_VECTOR &operator++(__WT_VECTOR &a) { return a += T(1); }
__WT_VECTOR_FUNCTION __WT_VECTOR &operator--(__WT_VECTOR &a) { return a -= T(1); }
#define __WT_DEFINE(op)                                               \
  __WT_VECTOR_FUNCTION __WT_VECTOR operator op(__WT_VECTOR &a, int) { \
    __WT_VECTOR before = a;                                           \
    return op a, before;                                              \
  }
__WT_DEFINE(++) __WT_DEFINE(--)
#undef __WT_DEFINE
__WT_VECTOR_FUNCTION bool operator==(__WT_VECTOR a, __WT_VECTOR b) {
  bool equal = true;
  for (int i = 0; i < N; i++) equal &= a[i] == b[i];
  return equal;
}
__WT_VECTOR_FUNCTION bool operator!=(__WT_VECTOR a, __WT_VECTOR b) { return !(a == b); }
__WT_VECTOR_FUNCTION bool operator==(__WT_VECTOR a, __wt_same<T> b) { return a == __WT_VECTOR(b); }
__WT_VECTOR_FUNCTION bool operator!=(__WT_VECTOR a, __wt_same<T> b) { return !(a == b); }

#define __WT_DEFINE(name, T)                                                          \
  typedef HIP_vector_type<T, 1> name##1;                                              \
  typedef HIP_vector_type<T, 2> name##2;                                              \
  typedef HIP_vector_type<T, 3> name##3;                                              \
  typedef HIP_vector_type<T, 4> name##4;                                              \
  __WT_ANYWHERE constexpr name##1 make_##name##1(T x) { return {x}; }                 \
  __WT_ANYWHERE constexpr name##2 make_##name##2(T x, T y) { return {x, y}; }         \
  __WT_ANYWHERE constexpr name##3 make_##name##3(T x, T y, T z) { return {x, y, z}; } \
  __WT_ANYWHERE constexpr name##4 make_##name##4(T x, T y, T z, T w) { return {x, y, z, w}; }
__WT_DEFINE(char, char) __WT_DEFINE(uchar, unsigned char) __WT_DEFINE(short, short) __WT_DEFINE(ushort, unsigned short)
__WT_DEFINE(int, int) __WT_DEFINE(uint, unsigned) __WT_DEFINE(long, long) __WT_DEFINE(ulong, unsigned long)
__WT_DEFINE(longlong, long long) __WT_DEFINE(ulonglong, unsigned long long)
__WT_DEFINE(float, float) __WT_DEFINE(double, double)
#undef __WT_DEFINE

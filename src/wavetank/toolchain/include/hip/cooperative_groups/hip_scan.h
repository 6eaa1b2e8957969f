// Prefix sums over a tile or a coalesced group, and the operators that they and reduce take.
#pragma once
#include <hip/hip_cooperative_groups.h>

#ifdef __HIP__
namespace cooperative_groups {

#define __WT_DEFINE(name, combined)                                 \
  template <class T> struct name {                                  \
    __WT_MEMBER T operator()(T a, T b) const { return combined; }   \
  };
__WT_DEFINE(plus, a + b) __WT_DEFINE(less, b < a ? b : a) __WT_DEFINE(greater, a < b ? b : a)
__WT_DEFINE(bit_and, a & b) __WT_DEFINE(bit_or, a | b) __WT_DEFINE(bit_xor, a ^ b)
#undef __WT_DEFINE

template <class Group, class T, class Operator = plus<T>>
__WT_INLINE T inclusive_scan(const Group &group, T value, Operator combine = {}) {
  for (unsigned distance = 1; distance < group.size(); distance *= 2) {
    T earlier = group.shfl_up(value, distance);
    if (distance <= group.thread_rank()) value = combine(earlier, value);
  }
  return value;
}

// The first thread gets T(), whatever the operator.
template <class Group, class T, class Operator = plus<T>>
__WT_INLINE T exclusive_scan(const Group &group, T value, Operator combine = {}) {
  T earlier = group.shfl_up(inclusive_scan(group, value, combine), 1);
  return group.thread_rank() ? earlier : T();
}

} // namespace cooperative_groups
#endif

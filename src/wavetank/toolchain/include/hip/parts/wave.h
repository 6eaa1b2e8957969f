// Votes and shuffles among the lanes of a wave. Lanes run in step, so the _sync forms only check their masks.
#pragma once
#include <hip/parts/device_runtime.h>

static constexpr int warpSize = __WT_WAVE_SIZE;
// The clang of the ROCm that we answer as has these, and programs choose their wave size by them.
#ifndef __AMDGCN_WAVEFRONT_SIZE
#define __AMDGCN_WAVEFRONT_SIZE __WT_WAVE_SIZE
#endif
#ifndef __AMDGCN_WAVEFRONT_SIZE__
#define __AMDGCN_WAVEFRONT_SIZE__ __WT_WAVE_SIZE
#endif

__WT_INLINE unsigned __lane_id() { return __wt_lane(); }
__WT_INLINE uint64_t __lanemask_eq() { return 1ull << __lane_id(); }

__WT_INLINE unsigned long long __ballot(int predicate) { return __builtin_amdgcn_ballot_w64(predicate != 0); }
__WT_INLINE unsigned long long __ballot64(int predicate) { return __ballot(predicate); }
__WT_INLINE unsigned long long __activemask() { return __ballot(1); }
// As in ROCm, and unlike CUDA's, these have only the active lanes.
__WT_INLINE uint64_t __lanemask_lt() { return __activemask() & (__lanemask_eq() - 1); }
__WT_INLINE uint64_t __lanemask_gt() { return __activemask() & ~1ull << __lane_id(); }
__WT_INLINE int __any(int predicate) { return __ballot(predicate) != 0; }
__WT_INLINE int __wt_all(int predicate) { return __ballot(!predicate) == 0; }
#define __all(...) __wt_all(__VA_ARGS__) // after `using namespace std`, a function would clash with a class of libc++'s

static constexpr uint64_t __wt_whole_wave = ~0ull >> (64 - warpSize);

// As in ROCm, a mask must name exactly the active lanes that pass it. Only the bits in `counted` are looked at.
template <class Mask> __WT_INLINE void __wt_check_mask(Mask given, uint64_t counted = __wt_whole_wave) {
  static_assert(__is_integral(Mask) && sizeof(Mask) == 8, "ROCm needs a mask of 64 bits, such as ~0ull");
#ifndef NDEBUG
  uint64_t mask = given & counted, left = __activemask(), wrong = 0;
  if (__builtin_constant_p(mask)) wrong = mask ^ left, left = 0;
  while (left) {
    unsigned lane = __builtin_ctzll(left), low = __builtin_amdgcn_readlane(mask, lane);
    uint64_t named = uint64_t(__builtin_amdgcn_readlane(mask >> 32, lane)) << 32 | low;
    uint64_t passing = __ballot(mask == named);
    wrong |= named ^ passing, left &= ~passing;
  }
  if (wrong) __wt_trap();
#endif
}

__WT_YIELDS __WT_INLINE void __syncwarp() {
  __builtin_amdgcn_fence(__ATOMIC_RELEASE, "wavefront");
  __builtin_amdgcn_wave_barrier();
  __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "wavefront");
}
// ROCm's alone looks at the upper half of a mask in wave32.
template <class Mask> __WT_INLINE void __syncwarp(Mask mask) { __wt_check_mask(mask, ~0ull), __syncwarp(); }

template <class Mask> __WT_INLINE unsigned long long __ballot_sync(Mask mask, int predicate) {
  __wt_check_mask(mask);
  return __ballot(predicate) & mask;
}
template <class Mask> __WT_INLINE int __any_sync(Mask mask, int test) { return __ballot_sync(mask, test) != 0; }
// With NDEBUG, as in ROCm, an inactive lane of the mask counts as false.
template <class Mask> __WT_INLINE int __all_sync(Mask mask, int test) {
  return __ballot_sync(mask, test) == (mask & __wt_whole_wave);
}

__WT_INLINE int __wt_word_from_lane(int word, int lane) {
#if (defined(__GFX10__) || defined(__GFX11__)) && __WT_WAVE_SIZE == 64
  // Here ds_bpermute_b32 cannot reach the other half of the wave.
  int result = 0;
#pragma nounroll
  for (int source = 0; source < 64; source++) {
    int candidate = __builtin_amdgcn_readlane(word, source);
    result = source == lane ? candidate : result;
  }
  return result;
#else
  return __builtin_amdgcn_ds_bpermute(4 * lane, word);
#endif
}

template <class T> __WT_INLINE T __wt_from_lane(T value, int lane) {
  int words[(sizeof(T) + 3) / 4] = {};
  __builtin_memcpy(words, &value, sizeof(T));
  for (int &word : words) word = __wt_word_from_lane(word, lane);
  __builtin_memcpy(&value, words, sizeof(T));
  return value;
}

// A lane that nothing reads may pass an uninitialised variable. Without this, clang takes that path to be unreachable.
#define __WT_ANY __attribute__((maybe_undef))

// `width`, a power of two, divides the wave into groups. A lane whose source is out of reach keeps its own value.
template <class T> __WT_INLINE T __shfl(__WT_ANY T value, int source, int width = warpSize) {
  return __wt_from_lane(value, (__lane_id() & -width) + (source & (width - 1)));
}
template <class T> __WT_INLINE T __shfl_up(__WT_ANY T value, unsigned distance, int width = warpSize) {
  unsigned lane = __lane_id();
  return __wt_from_lane(value, distance <= (lane & (width - 1)) ? lane - distance : lane);
}
template <class T> __WT_INLINE T __shfl_down(__WT_ANY T value, unsigned distance, int width = warpSize) {
  unsigned lane = __lane_id();
  return __wt_from_lane(value, distance < width - (lane & (width - 1)) ? lane + distance : lane);
}
template <class T> __WT_INLINE T __shfl_xor(__WT_ANY T value, int flips, int width = warpSize) {
  unsigned lane = __lane_id(), source = lane ^ flips;
  return __wt_from_lane(value, source < (lane & -width) + width ? source : lane);
}

#define __WT_DEFINE(name)                                                                   \
  template <class Mask, class T>                                                            \
  __WT_INLINE T name##_sync(Mask mask, __WT_ANY T value, int which, int width = warpSize) { \
    __wt_check_mask(mask);                                                                  \
    return name(value, which, width);                                                       \
  }
__WT_DEFINE(__shfl) __WT_DEFINE(__shfl_up) __WT_DEFINE(__shfl_down) __WT_DEFINE(__shfl_xor)
#undef __WT_DEFINE

// Calls visit(lane, that lane's value) for each active lane. The loop is the same in all of them.
template <class T, class Visit> __WT_INLINE void __wt_each_lane(T value, Visit visit) {
  int own[(sizeof(T) + 3) / 4] = {}, theirs[sizeof own / 4];
  __builtin_memcpy(own, &value, sizeof(T));
  for (unsigned long long left = __activemask(); left; left &= left - 1) {
    int lane = __builtin_ctzll(left);
    for (unsigned word = 0; word < sizeof own / 4; word++) theirs[word] = __builtin_amdgcn_readlane(own[word], lane);
    __builtin_memcpy(&value, theirs, sizeof(T));
    visit(lane, value);
  }
}

// The lanes that have the same value.
template <class T> __WT_INLINE unsigned long long __match_any(T value) {
  static_assert(sizeof(T) <= 8, "a value to match is a number of up to 64 bits");
  unsigned long long bits = 0, same = 0;
  if (value == T(0)) value = T(0); // -0.0 matches 0.0
  __builtin_memcpy(&bits, &value, sizeof(T));
  __wt_each_lane(bits, [&](int lane, unsigned long long theirs) { same |= uint64_t(theirs == bits) << lane; });
  return same;
}
template <class Mask, class T> __WT_INLINE unsigned long long __match_any_sync(Mask mask, T value) {
  __wt_check_mask(mask);
  return __match_any(value) & mask;
}
template <class Mask, class T> __WT_INLINE unsigned long long __match_all_sync(Mask mask, T value, int *is_same) {
  __wt_check_mask(mask);
  unsigned long long lanes = __match_any(mask & __wt_whole_wave), same = __match_any(value) & lanes;
  return (*is_same = same == lanes && value == value) ? lanes : 0;
}
template <class T> __WT_INLINE unsigned long long __match_all(T value, int *is_same) {
  return __match_all_sync(__activemask(), value, is_same);
}

// Every lane of the mask combines the values in the same order, so floats agree too.
#define __WT_DEFINE(name, combined)                                                           \
  template <class Mask, class T> __WT_INLINE T __reduce_##name##_sync(Mask mask, T value) {   \
    T a = value;                                                                              \
    __wt_check_mask(mask), mask &= __activemask();                                            \
    __wt_each_lane(value, [&](int lane, T b) {                                                \
      if (mask >> lane & 1) a = lane == __builtin_ctzll(mask) ? b : T(combined);              \
    });                                                                                       \
    return a;                                                                                 \
  }
__WT_DEFINE(add, a + b) __WT_DEFINE(min, b < a ? b : a) __WT_DEFINE(max, a < b ? b : a)
__WT_DEFINE(and, a & b) __WT_DEFINE(or, a | b) __WT_DEFINE(xor, a ^ b)
#undef __WT_DEFINE
#undef __WT_ANY

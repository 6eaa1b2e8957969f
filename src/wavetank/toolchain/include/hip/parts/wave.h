// Votes and shuffles among the lanes of a wave. Lanes run in step, so the _sync forms have nothing to wait for.
#pragma once
#include <hip/parts/language.h>

static constexpr int warpSize = __WT_WAVE_SIZE;

__WT_INLINE unsigned __lane_id() { return __wt_lane(); }

__WT_INLINE void __syncwarp(unsigned long long = ~0ull) {
  __builtin_amdgcn_fence(__ATOMIC_RELEASE, "wavefront");
  __builtin_amdgcn_wave_barrier();
  __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "wavefront");
}

__WT_INLINE unsigned long long __ballot(int predicate) { return __builtin_amdgcn_ballot_w64(predicate != 0); }
__WT_INLINE unsigned long long __activemask() { return __ballot(1); }
__WT_INLINE int __any(int predicate) { return __ballot(predicate) != 0; }
__WT_INLINE int __all(int predicate) { return __ballot(!predicate) == 0; }
__WT_INLINE unsigned long long __ballot_sync(unsigned long long mask, int predicate) {
  return __ballot(predicate) & mask;
}
__WT_INLINE int __any_sync(unsigned long long mask, int predicate) { return __ballot_sync(mask, predicate) != 0; }
__WT_INLINE int __all_sync(unsigned long long mask, int predicate) { return __ballot_sync(mask, !predicate) == 0; }

__WT_INLINE int __wt_word_from_lane(int word, int lane) {
#if defined(__GFX11__) && __WT_WAVE_SIZE == 64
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

#define __WT_DEFINE(name)                                                                            \
  template <class T>                                                                                 \
  __WT_INLINE T name##_sync(unsigned long long, __WT_ANY T value, int which, int width = warpSize) { \
    return name(value, which, width);                                                                \
  }
__WT_DEFINE(__shfl) __WT_DEFINE(__shfl_up) __WT_DEFINE(__shfl_down) __WT_DEFINE(__shfl_xor)
#undef __WT_DEFINE
#undef __WT_ANY

// malloc, free, new and delete in kernels.
//
// A small block's size is a power of two. It is cut from a chunk that the host lends, and once freed it waits on a
// stack for the next request of its size. A large block comes from the host and goes back there.
#pragma once
#include <hip/parts/hostcall.h>

#ifndef __WT_CODE_OBJECT_4 // which has no heap among its hidden arguments
namespace __wt_heap {

constexpr uint64_t CHUNK = 2 << 20; // the host aligns anything this large to it
constexpr uint64_t REFILLING = 1, ADDRESS = (1ull << 48) - 1;
constexpr int SMALLEST = 4, LARGEST = 16, LARGE = 0;

struct Header {
  uint64_t order, below; // the log2 of the size, or LARGE; and the next block on the stack
};
// This starts as zeros. It is at the end of the runtime's 128 KiB, clear of what AMD's allocator keeps there.
struct State {
  char __theirs[124 << 10];
  uint64_t cursor;              // the chunk's first unused byte; 0 if there is no chunk; or REFILLING
  uint64_t returns;             // orders a large block's last use before its next
  uint64_t stacks[LARGEST + 1]; // the top block, under a count of pops that keeps a stale swap from succeeding
};

// Headers and state are only ever accessed atomically, so they need no fence. The blocks' contents do.
#define __WT_RELAXED __ATOMIC_RELAXED, __HIP_MEMORY_SCOPE_AGENT
__WT_INLINE uint64_t load(uint64_t &word) { return __hip_atomic_load(&word, __WT_RELAXED); }
__WT_INLINE void store(uint64_t &word, uint64_t value) { __hip_atomic_store(&word, value, __WT_RELAXED); }
__WT_INLINE bool swap(uint64_t &word, uint64_t &seen, uint64_t value) {
  return __hip_atomic_compare_exchange_strong(&word, &seen, value, __ATOMIC_RELAXED, __WT_RELAXED);
}

__WT_INLINE uint64_t ask_host(uint64_t to_free, uint64_t size) {
  const uint64_t words[8] = {to_free, size};
  return __wt_hostcall::exchange(__wt_hostcall::DEVICE_MEMORY, words);
}

__WT_INLINE uint64_t borrow(State &state, uint64_t size) {
  uint64_t address = ask_host(0, size);
  __hip_atomic_fetch_add(&state.returns, 1, __WT_RELAXED);
  __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "agent");
  return address;
}

__WT_INLINE uint64_t pop(uint64_t &stack) {
  uint64_t top = load(stack);
  while (top & ADDRESS) {
    __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "agent");
    if (swap(stack, top, (top | ADDRESS) + 1 + load(((Header *)(top & ADDRESS))->below))) break;
  }
  return top & ADDRESS;
}

__WT_INLINE uint64_t cut(State &state, uint64_t size) {
  for (uint64_t cursor = load(state.cursor);;) {
    if (cursor == REFILLING) {
      __builtin_amdgcn_s_sleep(1);
      cursor = load(state.cursor);
    } else if (cursor && cursor % CHUNK + size < CHUNK) {
      if (swap(state.cursor, cursor, cursor + size)) return cursor;
    } else if (swap(state.cursor, cursor, REFILLING)) {
      uint64_t chunk = borrow(state, CHUNK);
      __WT_RELEASE("agent");
      __hip_atomic_exchange(&state.cursor, chunk ? chunk + size : cursor, __WT_RELAXED);
      return chunk;
    }
  }
}

__WT_FUNCTION __attribute__((noinline)) void *take(uint64_t size) {
  if (size == 0 || size > ADDRESS) return nullptr;
  if (!__wt_hidden<State, __WT_HEAP_STATE>()) return (void *)ask_host(0, size); // so that the host says why not
  State &state = *__wt_hidden<State, __WT_HEAP_STATE>();
  int order = size > 1 << LARGEST ? LARGE : 64 - __builtin_clzll((size - 1) | ((1 << SMALLEST) - 1));
  uint64_t block = order == LARGE ? borrow(state, sizeof(Header) + size) : pop(state.stacks[order]);
  if (!block && order != LARGE) block = cut(state, sizeof(Header) + (1 << order));
  if (!block) return nullptr;
  __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "agent");
  store(((Header *)block)->order, order);
  return (Header *)block + 1;
}

__WT_FUNCTION __attribute__((noinline)) void give_back(Header *header) {
  State &state = *__wt_hidden<State, __WT_HEAP_STATE>();
  uint64_t order = load(header->order);
  if (order != LARGE) {
    uint64_t top = load(state.stacks[order]);
    do store(header->below, top & ADDRESS), __WT_RELEASE("agent");
    while (!swap(state.stacks[order], top, (top & ~ADDRESS) | (uint64_t)header));
  } else {
    __WT_RELEASE("agent");
    __hip_atomic_fetch_add(&state.returns, 1, __WT_RELAXED);
    ask_host((uint64_t)header, 0);
  }
}
#undef __WT_RELAXED

} // namespace __wt_heap

// Lanes take turns, since one that waited for another of its wave would wait for ever.
__WT_INLINE void *malloc(size_t size) {
  void *block = nullptr;
  __WT_LANE_BY_LANE block = __wt_heap::take(size);
  return block;
}
__WT_INLINE void free(void *block) {
  if (block) __WT_LANE_BY_LANE __wt_heap::give_back((__wt_heap::Header *)block - 1);
}

#pragma clang diagnostic push
#pragma clang diagnostic ignored "-Winline-new-delete"
#define __WT_DEFINE(new_, delete_)                                                                     \
  inline __device__ __WT_NO_DEBUG void *operator new_(size_t size) { return malloc(size ? size : 1); } \
  inline __device__ __WT_NO_DEBUG void operator delete_(void *block) noexcept { free(block); }         \
  inline __device__ __WT_NO_DEBUG void operator delete_(void *block, size_t) noexcept { free(block); }
__WT_DEFINE(new, delete) __WT_DEFINE(new[], delete[])
#undef __WT_DEFINE
#pragma clang diagnostic pop
#endif

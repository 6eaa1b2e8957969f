// Device printf, through the hostcalls that AMD's runtime also answers.
#pragma once
#include <hip/parts/language.h>

namespace __wt_hostcall {

struct Header {
  uint64_t next, lanes;
  uint32_t service, is_busy;
};
struct Doorbell {
  uint64_t kind, rings, *mailbox;
  uint32_t event;
};
// A link on either stack is a packet's index, with a tag above it that changes each time the packet is freed.
struct Buffer {
  Header *headers;
  uint64_t (*payloads)[64][8];
  Doorbell *doorbell;
  uint64_t free_stack, ready_stack, index_mask;
};

__WT_FUNCTION void push(uint64_t *stack, uint64_t link, Header *header) {
  uint64_t top = __atomic_load_n(stack, __ATOMIC_RELAXED);
  do header->next = top;
  while (!__atomic_compare_exchange_n(stack, &top, link, false, __ATOMIC_RELEASE, __ATOMIC_RELAXED));
}

// Sends eight words for one lane, and returns the first word of the answer.
__WT_FUNCTION __attribute__((noinline)) uint64_t exchange(const uint64_t *words) {
#ifdef __WT_CODE_OBJECT_4
  constexpr int place = 3; // among the hidden arguments
#else
  constexpr int place = 10;
#endif
  Buffer *buffer = ((Buffer *const *)__builtin_amdgcn_implicitarg_ptr())[place];
  uint64_t link = __atomic_load_n(&buffer->free_stack, __ATOMIC_ACQUIRE), below;
  do below = __atomic_load_n(&buffer->headers[link & buffer->index_mask].next, __ATOMIC_RELAXED);
  while (!__atomic_compare_exchange_n(&buffer->free_stack, &link, below, false, __ATOMIC_ACQUIRE, __ATOMIC_ACQUIRE));

  Header *header = &buffer->headers[link & buffer->index_mask];
  uint64_t *payload = buffer->payloads[link & buffer->index_mask][0];
  header->lanes = 1, header->service = 2, header->is_busy = 1;
  for (int each = 0; each < 8; each++) payload[each] = words[each];
  push(&buffer->ready_stack, link, header);

  Doorbell *doorbell = buffer->doorbell;
  __atomic_fetch_add(&doorbell->rings, 1, __ATOMIC_SEQ_CST);
  if (doorbell->mailbox) {
    __atomic_store_n(doorbell->mailbox, doorbell->event, __ATOMIC_RELEASE);
    __builtin_amdgcn_s_sendmsg(1, __builtin_amdgcn_readfirstlane(doorbell->event & 0x7fffff));
  }
  while (__atomic_load_n(&header->is_busy, __ATOMIC_ACQUIRE)) __builtin_amdgcn_s_sleep(1);
  uint64_t answer = payload[0];
  push(&buffer->free_stack, link + buffer->index_mask + 1, header);
  return answer;
}

// A message goes in pieces of up to seven words. The word before them has flags, their count and the message's number.
struct Message {
  enum { BEGINS = 1, ENDS = 2 };
  uint64_t piece[8] = {BEGINS}, count = 0;

  __device__ uint64_t flush(uint64_t flags) {
    piece[0] |= flags | count << 5, count = 0;
    return piece[0] = exchange(piece);
  }
  __device__ void add(uint64_t word) {
    if (count == 7) piece[0] = flush(0) >> 8 << 8;
    piece[++count] = word;
  }
  __device__ void add_text(const char *text) {
    for (bool goes_on = true; goes_on;) {
      uint64_t word = 0;
      for (int shift = 0; shift < 64 && (goes_on = *text); shift += 8) word |= uint64_t((uchar)*text++) << shift;
      add(word);
    }
  }
};

__WT_FUNCTION __attribute__((noinline)) int print(const char *format, const uint64_t *values, const uint64_t *end) {
  Message message;
  message.add(0); // for standard output
  message.add_text(format);
  // Only the format can tell a string, which is sent whole, from a pointer.
  for (bool is_converting = false; *format && values != end; format++) {
    bool is_length = *format == 'h' || *format == 'l' || *format == 'j' || *format == 'z' || *format == 't';
    if (*format == '%') {
      is_converting = !is_converting;
    } else if (is_converting && *format == 's') {
      message.add_text(*values ? (const char *)*values : "(null)"), values++, is_converting = false;
    } else if (is_converting && (*format == '*' || (*format >= 'A' && !is_length))) {
      message.add(*values++), is_converting = *format == '*';
    }
  }
  return message.flush(Message::ENDS);
}

__WT_INLINE uint64_t word_of(double value) { return __builtin_bit_cast(uint64_t, value); }
__WT_INLINE uint64_t word_of(float value) { return word_of(double(value)); }
__WT_INLINE uint64_t word_of(_Float16 value) { return word_of(double(value)); }
template <class T> __WT_INLINE uint64_t word_of(T value) { return (uint64_t)value; }

} // namespace __wt_hostcall

// Lanes take turns, so their lines come out in order.
template <class... Values> __WT_INLINE int printf(const char *format, Values... values) {
  const uint64_t words[] = {__wt_hostcall::word_of(values)..., 0};
  int printed = 0;
  for (uint64_t waiting = __builtin_amdgcn_ballot_w64(true); waiting; waiting &= waiting - 1)
    if (__wt_lane() == __builtin_ctzll(waiting))
      printed = __wt_hostcall::print(format, words, words + sizeof...(values));
  return printed;
}

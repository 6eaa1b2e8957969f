// Device printf.
#pragma once
#include <hip/parts/hostcall.h>

namespace __wt_hostcall {

// A message goes in pieces of up to seven words. The word before them has flags, their count and the message's number.
struct Message {
  enum { BEGINS = 1, ENDS = 2 };
  uint64_t piece[8] = {BEGINS}, count = 0;

  __device__ uint64_t flush(uint64_t flags) {
    piece[0] |= flags | count << 5, count = 0;
    return piece[0] = exchange(PRINTF, piece);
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
  __WT_LANE_BY_LANE printed = __wt_hostcall::print(format, words, words + sizeof...(values));
  return printed;
}
